import { expect, it } from 'vitest'
import { keyOf, range, signed } from '../../support/fixtures.js'
import {
  converged,
  partition,
  simulation,
  startNode,
  startNodes,
  statusOf,
  untilHolds,
} from '../../support/simulated.js'

const join = ['general']

it('delivers a post that was made with no peers, once one connects', async () => {
  const alice = await startNode()
  const { envelope } = await alice.channels.post('general', { message: 'anyone?' })
  const bob = await startNode({ join })
  await alice.peers.connect(bob.addresses[0])
  expect((await bob.channels.follow('general', { after: 0 }).next()).value.envelope).toEqual(envelope)
})

it('converges along a line whose ends cannot reach each other', async () => {
  const [a, b, c] = await startNodes(3)
  for (const [node, other] of [
    [a, c],
    [c, a],
  ])
    await node.machine.link.call('peers.cutOff', { peerIds: [other.identity.peerId] })
  await b.peers.connect(c.addresses[0])

  // An import is never gossiped, so it reaches the far end only if sync passes it on.
  await a.channels.import([signed(keyOf('old'))])
  await a.channels.post('general', 'from a')
  await c.channels.post('general', 'from c')
  await converged([a, b, c])
  expect(await statusOf(c)).toMatchObject({ count: 3, peers: 1 })
})

it('stops receiving a channel that it left, and catches up when it joins again', async () => {
  const [alice, bob, carol] = await startNodes(3)
  await bob.channels.leave('general')
  await alice.channels.post('general', 'while away')
  await untilHolds(carol, 1)
  expect(await bob.channels.read('general')).toEqual([])
  await bob.channels.join('general')
  await untilHolds(bob, 1)
})

it('converges on both sides of a partition once it heals, although half of all gossip is lost', async () => {
  const nodes = await startNodes(4)
  simulation().internet.conditions.gossipLoss = 0.5
  partition(nodes[0], nodes[1])
  for (const index of range(50))
    for (const side of [0, 3]) await nodes[side].channels.post('general', { side, index })
  for (const node of nodes) await untilHolds(node, 50)

  partition()
  await converged(nodes)
  for (const node of nodes)
    expect(await node.channels.audit('general')).toMatchObject({ total: 100, complete: true })
})
