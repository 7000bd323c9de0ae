import { expect, it } from 'vitest'
import { payloadsOf, range } from '../support/fixtures.js'
import { startDevnet, untilHolds } from '../support/nodes.js'

it('delivers every message to each of 50 nodes, and lets two of them meet in a channel of their own', async () => {
  const network = await startDevnet({ size: 50, join: ['general'] })
  await Promise.all(network.nodes.map((node, index) => node.channels.post('general', index)))
  await network.converged('general')
  for (const node of network.nodes) {
    expect(payloadsOf(await node.channels.read('general')).sort((a, b) => a - b)).toEqual(range(50))
  }

  // Two that are not linked, so that only the DHT can bring them together.
  const first = network.node(49)
  const linked = (await first.peers.list()).map(({ peerId }) => peerId)
  const second = network.nodes.findLast((node) => node !== first && !linked.includes(node.identity.peerId))
  for (const node of [first, second]) await node.channels.post('pair', node.identity.agentId)
  for (const node of [first, second]) await untilHolds(node, 2, 'pair')
}, 600_000)
