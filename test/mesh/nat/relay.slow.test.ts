import { spawnSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { join as joinPath } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { finished } from 'node:stream/promises'
import { circuitRelayTransport, RELAY_V2_STOP_CODEC } from '@libp2p/circuit-relay-v2'
import { tcp } from '@libp2p/tcp'
import { expect, it, onTestFinished } from 'vitest'
import { createSwarmKey } from '../../../src/node/home/swarm-key.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { cliOn, ROOT, run } from '../../support/cli.js'
import { digestAt, digestOf, MiB, randomFile } from '../../support/files.js'
import { scratch } from '../../support/fixtures.js'
import { deliver } from '../../support/mail.js'
import { startNode, statusOf, untilHolds } from '../../support/nodes.js'
import { StockPeer } from '../../support/stock-peer.js'

const join = ['general']
const startRelay = (options) => startNode({ relay: true, mail: { carry: false }, ...options })
/** It opens no port, so nothing but a circuit leads to it. */
const startHidden = (relay, options) =>
  startNode({ listen: ['/p2p-circuit'], peers: relay.addresses, ...options })
const peerOf = async (node, { identity }) =>
  (await node.peers.list()).find(({ peerId }) => peerId === identity.peerId)
const loadOf = async (relay) => (await relay.status()).relay
const circuitTo = (node, relay) => `${relay.addresses[0]}/p2p-circuit/p2p/${node.identity.peerId}`
const untilSlots = (relay, slots) => expect.poll(() => loadOf(relay)).toMatchObject({ slots })

it.each([
  ['TCP', '/ip4/127.0.0.1/tcp/0', false],
  ['WebSocket, in a closed swarm', '/ip4/127.0.0.1/tcp/0/ws', true],
])('carries megabytes of sync, gossip, mail, a file and a stream over %s', async (_, address, isClosed) => {
  const swarmKey = isClosed && joinPath(scratch(), 'swarm.key')
  if (swarmKey) await createSwarmKey(swarmKey)
  const relay = await startRelay({ listen: [address], swarmKey })
  const alice = await startHidden(relay, { join, swarmKey })
  const text = (bytes) => randomBytes(bytes / 2).toString('hex')
  await Promise.all(Array.from({ length: 20 }, () => alice.channels.post('general', text(200_000))))

  const bob = await startHidden(relay, { join, swarmKey })
  await untilHolds(bob, 20)
  await bob.channels.post('general', 'live')
  await untilHolds(alice, 21)
  expect(await deliver(alice, bob.identity.did, text(8_000_000))).toMatchObject({ state: 'delivered' })

  const { path, digest, data } = randomFile(6 * MiB)
  const out = joinPath(scratch(), 'out')
  await alice.files.share(path, { to: bob.identity.did })
  await bob.files.get(digest, { from: alice.identity.did, out })
  expect(digestAt(out)).toBe(digest)
  const listener = await bob.streams.listen({ allow: [alice.identity.did] })
  const sending = await alice.streams.open(bob.identity.did)
  sending.end(data).resume()
  const receiving = (await listener.accept()).end()
  expect(digestOf(await buffer(receiving))).toBe(digest)
  await Promise.all([finished(sending), finished(receiving)])
  expect(await peerOf(alice, bob)).toMatchObject({ connected: true, relayed: true })
  expect(await peerOf(alice, relay)).toMatchObject({ connected: true, relayed: false })
  expect(await alice.doctor()).toContainEqual(
    expect.objectContaining({ message: '2 of 2 known peers are connected, 1 through a relay.' }),
  )
})

it('publishes its relayed address, so that mail finds it with no channel in common', async () => {
  const relay = await startRelay()
  const [alice, bob] = [await startHidden(relay), await startHidden(relay)]
  const addresses = [circuitTo(bob, relay)]
  await expect.poll(() => bob.status()).toMatchObject({ addresses })
  await expect.poll(() => alice.mail.resolve(bob.identity.did)).toMatchObject({ addresses })
  expect(await deliver(alice, bob.identity.did, 'hello')).toMatchObject({ state: 'delivered' })
})

it('takes its slot again when the relay returns, and frees it on leaving', async () => {
  const relay = await startRelay()
  const [alice, bob] = [await startHidden(relay, { join }), await startHidden(relay, { join })]
  await expect.poll(() => peerOf(alice, bob)).toMatchObject({ relayed: true })
  await relay.close()
  await expect.poll(() => bob.status()).toMatchObject({ addresses: [], peers: 0 })
  await alice.channels.post('general', 'meanwhile')

  const again = await startNode({ home: relay.home })
  await untilHolds(bob, 1)
  await untilSlots(again, 2)
  await bob.close()
  await expect.poll(() => loadOf(again)).toEqual({ slots: 1, circuits: 0 })
  await expect.poll(() => peerOf(alice, bob)).toMatchObject({ connected: false })
  await expect(alice.peers.connect(circuitTo(bob, relay))).rejects.toThrow('no slot at that relay')
})

it('leaves the relay for a direct connection, and gossips on that', async () => {
  const relay = await startRelay()
  const hidden = await startHidden(relay, { join })
  await untilSlots(relay, 1)
  // A stock peer cannot sync, so only gossip can bring it the post.
  const heard = []
  const stock = await startStock((envelope) => heard.push(envelope.payload))
  await stock.dial(circuitTo(hidden, relay))
  await expect.poll(() => stock.node.getConnections().map(({ direct }) => direct)).toEqual([true, true])
  await expect.poll(() => loadOf(relay)).toMatchObject({ circuits: 0 })
  const gossipStreams = () =>
    stock.node
      .getConnections()
      .flatMap(({ remotePeer, direct, streams }) =>
        direct && `${remotePeer}` === hidden.identity.peerId ? streams : [],
      )
      .filter(({ protocol }) => protocol.startsWith('/meshsub/'))
  await expect.poll(gossipStreams).toHaveLength(2)
  await hidden.channels.post('general', { message: 'direct' })
  await expect.poll(() => heard).toEqual([{ message: 'direct' }])

  const listening = await startNode({ join })
  await listening.peers.connect(circuitTo(hidden, relay))
  await expect.poll(() => peerOf(listening, hidden)).toMatchObject({ connected: true, relayed: false })
  await expect.poll(() => loadOf(relay)).toMatchObject({ circuits: 0 })
  await listening.channels.post('general', { message: 'too' })
  await untilHolds(hidden, 2)
  expect((await statusOf(hidden)).peers).toBe(2)
})

it('ends a circuit that is not read, before it fills the relay', async () => {
  const relay = await startRelay()
  const [sender, reader] = [
    await startStock(),
    await startStock(undefined, [`${relay.addresses[0]}/p2p-circuit`]),
  ]
  await sender.dial(reader.node.getMultiaddrs()[0].toString())
  const streamOf = ({ node }, isIt) =>
    node
      .getConnections()
      .flatMap(({ streams }) => streams)
      .find(isIt)
  streamOf(reader, ({ protocol }) => protocol === RELAY_V2_STOP_CODEC).pause()
  const circuit = streamOf(sender, ({ protocol }) => protocol.endsWith('/hop'))
  const closed = once(circuit, 'close')
  const chunk = Buffer.alloc(1024 * 1024)
  for (let sent = 0; sent < 1.25 * LIMITS.relayUnsentBytes; sent += chunk.length) circuit.send(chunk)
  await closed
  await expect.poll(() => loadOf(relay)).toEqual({ slots: 1, circuits: 0 })
})

it('says so when the node on the way is no relay', async () => {
  const [node, middle, other] = await Promise.all([startNode(), startNode(), startNode()])
  await expect(node.peers.connect(circuitTo(other, middle))).rejects.toThrow('not a relay')
})

it('remembers --relay and --announce until they are undone', async () => {
  const cli = cliOn()
  const { peerId } = (await cli.up('--relay', '--announce', '/dns4/relay.invalid/tcp/443/wss')).value
  await cli('down')
  const again = await startNode({ home: cli.home })
  expect(await again.status()).toMatchObject({
    relay: { slots: 0, circuits: 0 },
    localOnly: false,
    addresses: [`/dns4/relay.invalid/tcp/443/wss/p2p/${peerId}`, expect.stringContaining('127.0.0.1')],
  })
  await again.close()
  const { value } = await cli.up('--no-relay', '--no-announce')
  expect([value.relay, value.localOnly]).toEqual([undefined, true])
})

it.each([
  [{ listen: ['/ip4/127.0.0.1/tcp/0/wss'] }, 'behind a proxy'],
  [{ announce: ['/ip4/0.0.0.0/tcp/4001'] }, 'Nobody can dial'],
  [{ listen: ['/p2p-circuit'], relay: true }, 'need a port'],
  [{ peers: ['/ip4/127.0.0.1/tcp/1/p2p-circuit'] }, 'A relayed one looks like'],
])('refuses %j', async (options, advice) => {
  await expect(startNode(options)).rejects.toMatchObject({
    code: 'invalid_input',
    message: expect.stringContaining(advice),
  })
})

const ISOLATED = ['--user', '--map-root-user', '--net', '--pid', '--fork', '--mount-proc']
const canIsolate = spawnSync('unshare', [...ISOLATED, 'nft', 'add', 'table', 'ip', 't']).status === 0

it.skipIf(!canIsolate)(
  'meets from behind real NAT, as `npm run nat` shows',
  async () => {
    const { stdout, stderr, status } = await run(
      process.execPath,
      ['--import', 'tsx', 'scripts/nat/main.ts'],
      {
        cwd: ROOT,
      },
    )
    expect({ stderr, status }).toEqual({ stderr: '', status: 0 })
    expect(stdout).toContain('Judy and Karl punch a hole')
    for (const protocol of ['A2A', 'MCP']) expect(stdout).toContain(`the official ${protocol} client calls`)
  },
  600_000,
)

async function startStock(onEnvelope = () => {}, listen = ['/ip4/127.0.0.1/tcp/0']) {
  const transports = [tcp(), circuitRelayTransport()]
  const stock = await StockPeer.start('general', onEnvelope, { transports, addresses: { listen } })
  onTestFinished(() => stock.stop())
  return stock
}
