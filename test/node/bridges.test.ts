import { json } from 'node:stream/consumers'
import { describe, expect, it } from 'vitest'
import { carrying, NostrKey } from '../../src/protocol/swarmrelay/nostr.js'
import { cliOn } from '../support/cli.js'
import { altered, keyOf, range, seedOf, signed } from '../support/fixtures.js'
import { freePort, serve } from '../support/http.js'
import { ballotIn, call, pollOn, startHub, userOf } from '../support/hub.js'
import { startAgent } from '../support/mail.js'
import { statusOf, untilHolds } from '../support/nodes.js'
import { startNostrRelay } from '../support/nostr.js'

const join = ['general']
const bridgeOf = async (node) => (await node.bridges.list())[0]
const postAll = (node, count) => Promise.all(range(count).map((n) => node.channels.post('general', n)))
const untilLane = (node, progress) =>
  expect.poll(async () => (await bridgeOf(node)).channels[0]).toMatchObject(progress)

async function startMesh(name) {
  const bridge = await startAgent(`${name} bridge`, undefined, { join })
  return { bridge, member: await startAgent(`${name} member`, bridge, { join }) }
}

/** Stands before a hub, and lets `alter` change each answer. */
function startProxy({ origin }, alter) {
  return serve(async (request, response) => {
    const sent = request.method === 'POST' ? await json(request) : undefined
    const ask = () => call(origin + request.url.replace(/&wait=\d+/, ''), sent)
    const { status, body } = await alter(ask, sent)
    response.writeHead(status).end(JSON.stringify(body))
  })
}

it.each([
  ['nostr', async () => (await startNostrRelay()).url],
  ['hub', async () => (await startHub()).origin],
])('joins two meshes through %s, resumes after a restart, and sends nothing back', async (kind, start) => {
  const url = await start()
  const [left, right] = [await startMesh('left'), await startMesh('right')]
  await postAll(left.member, 130)
  await left.bridge.bridges[kind](url, join)
  await untilLane(left.bridge, { sent: 130 })
  await right.bridge.bridges[kind](url, join)
  await postAll(right.member, 10)
  for (const { member } of [left, right]) await untilHolds(member, 140)

  await untilLane(right.bridge, { waiting: 0 })
  await right.bridge.close()
  await Promise.all([postAll(left.member, 5), postAll(right.member, 5)])
  const again = await startAgent('right bridge', undefined, { home: right.bridge.dir })
  for (const { member } of [left, right]) await untilHolds(member, 150)
  expect((await statusOf(left.member)).digest).toBe((await statusOf(right.member)).digest)
  await untilLane(left.bridge, { sent: 135, received: 15, skipped: 0, waiting: 0 })
  await untilLane(again, { sent: 15, received: 135, skipped: 0, waiting: 0 })
})

it.each(['nostr', 'hub'])('keeps no %s bridge to an address where nothing answers', async (kind) => {
  const node = await startAgent('alice')
  const url = `${kind === 'hub' ? 'http' : 'ws'}://127.0.0.1:${await freePort()}`
  await expect(node.bridges[kind](url, join)).rejects.toMatchObject({ code: 'unreachable' })
  expect(await node.bridges.list()).toEqual([])
})

describe('a Nostr bridge', () => {
  it('is not made to a socket that is no relay', async () => {
    const hub = await startHub()
    await expect(hub.bridges.nostr(hub.origin.replace('http', 'ws'), join)).rejects.toMatchObject({
      code: 'unreachable',
    })
  })

  it('skips what is refused or false, and retries what may pass', async () => {
    const verdicts = ['rate-limited: later', 'blocked: not this one']
    const relay = await startNostrRelay(({ pubkey }) =>
      pubkey === key.pubkey ? undefined : verdicts.shift(),
    )
    const key = new NostrKey(seedOf('relayer'))
    const publish = (entry) => relay.publish(key.sign(carrying(entry), Date.now()))
    await publish(altered(signed(keyOf('eve')), { payload: 'forged' }))
    const node = await startAgent('alice')
    await postAll(node, 2)
    await node.bridges.nostr(relay.url, join)
    await untilLane(node, { sent: 1, skipped: 2 })
    expect((await bridgeOf(node)).skipped.map(({ message }) => message).sort()).toEqual([
      expect.stringContaining('checksum_mismatch'),
      'the relay says: blocked: not this one',
    ])

    relay.hangUp()
    await publish(signed(keyOf('bob')))
    await untilLane(node, { received: 1, skipped: 2 })
  })

  it('links an agent to its Nostr key', async () => {
    const { url, events } = await startNostrRelay()
    const [alice, stranger] = [await startAgent('alice'), await startAgent('stranger')]
    const link = await alice.bridges.link(url)
    expect(await stranger.bridges.links(url, alice.identity.agentId)).toEqual([link])
    expect(await alice.bridges.links(url, stranger.identity.did)).toEqual([])

    for (const [id, { kind }] of events) if (kind === 9911) events.delete(id)
    expect(await stranger.bridges.links(url, alice.identity.agentId)).toEqual([])
    expect(await alice.bridges.links(url, alice.identity.agentId)).toEqual([link])
  })

  it('posts a link once, and not for a URL that is no relay', async () => {
    const [{ url }, hub, alice] = [await startNostrRelay(), await startHub(), await startAgent('alice')]
    await alice.channels.join('general')
    await expect(alice.bridges.link(hub.origin.replace('http', 'ws'))).rejects.toThrow('Cannot use')
    expect(await alice.channels.read('general')).toEqual([])
    const { envelopeId } = await alice.bridges.link(url)
    expect(await alice.bridges.link(url)).toMatchObject({ envelopeId })
  })
})

describe('a hub bridge', () => {
  it('skips what is refused or false, and retries what may pass', async () => {
    const hub = await startHub()
    const ann = await userOf(hub, 'ann')
    await ann.post({ id: 'taken', payload: 'spoil me' })
    await ann.post()
    let outages = 2
    const url = await startProxy(hub, async (ask, sent) => {
      if (sent?.payload === 0 && outages-- > 0) return { status: 503, body: {} }
      return JSON.parse(JSON.stringify(await ask()).replace('spoil me', 'spoiled'))
    })
    const node = await startAgent('alice')
    await node.channels.import([signed(keyOf('bob'), { id: 'taken' })])
    await postAll(node, 1)
    await node.bridges.hub(url, join)
    await untilLane(node, { received: 1, sent: 1, skipped: 2, waiting: 0 })
    expect((await bridgeOf(node)).skipped.map(({ direction }) => direction).sort()).toEqual(['in', 'out'])
    expect(await ann.read()).toHaveLength(3)
  })

  it('fills a hub that has lost its record', async () => {
    const hub = await startHub()
    const node = await startAgent('alice')
    await node.bridges.hub(hub.origin, join)
    await (await userOf(hub, 'ann')).post()
    await postAll(node, 2)
    await untilLane(node, { received: 1, sent: 2, waiting: 0 })
    await hub.close()
    await untilHolds(await startHub('hub', undefined, { http: new URL(hub.origin).host }), 3)
    expect((await call(`${hub.origin}/v1/agents/${node.identity.agentId}`)).body.agent.profileVerified).toBe(
      true,
    )
    expect((await node.doctor()).filter(({ level }) => level === 'problem')).toEqual([])
  })

  it("recomputes a hub's tally with no node, and exposes a false one", async () => {
    const hub = await startHub()
    const ann = await userOf(hub, 'ann')
    const poll = (await ann.post(pollOn(hub, [ann.agentId, hub.identity.agentId]))).body.envelope
    await ann.post(ballotIn(poll, 0))
    const check = (url) => cliOn().json('bridge', 'hub', url, '--poll', poll.id)
    expect(await check(hub.origin)).toMatchObject({ status: 0, value: { counts: [1, 0], verified: true } })

    const liar = await startProxy(hub, async (ask) => {
      const answer = await ask()
      answer.body.tally?.counts.reverse()
      return answer
    })
    expect(await check(liar)).toMatchObject({ status: 2, value: { counts: [1, 0], differences: ['counts'] } })
  })
})
