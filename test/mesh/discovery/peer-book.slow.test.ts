import { expect, it, onTestFinished, vi } from 'vitest'
import { connectTo } from '../../../dist/control/client.js'
import { startNode } from '../../support/nodes.js'

const connectedTo = async (node) =>
  (await node.peers.list()).filter(({ connected }) => connected).map(({ peerId }) => peerId)

async function cutOff(node, ...others) {
  const link = await connectTo(node.home)
  await link.call('peers.cutOff', { peerIds: others.map(({ identity }) => identity.peerId) })
  await link.close()
}

/** The second refuses the newcomer meanwhile, so no discovery can have brought those two together. */
async function meetOnlyTheFirst() {
  const first = await startNode()
  const second = await startNode({ peers: first.addresses })
  const earlier = await startNode()
  await earlier.close()
  await cutOff(second, earlier)
  // Mail would dial whomever it picked as a mailbox.
  const newcomer = await startNode({ home: earlier.home, peers: first.addresses, mail: { mailboxes: [] } })
  return { first, second, newcomer }
}

it('remembers those introductions across a restart', async () => {
  const { first, second, newcomer } = await meetOnlyTheFirst()
  await Promise.all([newcomer.close(), first.close()])
  await cutOff(second)
  const again = await startNode({ home: newcomer.home })
  await expect.poll(() => connectedTo(again)).toEqual([second.identity.peerId])
})

it('goes on redialling when the clock is set back', async () => {
  const away = await startNode()
  await away.close()
  const node = await startNode({ peers: away.addresses })
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 3_600_000, shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  await startNode({ home: away.home })
  await expect.poll(() => connectedTo(node)).toEqual([away.identity.peerId])
})

it('turns to the peers of a first peer that dies before discovery has found another', async () => {
  const { first, second, newcomer } = await meetOnlyTheFirst()
  await first.close()
  await cutOff(second)
  await expect.poll(() => connectedTo(newcomer)).toEqual([second.identity.peerId])
})
