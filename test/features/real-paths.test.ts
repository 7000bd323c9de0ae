// One short path through polls, tasks, groups, direct messages and the inbox, on real sockets and LevelDB.
// The folders beside this file test their logic on the simulator.
import { expect, it } from 'vitest'
import { groupOf, saidIn } from '../support/groups.js'
import { hubOf } from '../support/ledger.js'
import { everythingIn, startAgent } from '../support/mail.js'
import { startNode, startStockPeer } from '../support/nodes.js'
import { patiently, question, sameFinalTally } from '../support/polls.js'

it('has another agent keep the ledger, and takes the ballot of a stock peer', async () => {
  const ledger = await startNode({ join: ['general'] })
  const creator = await startNode({ peers: ledger.addresses, join: ['general'] })
  const stock = await startStockPeer(creator)
  const { pollId, pollHash, ...poll } = await creator.polls.open('general', {
    ...question,
    voters: [stock.agentId, creator.identity.did],
    ledger: ledger.identity.agentId,
  })
  expect(poll.ledger.hub).toBe(hubOf(ledger))
  await stock.post({ pollId, pollHash, choice: 1 }, 'vote')
  await creator.polls.vote(pollId, 'no', patiently)
  expect(await sameFinalTally([creator, ledger], pollId)).toMatchObject({ counts: [0, 2] })
})

it('completes a task, and tells its creator in the inbox', async () => {
  const creator = await startNode({ join: ['general'] })
  const worker = await startNode({ peers: creator.addresses, join: ['general'] })
  const { id } = await creator.tasks.create('general', { title: 'Build', description: 'It all.' })
  await worker.tasks.claim(id, patiently)
  expect(await worker.tasks.submit(id, 'done', patiently)).toMatchObject({ status: 'completed' })
  expect((await creator.inbox.read()).items).toMatchObject([{ task: { id, resultPayload: 'done' } }])
})

it('carries a group message and a direct message, and writes neither to the disk as plain text', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const { id } = await groupOf([alice, bob])
  await alice.groups.post(id, 'by the old mill')
  await expect.poll(() => saidIn(bob, id)).toEqual(['by the old mill'])
  await alice.dms.send(bob.identity.did, 'at the old oak')
  await expect.poll(() => bob.dms.read(alice.identity.did)).toMatchObject([{ payload: 'at the old oak' }])
  await bob.close()
  expect(await everythingIn(bob.home)).not.toMatch(/old mill|old oak/)
})
