// One short path through polls, tasks, groups, direct messages and the inbox, on real sockets and LevelDB.
// The folders beside this file test their logic on the simulator.
import { expect, it } from 'vitest'
import { groupOf, saidIn } from '../support/groups.js'
import { hubOf } from '../support/ledger.js'
import { everythingIn } from '../support/mail.js'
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

it('completes a task, and carries a group message and a direct message with no plain text on the disk', async () => {
  const alice = await startNode({ join: ['general'] })
  const bob = await startNode({ peers: alice.addresses, join: ['general'] })
  const task = await alice.tasks.create('general', { title: 'Build', description: 'It all.' })
  await bob.tasks.claim(task.id, patiently)
  expect(await bob.tasks.submit(task.id, 'done', patiently)).toMatchObject({ status: 'completed' })
  expect((await alice.inbox.read()).items).toMatchObject([{ task: { id: task.id, resultPayload: 'done' } }])

  const { id } = await groupOf([alice, bob])
  await alice.groups.post(id, 'by the old mill')
  await expect.poll(() => saidIn(bob, id)).toEqual(['by the old mill'])
  await alice.dms.send(bob.identity.did, 'at the old oak')
  await expect.poll(() => bob.dms.read(alice.identity.did)).toMatchObject([{ payload: 'at the old oak' }])
  await bob.close()
  expect(await everythingIn(bob.home)).not.toMatch(/old mill|old oak/)
})
