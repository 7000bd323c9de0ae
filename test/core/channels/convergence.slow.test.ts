import { expect, it } from 'vitest'
import { keyOf, payloadsOf, range, signed } from '../../support/fixtures.js'
import { startDevnet, startNode, startStockPeer, statusOf, untilHolds } from '../../support/nodes.js'

const join = ['general']

it('gives a late joiner 10,000 earlier posts, in the order they were made', async () => {
  const alice = await startNode()
  await Promise.all(range(10_000).map((index) => alice.channels.post('general', index)))
  const bob = await startNode({ peers: alice.addresses })
  await bob.channels.join('general')
  await untilHolds(bob, 10_000)
  expect(payloadsOf(await bob.channels.read('general', { after: 0 }))).toEqual(range(10_000))
  await expect
    .poll(() => statusOf(bob))
    .toMatchObject({ digest: (await statusOf(alice)).digest, peers: 1, lastSync: expect.any(Number) })
})

it('syncs entries of the largest size', async () => {
  const alice = await startNode()
  await Promise.all(range(12).map(() => alice.channels.post('general', 'é'.repeat(130_000))))
  const bob = await startNode({ peers: alice.addresses, join })
  await untilHolds(bob, 12)
})

it('converges on both sides of a partition once it heals', async () => {
  const network = await startDevnet({ size: 4, join })
  await network.node(2).peers.connect(network.node(3).addresses[0])
  await network.partition([0, 1], [2, 3])
  await Promise.all(
    range(300).flatMap((index) =>
      [0, 3].map((side) => network.node(side).channels.post('general', { side, index })),
    ),
  )
  await network.converged('general', { nodes: [0, 1] })
  await network.converged('general', { nodes: [2, 3] })
  await expect(network.converged('general', { timeoutMs: 0 })).rejects.toMatchObject({ code: 'timeout' })

  await network.heal()
  await network.converged('general')
  for (const node of network.nodes)
    expect(await node.channels.audit('general')).toMatchObject({ total: 600, complete: true })
})

it('hides nothing when another author reuses an id', async () => {
  const alice = await startNode({ join })
  const stock = await startStockPeer(alice)
  const [shadow, original] = ['mallory', 'carol'].map((name) =>
    signed(keyOf(name), { id: 'same-id', payload: name }),
  )
  for (const entry of [shadow, original]) await stock.publish(JSON.stringify(entry))
  const bob = await startNode({ peers: alice.addresses, join })
  await untilHolds(bob, 2)
  expect(payloadsOf(await bob.channels.read('general')).sort()).toEqual(['carol', 'mallory'])
})

it('syncs more channels than it may open streams', async () => {
  const alice = await startNode()
  const names = range(150).map((index) => `c${index}`)
  await Promise.all(names.map((name) => alice.channels.post(name, name)))
  const bob = await startNode({ peers: alice.addresses, join: names })
  await expect
    .poll(async () => (await bob.channels.list()).filter(({ count }) => count === 1).length)
    .toBe(150)
})
