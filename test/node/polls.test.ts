import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { verifyBundle } from '../../dist/protocol/index.js'
import { withoutIdentity } from '../../src/protocol/ledger/bare-entry.js'
import { keyOf, range, scratch, signed } from '../support/fixtures.js'
import { bob, hubOf, openingOf } from '../support/ledger.js'
import { startDevnet, startNode, startStockPeer, untilAllMet, untilHolds } from '../support/nodes.js'

const patiently = { waitMs: 90_000 }
const question = { title: 'Ship it?', options: ['yes', 'no'] }
const idsOf = (nodes) => nodes.map((node) => node.identity.agentId)
const ballotIn = ({ pollId, pollHash }, key, choice = 0) =>
  signed(key, { type: 'vote', payload: { pollId, pollHash, choice } })

async function sameFinalTally(nodes, pollId) {
  const [first, ...others] = await Promise.all(nodes.map((node) => node.polls.tally(pollId, patiently)))
  expect(first.final).toBe(true)
  for (const { tallyId, final } of others)
    expect({ tallyId, final }).toEqual({ tallyId: first.tallyId, final: true })
  return first
}

it('shows ballots as pending across a partition, and one final tally after it, to a newcomer too', async () => {
  const network = await startDevnet({ size: 4, join: ['general'] })
  const { pollId } = await network
    .node(0)
    .polls.open('general', { ...question, voters: idsOf(network.nodes) })
  await network.converged('general')
  await untilAllMet(network)
  await network.partition([0, 1])
  for (const index of [0, 1])
    expect((await network.node(index).polls.vote(pollId, 'yes', patiently)).state).toBe('counted')
  expect((await network.node(2).polls.vote(pollId, 'no')).state).toBe('pending')
  await expect(network.node(3).polls.vote(pollId, 'yes', { waitMs: 1 })).rejects.toMatchObject({
    code: 'timeout',
  })
  await expect.poll(async () => (await network.node(2).polls.tally(pollId)).pending.length).toBe(2)

  await network.heal()
  const newcomer = await startNode({ peers: network.node(3).addresses, join: ['general'] })
  expect(await sameFinalTally([...network.nodes, newcomer], pollId)).toMatchObject({ counts: [3, 1] })
})

it('answers each ballot exactly once, though the ledger is killed again and again mid-vote', async () => {
  const network = await startDevnet({ size: 2, join: ['general'], processes: true })
  const keys = range(600).map((index) => keyOf(`voter ${index}`))
  const poll = await network.node(0).polls.open('general', { ...question, voters: idsOf(keys) })
  const ballots = keys.map((key, index) => ballotIn(poll, key, index % 3 ? 0 : 1))
  const witness = network.node(1)
  await network.converged('general')

  for (const round of range(3)) {
    const [direct, waiting] = [0, 100].map((offset) =>
      ballots.slice(round * 200 + offset, round * 200 + offset + 100),
    )
    for (const ballot of direct.slice(0, 10 + round)) await network.node(0).channels.import([ballot])
    const inFlight = direct.map((ballot) =>
      network
        .node(0)
        .channels.import([ballot])
        .catch(() => {}),
    )
    await inFlight[50]
    await network.kill(0)
    await witness.channels.import([...direct, ...waiting])
    await network.restart(0)
  }
  expect(await sameFinalTally(network.nodes, poll.pollId)).toMatchObject({
    counts: [400, 200],
    refused: [],
    faults: [],
  })
  const bundle = await witness.polls.export(poll.pollId)
  expect(bundle.receipts.flatMap(({ envelope }) => envelope.payload.receipts)).toHaveLength(600)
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
  await expect.poll(() => Date.now()).toBeGreaterThan(away.deadlineAt)
  const again = await startNode({ home: node.home })
  expect(await again.polls.tally(away.pollId, patiently)).toMatchObject({ closedBy: 'deadline', final: true })
})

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

it('brings a refusal that only the ledger could know of back to the voter', async () => {
  const network = await startDevnet({ size: 2, join: ['general'] })
  const { pollId } = await network.node(0).polls.open('general', { ...question, creatorClose: true })
  await network.converged('general')
  await network.partition()
  expect(await network.node(0).polls.close(pollId)).toMatchObject({ closedBy: 'creator', final: true })
  const late = network.node(1).polls.vote(pollId, 'yes', patiently)
  await untilHolds(network.node(1), 2)
  await Promise.all([network.heal(), expect(late).rejects.toMatchObject({ code: 'poll_closed' })])
  expect((await network.node(1).polls.tally(pollId)).refused).toMatchObject([{ reason: 'poll_closed' }])
})

it('finishes a poll with no ledger when its creator is gone, and lets no agent vote twice', async () => {
  const network = await startDevnet({ size: 4, join: ['general'] })
  const voters = network.nodes.slice(1)
  const { pollId } = await network
    .node(0)
    .polls.open('general', { ...question, voters: idsOf(voters), ledger: 'none' })
  await network.converged('general')
  await untilAllMet(network)
  await network.stop(0)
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

it.each(['a key', 'a backup'])(
  'issues no receipt from a home rebuilt from %s, until it is resumed',
  async (source) => {
    const first = await startNode()
    const poll = await first.polls.open('general', question)
    const record = await first.channels.read('general')
    await first.close()
    const home = scratch()
    cpSync(first.home, home, { recursive: true, preserveTimestamps: true })
    // From Node 22 on, a copy drops a folder's mode, and this one must be private.
    rmSync(join(home, 'run'), { recursive: true })
    if (source === 'a key') rmSync(join(home, 'store'), { recursive: true })

    const warnings = []
    const node = await startNode({ home, onWarning: (message) => warnings.push(message) })
    await node.channels.import([...record, ballotIn(poll, bob)])
    await expect.poll(() => warnings.join()).toContain(`rookery poll resume ${poll.pollId}`)
    expect(await node.doctor()).toContainEqual(expect.objectContaining({ check: 'ledger' }))
    expect((await node.polls.tally(poll.pollId)).pending).toHaveLength(1)

    const newer = openingOf({ hub: hubOf(node), closesInMs: 1 }, { now: Date.now() })
    await node.channels.import([withoutIdentity(newer)])
    // A copy's original may still run, and would answer for a new poll too.
    if (source === 'a backup') await node.polls.resume(newer.envelope.id)
    expect((await node.polls.tally(newer.envelope.id, patiently)).final).toBe(true)
    await node.polls.resume(poll.pollId)
    await expect.poll(async () => (await node.polls.tally(poll.pollId)).counts).toEqual([1, 0])
  },
)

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
