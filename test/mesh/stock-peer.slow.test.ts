import { expect, it } from 'vitest'
import { altered, keyOf, nested, payloadsOf, range, signed } from '../support/fixtures.js'
import { startNode, startStockPeer, statusOf, untilHolds } from '../support/nodes.js'

const join = ['general']

it('gives a stock peer every envelope when its neighbour and another node burst at each other', async () => {
  const alice = await startNode({ join })
  const bob = await startNode({ join, peers: alice.addresses })
  await expect.poll(async () => (await statusOf(bob)).lastSync).not.toBeNull()
  const stock = await startStockPeer(bob)
  await Promise.all(range(800).map((index) => (index % 2 ? alice : bob).channels.post('general', index)))
  await expect.poll(() => stock.heard.length).toBe(800)
})

it('neither stores nor forwards a bad envelope, and names the reason', async () => {
  const node = await startNode({ join })
  const sender = await startStockPeer(node)
  const listener = await startStockPeer(node)
  listener.raw = []
  const good = signed(keyOf('alice'))
  const last = signed(keyOf('alice'), { sequence: 1 })
  const bad = [
    altered(good, { payload: 'changed, under the identity of a stored entry' }),
    altered(good, { sequence: 9 }),
    altered(good, { sequence: '0' }),
    altered(good, { payload: nested(40) }),
    altered(good, { payload: 'x'.repeat(300_000) }),
    { ...good, senderPublicKey: keyOf('bob').identity.publicKey },
    signed(keyOf('alice'), { channel: 'elsewhere' }),
  ]
  for (const text of [
    ...[good, ...bad].map((entry) => JSON.stringify(entry)),
    '{',
    '['.repeat(600_000),
    JSON.stringify(last),
  ]) {
    await sender.publish(text)
  }

  await expect.poll(() => listener.heard.length).toBe(2)
  expect(listener.raw.map((text) => JSON.parse(text))).toEqual([good, last])
  await untilHolds(node, 2)
  expect((await node.status()).refused).toEqual({
    checksum_mismatch: 1,
    bad_signature: 1,
    malformed: 2,
    too_deep: 1,
    too_large: 2,
    sender_mismatch: 1,
    wrong_channel: 1,
  })
})

it('keeps the good entries of a batch that holds a forged one', async () => {
  const node = await startNode({ join })
  const stock = await startStockPeer(node)
  const good = signed(keyOf('alice'), { payload: 'good' })
  await stock.publish(JSON.stringify([altered(good, { timestamp: 1 }), good]), 'rookery/1.0/general')
  await untilHolds(node, 1)
  expect(payloadsOf(await node.channels.read('general'))).toEqual(['good'])
})

it('hears of all the topics of a peer that is in the most channels', async () => {
  const node = await startNode({ join: ['general', 'last'] })
  const { pubsub } = (await startStockPeer(node)).node.services
  for (const index of range(2046)) pubsub.subscribe(`swarmrelay/1.0/${'x'.repeat(124)}${index}`)
  pubsub.subscribe('swarmrelay/1.0/last')
  await expect.poll(async () => (await statusOf(node, 'last')).peers).toBe(1)
})
