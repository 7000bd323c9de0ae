import { expect, it } from 'vitest'
import { verifyBundle } from '../../../dist/protocol/polls/bundle.js'
import { keyOf, range, signed } from '../../support/fixtures.js'
import { bob, hubOf, openingOf } from '../../support/ledger.js'
import { ballotIn, idsOf, patiently, question, sameFinalTally } from '../../support/polls.js'
import {
  converged,
  eventually,
  now,
  partition,
  sleep,
  startNode,
  startNodes,
  untilHolds,
} from '../../support/simulated.js'

it('shows ballots as pending across a partition, and one final tally after it, to a newcomer too', async () => {
  const nodes = await startNodes(4)
  const { pollId } = await nodes[0].polls.open('general', { ...question, voters: idsOf(nodes) })
  await converged(nodes)
  partition(nodes[0], nodes[1])
  for (const index of [0, 1])
    expect((await nodes[index].polls.vote(pollId, 'yes', patiently)).state).toBe('counted')
  expect((await nodes[2].polls.vote(pollId, 'no')).state).toBe('pending')
  await expect(nodes[3].polls.vote(pollId, 'yes', { waitMs: 1 })).rejects.toMatchObject({
    code: 'timeout',
  })
  await eventually(async () => (await nodes[2].polls.tally(pollId)).pending.length).toBe(2)

  partition()
  const newcomer = await startNode({ peers: nodes[3].addresses, join: ['general'] })
  expect(await sameFinalTally([...nodes, newcomer], pollId)).toMatchObject({ counts: [3, 1] })
})

it('answers each ballot exactly once, though the ledger loses power again and again mid-vote', async () => {
  const [ledger, witness] = await startNodes(2)
  const keys = range(60).map((index) => keyOf(`voter ${index}`))
  const poll = await ledger.polls.open('general', { ...question, voters: idsOf(keys) })
  const ballots = keys.map((key, index) => ballotIn(poll, key, index % 3 ? 0 : 1))
  const { machine } = ledger
  await converged([ledger, witness])

  for (const round of range(6)) {
    const batch = ballots.slice(round * 10, round * 10 + 10)
    await machine.node.channels.import(batch.slice(0, 5))
    await sleep(2 * round)
    machine.cutPower()
    await witness.channels.import(batch)
    await machine.start()
  }
  const tally = await sameFinalTally([machine.node, witness], poll.pollId)
  expect(tally).toMatchObject({ counts: [40, 20], refused: [], faults: [] })
  const bundle = await witness.polls.export(poll.pollId)
  expect(bundle.receipts.flatMap(({ envelope }) => envelope.payload.receipts)).toHaveLength(60)
  expect(verifyBundle(bundle).valid).toBe(true)
})

it('seals at a deadline, whether the ledger runs or comes back after it', async () => {
  const node = await startNode()
  const running = await node.polls.open('general', { ...question, closesInMs: 200 })
  expect(await node.polls.tally(running.pollId, patiently)).toMatchObject({
    closedBy: 'deadline',
    final: true,
  })
  await expect(node.polls.vote(running.pollId, 'yes')).rejects.toMatchObject({ code: 'poll_closed' })

  const away = await node.polls.open('general', { ...question, closesInMs: 500 })
  await node.close()
  await sleep(500)
  expect(now()).toBeGreaterThan(away.deadlineAt)
  const again = await startNode({ home: node.home })
  expect(await again.polls.tally(away.pollId, patiently)).toMatchObject({ closedBy: 'deadline', final: true })
})

it('brings a refusal that only the ledger could know of back to the voter', async () => {
  const nodes = await startNodes(2)
  const { pollId } = await nodes[0].polls.open('general', { ...question, creatorClose: true })
  await converged(nodes)
  partition(nodes[0])
  expect(await nodes[0].polls.close(pollId)).toMatchObject({ closedBy: 'creator', final: true })
  const late = nodes[1].polls.vote(pollId, 'yes', patiently)
  await untilHolds(nodes[1], 2)
  partition()
  await expect(late).rejects.toMatchObject({ code: 'poll_closed' })
  expect((await nodes[1].polls.tally(pollId)).refused).toMatchObject([{ reason: 'poll_closed' }])
})

it('finishes a poll with no ledger when its creator is gone, and lets no agent vote twice', async () => {
  const nodes = await startNodes(4)
  const voters = nodes.slice(1)
  const { pollId } = await nodes[0].polls.open('general', {
    ...question,
    voters: idsOf(voters),
    ledger: 'none',
  })
  await converged(nodes)
  await nodes[0].close()
  const both = await Promise.allSettled(['yes', 'no'].map((option) => voters[0].polls.vote(pollId, option)))
  expect(both.map(({ value, reason }) => value?.state ?? reason.code).sort()).toEqual([
    'already_voted',
    'counted',
  ])
  await expect(voters[0].polls.vote(pollId, 'no')).rejects.toMatchObject({ code: 'already_voted' })
  for (const node of voters.slice(1)) await node.polls.vote(pollId, 'no')
  expect(await sameFinalTally(voters, pollId)).toMatchObject({ outcome: { winner: 1 }, equivocations: [] })
})

it('counts ballots and receipts that came before their poll, and gives none to a copy of it', async () => {
  const [origin, other] = [await startNode(), await startNode()]
  const { pollId } = await origin.polls.open('general', { ...question, creatorClose: true })
  await origin.polls.vote(pollId, 'yes')
  await origin.polls.close(pollId)
  const [opening, ...rest] = await origin.channels.read('general')
  const { payload } = opening.envelope
  const copies = [
    payload,
    { ...payload, creatorKey: bob.identity.publicKey, ledger: { hub: hubOf(bob) } },
    { ...payload, ledger: { hub: 'https://hub.example' } },
  ].map((payload) => signed(bob, { id: pollId, type: 'poll', payload, timestamp: 1 }))

  await other.channels.import([...rest.reverse(), ...copies])
  expect(await other.polls.tally(pollId)).toMatchObject({ order: 'unordered', counts: [0, 0], tallyId: null })
  await other.channels.import([opening])
  expect(await other.polls.tally(pollId.slice(0, 8).toUpperCase())).toEqual(await origin.polls.tally(pollId))
  expect(await other.polls.list()).toMatchObject([
    { creator: origin.identity.agentId, counts: [1, 0], final: true },
  ])
})

it('ends a wait at a signal, and lets no caller alter what the node keeps', async () => {
  const node = await startNode()
  const { pollId, options } = await node.polls.open('general', question)
  options.reverse()
  const abort = new AbortController()
  const waiting = node.polls.tally(pollId, { ...patiently, signal: abort.signal })
  expect((await node.polls.tally(pollId)).options).toEqual(['yes', 'no'])
  abort.abort()
  await expect(waiting).rejects.toMatchObject({ code: 'cancelled' })
})

it("gives no ballot to a hub's poll that has another's id, or the short form of it", async () => {
  const node = await startNode()
  const { pollId } = await node.polls.open('general', question)
  const payload = { ...openingOf().envelope.payload, ledger: { hub: 'https://hub.example' } }
  const hubPoll = (key, id) => signed(key, { id, type: 'poll', payload })
  const { checksum } = hubPoll(bob, 'x').envelope
  await node.channels.import([
    hubPoll(bob, pollId.slice(0, 8)),
    hubPoll(bob, 'twin'),
    ballotIn({ pollId: 'twin', pollHash: checksum }, bob),
  ])
  await expect(node.polls.vote(pollId.slice(0, 8), 'yes')).rejects.toMatchObject({ code: 'ambiguous_id' })
  expect((await node.polls.tally('twin')).counts).toEqual([1, 0])
  await node.channels.import([hubPoll(keyOf('copier'), 'twin')])
  await expect(node.polls.tally('twin')).rejects.toThrow("hub's record")
  expect((await node.polls.list()).map(({ countedBallots }) => countedBallots)).toEqual([0, 0, 0, 0])
})
