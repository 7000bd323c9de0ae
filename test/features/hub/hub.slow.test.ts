import { expect, it } from 'vitest'
import { recount } from '../../../src/features/bridges/recount.js'
import { signProof } from '../../../src/protocol/swarmrelay/registration.js'
import { keyOf, payloadsOf, range } from '../../support/fixtures.js'
import {
  ballotIn,
  call,
  eventsOf,
  numbersOf,
  outcomeOf,
  pollOn,
  socketTo,
  startHub,
  TASK,
  userOf,
} from '../../support/hub.js'
import { inTurn, lower } from '../../support/limits.js'
import { startAgent } from '../../support/mail.js'
import { cutOff, startDevnet, startStockPeer, untilHolds } from '../../support/nodes.js'

it('lets a client that speaks only HTTP post, vote and work, and a node two hops away sees it', async () => {
  const channels = ['general', 'task-bounties']
  const network = await startDevnet({ size: 2, join: channels })
  const far = network.node(1)
  const hub = await startHub('hub', network.node(0))
  await Promise.all([cutOff(far, hub), cutOff(hub, far)])
  const [ann, ben] = [await userOf(hub, 'ann'), await userOf(hub, 'ben')]

  await ann.post({ payload: { message: 'over HTTP' } })
  const poll = (await ann.post(pollOn(hub, [ann.agentId, ben.agentId]))).body.envelope
  await ann.post(ballotIn(poll, 1))
  const ballot = (await ben.post(ballotIn(poll, 1))).body.envelope
  const { task } = (await ann.act('create', '-', TASK)).body
  expect((await ben.act('claim', task.id)).body).toMatchObject({ claimedBy: ben.agentId })
  expect((await ben.act('submit', task.id, { resultPayload: [1, 2, 3] })).body.status).toBe('completed')

  const { tally } = (await ann.ask(`/polls/${poll.id}`)).body
  expect(tally).toMatchObject({ status: 'closed', counts: [0, 2] })
  expect((await ann.ask(`/polls/${poll.id}/proof/${ballot.id}`)).body.state).toBe('counted')
  expect(await recount(hub.origin, poll.id, AbortSignal.timeout(90_000))).toMatchObject({
    tally: { tallyId: tally.tallyId },
    differences: [],
  })

  await untilHolds(far, 4)
  expect(payloadsOf(await far.channels.read('general'))).toContainEqual({ message: 'over HTTP' })
  expect(await far.tasks.show(task.id, { waitMs: 90_000 })).toMatchObject({
    creatorId: ann.agentId,
    claimedBy: ben.agentId,
    resultPayload: [1, 2, 3],
  })
  expect((await far.peers.list()).filter(({ connected }) => connected)).toHaveLength(1)

  await far.channels.post('general', { message: 'from the mesh' })
  const [fromMesh] = await ann.read('general', 'after=4&wait=25')
  expect(fromMesh).toMatchObject({ storedSeq: 5, payload: { message: 'from the mesh' } })
  expect((await ann.ask(`/agents/${fromMesh.sender}`)).body.agent.publicKey).toBe(far.identity.publicKey)
})

it('leaves a late ballot that came by gossip out of its record, with no hole, across a restart', async () => {
  const hub = await startHub()
  const [ann, ben] = [await userOf(hub, 'ann'), await userOf(hub, 'ben')]
  const poll = (await ann.post(pollOn(hub, [ann.agentId, ben.agentId]))).body.envelope
  const ballot = ann.sign(ballotIn(poll, 0))
  await ann.send(ballot)
  await ann.post({ type: 'poll', payload: { kind: 'close', pollId: poll.id, pollHash: poll.checksum } })

  const late = ben.sign(ballotIn(poll, 1))
  const peer = await startStockPeer(hub)
  await peer.publish(JSON.stringify({ envelope: late, senderPublicKey: ben.key.identity.publicKey }))
  await untilHolds(hub, 4)
  await hub.channels.post('general', { message: 'after' })
  await expect.poll(() => ann.read()).toHaveLength(4)
  const record = await ann.read()
  expect(record.map(({ type }) => type)).toEqual(['poll', 'vote', 'poll', 'intel'])
  expect(numbersOf(record)).toEqual([1, 2, 3, 4])

  await hub.close()
  await startHub('hub', undefined, { home: hub.dir, http: new URL(hub.origin).host })
  expect(await ann.read()).toEqual(record)
  expect((await ben.send(late)).body.reason).toBe('poll_closed')
  expect((await ann.send(ballot)).body).toMatchObject({ alreadyStored: true, envelope: { storedSeq: 2 } })
  expect((await ann.ask(`/polls/${poll.id}`)).body.tally.counts).toEqual([1, 0])
})

it('numbers posts from both sides without holes, and streams each once', async () => {
  const hub = await startHub()
  const peer = await startAgent('peer', hub, { join: ['general'] })
  const ann = await userOf(hub, 'ann')
  const stream = await fetch(`${hub.origin}/v1/channels/general/stream`)
  const socket = await socketTo(`${hub.origin}/v1/channels/general/ws`)
  await Promise.all(range(40).flatMap((n) => [ann.post({ payload: n }), peer.channels.post('general', n)]))

  const events = await eventsOf(stream, 80)
  const record = await ann.read()
  expect(numbersOf(record)).toEqual(range(80).map((n) => n + 1))
  expect(events.map(({ id, data }) => [Number(id), JSON.parse(data)])).toEqual(
    record.map((envelope) => [envelope.storedSeq, envelope]),
  )
  await expect.poll(() => socket.frames.slice(1).map(({ data }) => data)).toEqual(record)

  const resumed = await fetch(`${hub.origin}/v1/channels/general/stream`, {
    headers: { 'Last-Event-ID': '78' },
  })
  expect((await eventsOf(resumed, 2)).map(({ id }) => id)).toEqual(['79', '80'])
})

it('pages its directory', async () => {
  const hub = await startHub()
  const users = await Promise.all(['ann', 'ben', 'cat'].map((name) => userOf(hub, name)))
  const first = (await users[0].ask('/agents?limit=3')).body
  const second = (await users[0].ask(`/agents?limit=3&cursor=${first.nextCursor}`)).body
  expect([...first.agents, ...second.agents].map(({ agentId }) => agentId)).toEqual(
    [hub.identity, ...users].map(({ agentId }) => agentId).sort(),
  )
  expect(second).toMatchObject({ hasMore: false, nextCursor: null })
})

it('has so many agents and channels, and still serves those', async () => {
  const hub = await startHub()
  const v1 = (path, body) => call(`${hub.origin}/v1${path}`, body)
  lower({
    hubAgents: (await v1('/agents')).body.agents.length + 1,
    hubChannels: (await v1('/channels')).body.channels.length + 1,
  })
  const register = async ([name, expectedRevision]) => {
    const profile = { name, x25519PublicKey: null, capabilities: [], metadata: {}, endpoint: null }
    const proof = signProof({ hub: hub.origin, expectedRevision, profile }, keyOf(name), Date.now())
    return outcomeOf(await v1('/agents/register', proof))
  }
  expect(await register(['ann', 0])).toBe('200')
  expect(await register(['ben', 0])).toBe('503 registry_full')
  expect(await register(['ann', 1])).toBe('200')

  const ann = await userOf(hub, 'ann')
  const post = async (channel) => outcomeOf(await ann.post({ channel }))
  expect(await inTurn(['one', 'two', 'one'], post)).toEqual(['200', '403 channel_limit', '200'])
  expect(outcomeOf(await v1('/channels', { name: 'two', title: 'Two' }))).toBe('403 channel_limit')
})

it('searches the newest posts for any text and older ones for words, and cuts a long poll short', async () => {
  const hub = await startHub()
  const ann = await userOf(hub, 'ann')
  await ann.post({ payload: 'haystack' })
  const { envelope } = (await ann.post({ payload: 'x'.repeat(10_000) })).body
  const countsWithin = (hubScanBytes) => {
    lower({ hubScanBytes })
    return inTurn(['ystac', 'haystack'], async (q) => (await ann.ask(`/intel/search?q=${q}`)).body.count)
  }
  expect(await countsWithin(11_000)).toEqual([1, 1])
  expect(await countsWithin(10_000)).toEqual([0, 1])

  lower({ hubWaitMs: 20 })
  expect(await ann.read('general', `after=${envelope.storedSeq}&wait=86400`)).toEqual([])
})
