import { describe, expect, it } from 'vitest'
import { nostrKeyOf } from '../../../src/features/bridges/identity-links.js'
import { RetryAfter } from '../../../src/features/bridges/retry-after.js'
import { carrying, NostrKey } from '../../../src/protocol/swarmrelay/nostr.js'
import { postAll, startBridge, startHubProxy, untilLink } from '../../support/bridges.js'
import { altered, keyOf, seedOf, signed } from '../../support/fixtures.js'
import { freePort } from '../../support/http.js'
import { startHub, userOf } from '../../support/hub.js'
import { codeOf, inTurn, lower } from '../../support/limits.js'
import { startAgent } from '../../support/mail.js'
import { startNode, statusOf } from '../../support/nodes.js'
import { payloadsOn, startNostrRelay } from '../../support/nostr.js'

const join = ['general']
const nostrKey = nostrKeyOf(keyOf('alice'))

it.each(['nostr', 'hub'])('keeps no %s bridge to an address where nothing answers', async (kind) => {
  const node = await startAgent('alice')
  const url = `${kind === 'hub' ? 'http' : 'ws'}://127.0.0.1:${await freePort()}`
  await expect(node.bridges[kind](url, join)).rejects.toMatchObject({ code: 'unreachable' })
  expect(await node.bridges.list()).toEqual([])
})

describe('a Nostr bridge', () => {
  it('authenticates to a relay that asks for that only of writers', async () => {
    const relay = await startNostrRelay(undefined, { members: [nostrKey.pubkey], guarded: ['EVENT'] })
    const node = await startBridge('nostr', relay.url, [0, 1])
    await untilLink(node, { sent: 2, skipped: 0 })
    expect(payloadsOn(relay)).toEqual([0, 1])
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

  it('bridges so many channels, and lists only the last entries that it skipped', async () => {
    lower({ bridgedChannels: 2, bridgeSkips: 2 })
    const [relay, node] = [await startNostrRelay(), await startNode()]
    const add = (channel) => codeOf(node.bridges.nostr(relay.url, [channel]))
    await add('general')
    const key = new NostrKey(seedOf('relayer'))
    const bridge = async () => (await node.bridges.list())[0]
    const listed = await inTurn([1, 2, 3], async (count) => {
      const forged = altered(signed(keyOf('eve')), { payload: 'forged' })
      await relay.publish(key.sign(carrying(forged), Date.now()))
      await expect.poll(async () => (await bridge()).channels[0].skipped).toBe(count)
      return (await bridge()).skipped
    })
    expect(listed.map(({ length }) => length)).toEqual([1, 2, 2])
    expect(listed[2][0]).toEqual(listed[1][1])
    expect(await inTurn(['second', 'third', 'general'], add)).toEqual(['taken', 'limit_exceeded', 'taken'])
  })
})

describe('a hub bridge', () => {
  it('gets past an author whom the hub has blocked, and takes in no placeholder', async () => {
    const hub = await startHub()
    const eve = await userOf(hub, 'eve')
    await eve.post()
    await hub.channels.block(eve.agentId)
    const node = await startAgent('alice')
    await node.channels.import([signed(eve.key, { sequence: 1 })])
    await postAll(node, 1)
    await (await userOf(hub, 'ann')).post()
    await node.bridges.hub(hub.origin, join)
    await untilLink(node, { received: 1, sent: 1, skipped: 1, waiting: 0 })
    expect((await statusOf(node)).count).toBe(3)
  })

  it('is refused a channel for which the hub has no route', async () => {
    const hub = await startHub()
    const strict = await startHubProxy(hub, (ask, _, path) =>
      /^\/v1\/channels\/(?![\w-]+\/)/.test(path)
        ? { status: 404, body: { error: 'Route not found' } }
        : ask(),
    )
    const node = await startAgent('alice')
    await expect(node.bridges.hub(strict, ['general', 'v1.2'])).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining('Cannot mirror #v1.2'),
    })
    expect(await node.bridges.list()).toEqual([])

    await node.channels.post('v1.2', 'crosses')
    await node.bridges.hub(hub.origin, ['v1.2'])
    await untilLink(node, { sent: 1 })
  })
})

it.each([
  ['120', 120_000],
  ['Sun, 06 Nov 1994 08:51:37 GMT', 120_000],
  ['Sunday, 06-Nov-94 08:51:37 GMT', 120_000],
  ['Sun Nov  6 08:51:37 1994', 120_000],
  ['Sun, 06 Nov 1994 08:00:00 GMT', 0],
  ['9'.repeat(400), 3_600_000],
  ['Fri, 31 Dec 2100 23:59:59 GMT', 3_600_000],
  ['-5', 0],
  ['soon', 0],
  [null, 0],
])('reads the Retry-After of case %#', (header, pauseMs) => {
  expect(new RetryAfter().note(header, 'Sun, 06 Nov 1994 08:49:37 GMT')).toBe(pauseMs)
})
