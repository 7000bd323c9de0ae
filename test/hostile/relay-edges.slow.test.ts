// The limits of relays, and on meeting peers. Those that are costly to reach are lowered.
import { once } from 'node:events'
import { connect } from 'node:net'
import { circuitRelayTransport } from '@libp2p/circuit-relay-v2'
import { identify } from '@libp2p/identify'
import { tcp } from '@libp2p/tcp'
import { multiaddr } from '@multiformats/multiaddr'
import { expect, it, onTestFinished } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.js'
import { range } from '../support/fixtures.js'
import { inTurn, lower } from '../support/limits.js'
import { startNode } from '../support/nodes.js'
import { startStranger } from './stranger.js'

const mail = { carry: false, mailboxes: [] }
const startRelay = (options) => startNode({ relay: true, mail, ...options })
const startHidden = (...relays) =>
  startNode({ listen: ['/p2p-circuit'], peers: relays.map(({ addresses }) => addresses[0]), mail })
const addressesOf = async (node) => (await node.status()).addresses
const untilAddresses = (node, count) => expect.poll(() => addressesOf(node)).toHaveLength(count)

/** Gives a function that opens one more circuit to a node, and says whether it could. */
async function startDialler(relay) {
  const { host } = await startStranger(relay, {
    transports: [tcp(), circuitRelayTransport()],
    services: { identify: identify() },
  })
  return async (node) =>
    host.dial(multiaddr((await addressesOf(node))[0]), { force: true }).then(Boolean, () => false)
}

it('refuses a node past its slots, which has one when it is free', async () => {
  lower({ relaySlots: 1 })
  const relay = await startRelay()
  const first = await startHidden(relay)
  await untilAddresses(first, 1)
  const second = await startHidden(relay)
  await expect.poll(async () => JSON.stringify(await second.doctor())).toContain(relay.identity.peerId)
  expect(await addressesOf(second)).toEqual([])
  await first.close()
  await untilAddresses(second, 1)
})

it('fails the dial past the circuits from one node, to one node, and through a relay', async () => {
  lower({ circuitsPerPeer: 2 })
  const relay = await startRelay()
  const [left, right] = await Promise.all([startHidden(relay), startHidden(relay)])
  for (const node of [left, right]) await untilAddresses(node, 1)
  const [first, second, third, fourth] = await Promise.all(range(4).map(() => startDialler(relay)))
  expect(await inTurn([left, right, left], first)).toEqual([true, true, false])
  expect([await second(left), await third(left)]).toEqual([true, false])

  lower({ relayCircuits: 3 })
  expect(await fourth(right)).toBe(false)
  lower({ relayCircuits: 4 })
  // A refused request counts until its stream has closed.
  await expect.poll(() => fourth(right)).toBe(true)
})

it('publishes so many addresses at so many relays, and keeps another in reserve', async () => {
  const { relaysPerNode, addressesPerRelay } = LIMITS
  const listen = range(addressesPerRelay + 1).map((index) => `/ip4/127.0.0.${index + 1}/tcp/0`)
  const relays = await Promise.all(range(relaysPerNode + 1).map(() => startRelay({ listen })))
  const hidden = await startHidden(...relays)
  await expect.poll(() => hidden.status()).toMatchObject({ peers: relays.length })
  await untilAddresses(hidden, relaysPerNode * addressesPerRelay)
  const isHeldAt = async ({ identity }) => (await addressesOf(hidden)).join().includes(identity.peerId)
  const held = await inTurn(relays, isHeldAt)
  expect(held.filter(Boolean)).toHaveLength(relaysPerNode)
  await relays[held.indexOf(true)].close()
  await expect.poll(() => isHeldAt(relays[held.indexOf(false)])).toBe(true)
})

async function socketTo(node, localAddress = '127.0.0.1') {
  const socket = connect({ host: '127.0.0.1', port: /tcp\/(\d+)/.exec(node.addresses[0])[1], localAddress })
  onTestFinished(() => socket.destroy())
  await once(socket.on('error', () => {}).resume(), 'connect').catch(() => {})
  return socket
}

it('ends a handshake that takes too long', async () => {
  const patient = await startNode()
  lower({ upgradeMs: 20 })
  const hasty = await startNode()
  const [earlier, later] = await inTurn([patient, hasty], socketTo)
  await expect.poll(() => later.destroyed).toBe(true)
  expect(earlier.destroyed).toBe(false)
})

it('refuses the connection past those of one address in a second', async () => {
  lower({ inboundConnectionsPerSecond: 3 })
  const node = await startNode()
  const sockets = await Promise.all([2, 2, 2, 2, 3].map((host) => socketTo(node, `127.0.0.${host}`)))
  await expect.poll(() => sockets.some(({ destroyed }) => destroyed)).toBe(true)
  await startStranger(node)
  expect(sockets.map(({ destroyed }) => destroyed)).toEqual([false, false, false, true, false])
})

it('remembers so many peers, and drops the stalest that the owner did not name', async () => {
  lower({ knownPeers: 3 })
  const node = await startNode({ mail })
  const known = async () => (await node.peers.list()).map(({ peerId }) => peerId).sort()
  const [named, , ...others] = await inTurn(range(4), async (index) => {
    const peer = await startNode({ mail, peers: index === 0 ? [] : node.addresses })
    if (index === 0) await node.peers.connect(peer.addresses[0])
    await expect.poll(known).toContain(peer.identity.peerId)
    await peer.close()
    await expect.poll(() => node.status()).toMatchObject({ peers: 0 })
    if (index === 2) expect(await known()).toHaveLength(3)
    return peer.identity.peerId
  })
  await expect.poll(known).toEqual([named, ...others].sort())
})
