import { text } from 'node:stream/consumers'
import { describe, expect, it } from 'vitest'
import { bridgesSummary } from '../../../src/cli/bridge-view.js'
import { printable } from '../../../src/cli/terminal.js'
import { nostrKeyOf } from '../../../src/features/bridges/identity-links.js'
import { carrying, NostrKey, npubOf } from '../../../src/protocol/swarmrelay/nostr.js'
import { bridgeOf, postAll, startBridge, startHubProxy, untilLink } from '../../support/bridges.js'
import { cliOn } from '../../support/cli.js'
import { altered, keyOf, range, seedOf, signed } from '../../support/fixtures.js'
import { serve } from '../../support/http.js'
import { ballotIn, call, pollOn, startHub, userOf } from '../../support/hub.js'
import { lower } from '../../support/limits.js'
import { startAgent } from '../../support/mail.js'
import { startNode, statusOf, untilHolds } from '../../support/nodes.js'
import { payloadsOn, startNostrRelay } from '../../support/nostr.js'

const join = ['general']
const nostrKey = nostrKeyOf(keyOf('alice'))
const npub = npubOf(nostrKey.pubkey)

async function startMesh(name) {
  const bridge = await startAgent(`${name} bridge`, undefined, { join })
  return { bridge, member: await startAgent(`${name} member`, bridge, { join }) }
}

it.each([
  ['nostr', async () => (await startNostrRelay()).url],
  ['hub', async () => (await startHub()).origin],
])('joins two meshes through %s, resumes after a restart, and sends nothing back', async (kind, start) => {
  const url = await start()
  const [left, right] = [await startMesh('left'), await startMesh('right')]
  await postAll(left.member, 130)
  await left.bridge.bridges[kind](url, join)
  await untilLink(left.bridge, { sent: 130 })
  await right.bridge.bridges[kind](url, join)
  await postAll(right.member, 10)
  for (const { member } of [left, right]) await untilHolds(member, 140)

  await untilLink(right.bridge, { waiting: 0 })
  await right.bridge.close()
  await Promise.all([postAll(left.member, 5), postAll(right.member, 5)])
  const again = await startAgent('right bridge', undefined, { home: right.bridge.dir })
  for (const { member } of [left, right]) await untilHolds(member, 150)
  expect((await statusOf(left.member)).digest).toBe((await statusOf(right.member)).digest)
  await untilLink(left.bridge, { sent: 135, received: 15, skipped: 0, waiting: 0 })
  await untilLink(again, { sent: 15, received: 135, skipped: 0, waiting: 0 })
  expect((await again.status()).bridges).toMatchObject([{ kind, channels: [{ sent: 15 }] }])
})

describe('a Nostr bridge', () => {
  it('is not made to a socket that is no relay', async () => {
    const hub = await startHub()
    await expect(hub.bridges.nostr(hub.origin.replace('http', 'ws'), join)).rejects.toMatchObject({
      code: 'unreachable',
    })
  })

  it('skips what is refused or false, and retries what may pass', async () => {
    const verdicts = ['rate-limited: later', 'invalid: event too large: 70000']
    const relay = await startNostrRelay(({ pubkey }) =>
      pubkey === key.pubkey ? undefined : verdicts.shift(),
    )
    const key = new NostrKey(seedOf('relayer'))
    const publish = (entry) => relay.publish(key.sign(carrying(entry), Date.now()))
    await publish(altered(signed(keyOf('eve')), { payload: 'forged' }))
    const node = await startAgent('alice')
    await postAll(node, 2)
    await node.bridges.nostr(relay.url, join)
    await untilLink(node, { sent: 1, skipped: 2 })
    expect((await bridgeOf(node)).skipped.map(({ message }) => message).sort()).toEqual([
      expect.stringContaining('checksum_mismatch'),
      'the relay says: invalid: event too large: 70000',
    ])

    relay.hangUp()
    await publish(signed(keyOf('bob')))
    await untilLink(node, { received: 1, skipped: 2 })
  })

  it.each([
    ['states', { max_message_length: 131_072 }, "the relay's limit is 131072"],
    ['states, in characters,', { max_content_length: 120_000 }, "the relay's limit is 120000"],
    ['does not state', undefined, 'the relay hangs up on so many'],
  ])('skips a post over a limit that the relay %s', async (_, limitation, reason) => {
    const relay = await startNostrRelay(undefined, { limitation, frameBytes: 131_072 })
    const fitting = 'y'.repeat(100_000)
    const node = await startBridge('nostr', relay.url, ['x'.repeat(140_000), fitting])
    await untilLink(node, { sent: 1, skipped: 1, waiting: 0 })
    expect((await bridgeOf(node)).skipped[0].message).toContain(reason)
    expect(payloadsOn(relay)).toEqual([fitting])
    if (limitation) expect(relay.seen.connections).toBe(2)
  })

  it('skips no large post for a connection that happens to break', async () => {
    let breaks = 2
    const relay = await startNostrRelay(() => {
      if (breaks-- <= 0) return undefined
      relay.hangUp()
      return 'error: restarting'
    })
    const node = await startBridge('nostr', relay.url, ['x'.repeat(140_000)])
    await untilLink(node, { sent: 1, skipped: 0, waiting: 0 })
  })

  it.each([
    'blocked: pubkey not admitted',
    'blocked: size quota reached',
    'restricted: not allowed to write',
    'invalid: created_at too late',
    'pow: difficulty 0 is less than 20',
    'it took too long',
  ])('skips nothing while the relay says "%s" of everything', async (verdict) => {
    let isRefusing = true
    const relay = await startNostrRelay(() => (isRefusing ? verdict : undefined))
    const node = await startBridge('nostr', relay.url, range(6))
    await untilLink(node, { sent: 0, skipped: 0, waiting: 6, trouble: `the relay says: ${verdict}` })
    isRefusing = false
    await untilLink(node, { sent: 6, skipped: 0, waiting: 0 })
    expect(payloadsOn(relay).sort()).toEqual(range(6))
  })

  it('skips the posts that are blocked while others cross, and sends those once', async () => {
    const relay = await startNostrRelay(({ content }) => (/spam/.test(content) ? 'blocked: no' : undefined))
    const node = await startBridge('nostr', relay.url, [...range(7).map(() => 'spam'), ...range(30)])
    await untilLink(node, { sent: 30, skipped: 7, waiting: 0 })
    expect(payloadsOn(relay).sort((a, b) => a - b)).toEqual(range(30))
  })

  it('authenticates, and names its key to an owner who must have it allowed', async () => {
    const members = []
    const relay = await startNostrRelay(undefined, { members })
    const node = await startAgent('alice')
    await expect(node.bridges.nostr(relay.url, join)).rejects.toThrow(
      `the relay says: restricted: members only. This agent's Nostr key is ${npub}.`,
    )
    members.push(nostrKey.pubkey)
    await node.channels.post('general', 'out')
    expect(await node.bridges.nostr(relay.url, join)).toMatchObject({ npub })
    await untilLink(node, { sent: 1 })
    relay.hangUp()
    await relay.publish(new NostrKey(seedOf('relayer')).sign(carrying(signed(keyOf('bob'))), Date.now()))
    await node.channels.post('general', 'again')
    await untilLink(node, { sent: 2, received: 1, skipped: 0 })
    expect(await node.bridges.link(relay.url)).toMatchObject({ npub })
  })

  it('hears 32 channels through a relay that keeps 20 subscriptions', async () => {
    const relay = await startNostrRelay()
    const names = [...range(31).map((n) => `room-${n}`), '海'.repeat(100)]
    const node = await startAgent('alice')
    const key = new NostrKey(seedOf('relayer'))
    const publishRound = async () => {
      for (const channel of names)
        await relay.publish(key.sign(carrying(signed(keyOf('bob'), { channel })), Date.now()))
    }
    const untilReceived = (count) =>
      expect
        .poll(async () => (await bridgeOf(node)).channels.map(({ received }) => received))
        .toEqual(names.map(() => count))
    await publishRound()
    await node.bridges.nostr(relay.url, names.slice(0, 10))
    await node.bridges.nostr(relay.url, names)
    await untilReceived(1)
    await publishRound()
    await untilReceived(2)
  })

  it('keeps away from a relay that turns its connection down with Retry-After', async () => {
    const relay = await startNostrRelay()
    const node = await startBridge('nostr', relay.url, [0])
    await untilLink(node, { sent: 1 })
    relay.web.removeAllListeners('upgrade').on('upgrade', (_, socket) => {
      socket.end('HTTP/1.1 429 Too Many Requests\r\nRetry-After: 600\r\nContent-Length: 0\r\n\r\n')
    })
    relay.hangUp()
    const trouble = 'it answered 429, and asked for a pause of 600 s'
    await untilLink(node, { trouble })
    expect(bridgesSummary(await node.bridges.list()).map((line) => printable(line).text)).toEqual([
      `Bridge to the Nostr relay ${relay.url}/: 1 channel, 0 received, 1 sent, 0 waiting, 0 skipped`,
      `  #general is held up: ${trouble}`,
      `  It signs as ${npub}`,
    ])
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
    const url = await startHubProxy(hub, async (ask, sent) => {
      if (sent?.payload === 0 && outages-- > 0) return { status: 503, body: {} }
      return JSON.parse(JSON.stringify(await ask()).replace('spoil me', 'spoiled'))
    })
    const node = await startAgent('alice')
    await node.channels.import([signed(keyOf('bob'), { id: 'taken' })])
    await postAll(node, 1)
    await node.bridges.hub(url, join)
    await untilLink(node, { received: 1, sent: 1, skipped: 2, waiting: 0 })
    expect((await bridgeOf(node)).skipped.map(({ direction }) => direction).sort()).toEqual(['in', 'out'])
    expect(await ann.read()).toHaveLength(3)
  })

  it("skips a ballot over a hub's poll_work_limit, and waits out its other 503s", async () => {
    const codes = ['poll_work_unavailable', 'poll_work_limit']
    const url = await startHubProxy(await startHub(), (ask, sent) =>
      sent?.payload === 0 ? { status: 503, body: { error: 'Poll unavailable', code: codes.shift() } } : ask(),
    )
    await untilLink(await startBridge('hub', url, [0, 1]), { sent: 1, skipped: 1, waiting: 0 })
    expect(codes).toEqual([])
  })

  it.each([401, 403])('skips nothing while every post gets %i', async (status) => {
    let isRefusing = true
    const url = await startHubProxy(await startHub(), (ask, sent) =>
      sent?.sender && isRefusing ? { status, body: { error: 'No' } } : ask(),
    )
    const node = await startBridge('hub', url, range(3))
    await untilLink(node, { skipped: 0, waiting: 3, trouble: `it answered ${status}, No` })
    isRefusing = false
    await untilLink(node, { sent: 3, skipped: 0, waiting: 0 })
  })

  it('sends nothing more, in any channel, to a hub that has asked for a long pause', async () => {
    const posted = []
    const url = await startHubProxy(await startHub(), (ask, sent) => {
      if (!sent?.sender) return ask()
      posted.push(sent.payload)
      return { status: 429, body: { error: 'rate_limited' }, headers: { 'Retry-After': '600' } }
    })
    const node = await startAgent('alice')
    await node.bridges.hub(url, ['general', 'other'])
    await node.channels.post('general', 'first')
    await untilLink(node, { trouble: 'it answered 429, rate_limited, and asked for a pause of 600 s' })
    await node.channels.post('other', 'second')

    // A post to another hub has time to cross, while the first hub hears nothing.
    const second = await startHub('second')
    await node.bridges.hub(second.origin, ['other'])
    await untilHolds(second, 1, 'other')
    expect(posted).toEqual(['first'])
  })

  it('fills a hub that has lost its record', async () => {
    const hub = await startHub()
    const node = await startAgent('alice')
    await node.bridges.hub(hub.origin, join)
    await (await userOf(hub, 'ann')).post()
    await postAll(node, 2)
    await untilLink(node, { received: 1, sent: 2, waiting: 0 })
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

    let isBusy = true
    const busy = await startHubProxy(hub, (ask) => {
      if (!isBusy) return ask()
      isBusy = false
      return { status: 429, body: {}, headers: { 'Retry-After': '1' } }
    })
    expect(await check(busy)).toMatchObject({ status: 0 })

    const liar = await startHubProxy(hub, async (ask) => {
      const answer = await ask()
      answer.body.tally?.counts.reverse()
      return answer
    })
    expect(await check(liar)).toMatchObject({ status: 2, value: { counts: [1, 0], differences: ['counts'] } })

    const eve = await userOf(hub, 'eve')
    await eve.post()
    await hub.channels.block(eve.agentId)
    expect((await check(hub.origin)).error.code).toBe('incomplete_record')
  })

  it("asks again when a hub's answer is too long", async () => {
    lower({ bridgeAnswerBytes: 10_000 })
    const [hub, node] = [await startHub(), await startNode()]
    await (await userOf(hub, 'ann')).post()
    let pages = 0
    const origin = await serve(async (request, response) => {
      const { status, body } = await call(hub.origin + request.url, (await text(request)) || undefined).catch(
        () => ({ status: 503, body: {} }),
      )
      const isFirstPage = /after=0&limit=200/.test(request.url) && ++pages === 1
      response.writeHead(status).end(JSON.stringify(body).padEnd(isFirstPage ? 10_001 : 10_000))
    })
    await node.bridges.hub(origin, ['general'])
    await untilHolds(node, 1)
    expect(pages).toBe(2)
  })
})
