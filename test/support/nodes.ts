import { expect, onTestFinished } from 'vitest'
import { connectTo } from '../../dist/control/client.js'
import { Devnet } from '../../dist/devnet/index.js'
import { Rookery } from '../../dist/index.js'
import { scratch } from './fixtures.js'
import { StockPeer } from './stock-peer.js'

export async function startNode(options = {}) {
  const node = await Rookery.start({ home: options.home ?? scratch(), onWarning: () => {}, ...options })
  onTestFinished(() => node.close())
  return node
}

export async function startDevnet(options) {
  const network = await Devnet.start(options)
  onTestFinished(() => network.close())
  return network
}

/** Until then, a node may know only the first one, and have no way to the others without it. */
export async function untilAllMet({ nodes }) {
  for (const node of nodes) await expect.poll(async () => (await node.status()).peers).toBe(nodes.length - 1)
}

/** Resolves once the stock peer and the node each know that the other is in the channel. */
export async function startStockPeer(node, channel = 'general') {
  const before = (await statusOf(node, channel)).peers
  const heard = []
  const peer = await StockPeer.start(channel, (envelope) => heard.push(envelope))
  onTestFinished(() => peer.stop())
  await peer.dial(node.addresses[0])
  await expect.poll(() => peer.isMeshed()).toBe(true)
  await expect.poll(async () => (await statusOf(node, channel)).peers).toBe(before + 1)
  return Object.assign(peer, { heard })
}

export async function statusOf(node, channel = 'general') {
  return (await node.channels.list()).find(({ name }) => name === channel)
}

export async function untilHolds(node, count, channel = 'general') {
  await expect.poll(async () => (await statusOf(node, channel)).count).toBe(count)
}

/** Has a node hang up on these others, and refuse them. */
export async function cutOff(node, ...others) {
  const link = await connectTo(node.home)
  await link.call('peers.cutOff', { peerIds: others.map(({ identity }) => identity.peerId) })
  await link.close()
}
