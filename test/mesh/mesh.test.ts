// One short path through each part of the mesh, on real sockets. The slow tier has the rest.
import { join as joinPath } from 'node:path'
import { expect, it } from 'vitest'
import { createSwarmKey } from '../../dist/node/home/swarm-key.js'
import { scratch } from '../support/fixtures.js'
import { startDevnet, startNode, startStockPeer, untilAllMet, untilHolds } from '../support/nodes.js'

const join = ['general']

async function newKey() {
  const path = joinPath(scratch(), 'swarm.key')
  await createSwarmKey(path)
  return path
}

it("brings a devnet's nodes together, given only the first one's address", async () => {
  const devnet = await startDevnet({ size: 3, join })
  await untilAllMet(devnet)
  await devnet.stop(0)
  await devnet.node(2).channels.post('general', 'without the first')
  await devnet.converged('general')
  await untilHolds(devnet.node(1), 1)
})

it('exchanges envelopes with a stock peer both ways', async () => {
  const node = await startNode({ join })
  const stock = await startStockPeer(node)
  const theirs = await stock.post({ z: 'é', 10: [1.5], 2: null })
  await untilHolds(node, 1)
  expect(await node.channels.read('general')).toEqual([
    { envelope: theirs, senderPublicKey: stock.publicKey, storedSeq: 1 },
  ])

  const ours = await node.channels.post('general', { z: '😀', 10: [1e21], 2: {} }, { replyTo: theirs.id })
  await expect.poll(() => stock.heard).toEqual([ours.envelope])
})

it('remembers a peer that dialled in, and finds it again from a new port', async () => {
  const first = await startNode()
  const other = await startNode({ peers: first.addresses })
  await expect.poll(async () => (await first.peers.list())[0]?.addresses).toEqual(other.addresses)
  await first.close()
  const again = await startNode({ home: first.home, listen: ['/ip4/127.0.0.1/tcp/0'] })
  await expect
    .poll(() => again.peers.list())
    .toMatchObject([{ peerId: other.identity.peerId, connected: true }])
})

it('says why an address cannot be used', async () => {
  const [node, other] = [await startNode(), await startNode()]
  const taken = other.addresses[0].replace(/\/p2p\/.*/, '')
  const stranger = '12D3KooWDpJ7As7BWAwRMfu1VU2WCqNjvq387JEYKDBj4kx6nXTN'
  await expect(node.peers.connect('localhost:4001')).rejects.toMatchObject({ code: 'invalid_input' })
  await expect(node.peers.connect(`${taken}/p2p/${stranger}`)).rejects.toThrow('another peer id')
  await expect(startNode({ listen: [taken] })).rejects.toMatchObject({ code: 'listen_failed' })
})

it('carries a post through a relay, over WebSocket, in a closed swarm', async () => {
  const swarmKey = await newKey()
  const relay = await startNode({ relay: true, listen: ['/ip4/127.0.0.1/tcp/0/ws'], swarmKey })
  const hidden = { listen: ['/p2p-circuit'], peers: relay.addresses, swarmKey, join }
  const [alice, bob] = [await startNode(hidden), await startNode(hidden)]
  await alice.channels.post('general', 'relayed')
  await untilHolds(bob, 1)
  expect(await bob.peers.list()).toContainEqual(
    expect.objectContaining({ peerId: alice.identity.peerId, relayed: true }),
  )
})

it('names a wrong key at the start, in the list of peers and in the doctor', async () => {
  const member = await startNode({ swarmKey: await newKey() })
  const warnings = []
  const onWarning = (text) => warnings.push(text)
  const rival = await startNode({ swarmKey: await newKey(), peers: member.addresses, onWarning })
  const cause = expect.stringContaining('another swarm key')
  await expect.poll(() => warnings).toEqual([cause])
  expect(await rival.peers.list()).toMatchObject([{ connected: false, lastError: cause }])
  expect(await rival.doctor()).toContainEqual(expect.objectContaining({ check: 'peers', message: cause }))
})

it('keeps a closed home out of the public mesh', async () => {
  const node = await startNode({ swarmKey: await newKey() })
  await node.close()
  await expect(startNode({ home: node.home, public: true })).rejects.toThrow('closed swarm')
})
