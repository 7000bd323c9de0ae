// One group of tests for each file in src/mesh/patches/, on real libp2p. They fail if an upgrade moves what a patch leans on.
import '../../src/mesh/with-resolvers.js'
import { readdirSync, readFileSync } from 'node:fs'
import { RELAY_V2_HOP_CODEC, RELAY_V2_STOP_CODEC } from '@libp2p/circuit-relay-v2'
import { privateKeyFromRaw } from '@libp2p/crypto/keys'
import { peerIdFromString } from '@libp2p/peer-id'
import { multiaddrConnectionPair } from '@libp2p/utils'
import { multiaddr } from '@multiformats/multiaddr'
import { CID } from 'multiformats/cid'
import { create as createDigest } from 'multiformats/hashes/digest'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { Backlog } from '../../src/mesh/backlog.js'
import { protectorFor } from '../../src/mesh/closed-swarm.js'
import { AgentRecords } from '../../src/mesh/discovery/agent-records.js'
import { createHost } from '../../src/mesh/host.js'
import { explainDial } from '../../src/mesh/patches/dial-errors.js'
import { privateKeyOf } from '../../src/mesh/patches/fast-signing.js'
import { GossipWatchdog, meshPeersOf, subscribersByTopic } from '../../src/mesh/patches/gossipsub.js'
import { removeFromRoutingTable, routingTableSize } from '../../src/mesh/patches/kad-dht.js'
import { unreadMeterOf } from '../../src/mesh/patches/unread-meter.js'
import { muxer } from '../../src/mesh/patches/yamux.js'
import { DHT_COPIES, placeOfPeer, placeOfRecord } from '../../src/protocol/alf/dht-places.js'
import { LIMITS } from '../../src/protocol/limits.js'
import {
  DHT,
  field,
  framed,
  GOSSIP,
  startStranger,
  subscription,
  untilEnded,
  yamuxHeader,
} from '../hostile/stranger.js'
import { keyOf, range, seedOf } from '../support/fixtures.js'
import { lower } from '../support/limits.js'
import { StockPeer } from '../support/stock-peer.js'

const ADD_PROVIDER = Buffer.of(8, 2)
const NOWHERE = multiaddr('/ip4/127.0.0.1/tcp/1')
const cidOf = (name) => CID.createV1(0x55, createDigest(0x12, seedOf(`${name}`)))
const peerOf = (name) => peerIdFromString(keyOf(`${name}`).identity.peerId)

async function startHost(name = 'bob', options = {}) {
  const protector = protectorFor(undefined)
  const protect = vi.spyOn(protector, 'protect')
  const host = await createHost({
    key: keyOf(name),
    listen: ['/ip4/127.0.0.1/tcp/0'],
    announce: [],
    protector,
    isCutOff: () => false,
    isUndiallable: () => false,
    onGossip: () => {},
    ...options,
  })
  await host.start()
  onTestFinished(() => host.stop())
  const { providers } = host.services.dht
  return {
    host,
    address: host.getMultiaddrs()[0],
    providers,
    meet: () => startStranger({ addresses: host.getMultiaddrs() }),
    /** The socket of the first connection. */
    socket: () => protect.mock.calls[0][0].socket,
    isProvided: async (name) => (await providers.getProviders(cidOf(name))).length > 0,
  }
}

/** A relay, a host that has no port but a slot there, and a host that can dial it. */
async function startRelayed() {
  const { host: relay, address } = await startHost('relay', { relay: true })
  const { host: hidden } = await startHost('hidden', { listen: [] })
  const { host: dialler } = await startHost('dialler', { listen: [], announce: [`${NOWHERE}`] })
  const { slots } = hidden.services.addressPolicy
  await hidden.dial(address)
  await expect.poll(() => slots.isHeldAt(relay.peerId)).toBe(true)
  const circuitTo = (peerId) => address.encapsulate(`/p2p-circuit/p2p/${peerId}`)
  return { relay, hidden, dialler, slots, circuitTo }
}

const streamOf = (host, protocol) =>
  host
    .getConnections()
    .flatMap(({ streams }) => streams)
    .find((stream) => stream.protocol === protocol)

it('gives every patch a header, a row in the docs and a group of tests', () => {
  const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8')
  for (const name of readdirSync(new URL('../../src/mesh/patches', import.meta.url))) {
    expect(read(`../../src/mesh/patches/${name}`), name).toMatch(/^\/\/ Mends: .*^\/\/ Leans on: /ms)
    expect(read('../../docs/libp2p.md')).toContain(`| \`${name}\` |`)
    expect(read(import.meta.url)).toContain(`describe('${name}'`)
  }
})

describe('bounded-peer-store.ts', () => {
  it('keeps so many peers, all that are connected among them, and no provider of which it has no address', async () => {
    lower({ storedPeers: 32 })
    const { host, meet, providers, isProvided } = await startHost()
    const stranger = await meet()
    await stranger.open(DHT)
    await providers.addProvider(cidOf('a'), peerOf(0))
    const hearOf = (index) => host.peerStore.merge(peerOf(index), { multiaddrs: [NOWHERE] })
    // Besides itself and the stranger.
    for (const index of range(LIMITS.storedPeers - 2)) await hearOf(index)
    expect([await host.peerStore.has(peerOf(0)), await isProvided('a')]).toEqual([true, true])
    await hearOf('more')
    expect([await host.peerStore.has(peerOf(0)), await isProvided('a')]).toEqual([false, false])
    expect(await host.peerStore.has(stranger.host.peerId)).toBe(true)
  })

  it('drops the oldest announcement of the peer that has made the most', async () => {
    lower({ providerRecords: 8 })
    const { providers, isProvided } = await startHost()
    const flooder = peerOf('flooder')
    await providers.addProvider(cidOf('honest'), peerOf('honest'))
    for (const index of range(LIMITS.providerRecords)) await providers.addProvider(cidOf(index), flooder)
    expect(await Promise.all(['honest', 0, 1].map(isProvided))).toEqual([true, false, true])
  })

  it('keeps no address and no key that is too long', async () => {
    const { host, meet, providers } = await startHost()
    const stranger = await meet()
    const { peerId } = stranger.host
    const addressOf = (bytes) => multiaddr(`/dns4/${'x'.repeat(bytes - 14)}.invalid/tcp/1`)
    const addresses = [LIMITS.addressBytes, LIMITS.addressBytes + 1].map((bytes) =>
      field(2, addressOf(bytes).bytes),
    )
    const long = CID.createV1(0x55, createDigest(0, Buffer.alloc(1000)))
    const stream = await stranger.open(DHT)
    for (const { bytes } of [cidOf('a'), long])
      stream.send(
        framed(
          Buffer.concat([
            ADD_PROVIDER,
            field(2, bytes),
            field(9, field(1, peerId.toMultihash().bytes), ...addresses),
          ]),
        ),
      )
    await untilEnded(stream)
    expect(
      [await providers.getProviders(cidOf('a')), await providers.getProviders(long)].map(
        ({ length }) => length,
      ),
    ).toEqual([1, 0])
    expect(
      (await host.peerStore.get(peerId)).addresses.map(({ multiaddr }) => multiaddr.bytes.length),
    ).toEqual([LIMITS.addressBytes])
  })
})

describe('dial-errors.ts', () => {
  const causeOf = (host, address) => host.dial(address).then(() => 'connected', explainDial)

  it('recognises each way in which a direct dial fails', async () => {
    const [{ host }, other] = [await startHost(), await startHost('other')]
    const socket = other.address.decapsulate(`/p2p/${other.host.peerId}`)
    const at = (path) => causeOf(host, socket.encapsulate(path))
    expect(await at(`/p2p/${peerOf('absent')}`)).toBe('a node with another peer id is there')
    expect(await at(`/p2p/${host.peerId}`)).toBe('that is this node')
    expect(await at(`/p2p/${other.host.peerId}/p2p-circuit/p2p/${peerOf('beyond')}`)).toBe(
      'the node on the way is not a relay',
    )
    await other.host.stop()
    expect(await at(`/p2p/${peerOf('gone')}`)).toBe('nothing is listening there')
  })

  it('recognises each refusal of a relay', async () => {
    const { hidden, dialler, circuitTo } = await startRelayed()
    expect(await causeOf(dialler, circuitTo(peerOf('absent')))).toBe('it has no slot at that relay')
    await hidden.handle(RELAY_V2_STOP_CODEC, (stream) => stream.close(), { force: true })
    expect(await causeOf(dialler, circuitTo(hidden.peerId))).toBe('that relay could not reach it')
    lower({ relayCircuits: 0 })
    expect(await causeOf(dialler, circuitTo(hidden.peerId))).toBe(
      'that relay has no room for another circuit',
    )
  })
})

describe('fast-signing.ts', () => {
  it("signs the handshake, and gives the bytes that libp2p's own key does", async () => {
    const key = keyOf('bob')
    const { meet } = await startHost('bob', { key })
    const sign = vi.spyOn(key, 'sign')
    await meet()
    expect(sign.mock.calls.map(([data]) => Buffer.from(data).toString()).join()).toContain(
      'noise-libp2p-static-key:',
    )
    const data = Buffer.from('data')
    expect(privateKeyOf(key).sign(data)).toEqual(
      Buffer.from(await privateKeyFromRaw(key.exportSecret()).sign(data)),
    )
  })
})

describe('gossipsub.ts', () => {
  it('opens gossip to a newcomer while another peer leaves that unanswered, and keeps no score of one that has left', async () => {
    const { host, meet } = await startHost()
    const { pubsub } = host.services
    const [staller, newcomer] = [await meet(), await meet()]
    staller.connection.muxer.removeEventListener('stream', staller.connection.onIncomingStream)
    for (const _ of range(30)) await staller.open(GOSSIP)
    await newcomer.host.handle(GOSSIP, () => {})
    await newcomer.open(GOSSIP)
    await expect.poll(() => [...pubsub.streamsOutbound.keys()]).toEqual([`${newcomer.host.peerId}`])
    await newcomer.host.stop()
    await expect.poll(() => Object.keys(pubsub.dumpPeerScoreStats())).toEqual([`${staller.host.peerId}`])
  })

  it('caches no message of a topic that it has not joined', async () => {
    const { host } = await startHost()
    const { pubsub } = host.services
    const heard = []
    pubsub.topicValidators.set('joined', (_, { topic }) => heard.push(topic) && 'accept')
    const peer = await StockPeer.start('other', () => {})
    onTestFinished(() => peer.stop())
    await peer.dial(host.getMultiaddrs()[0])
    await expect.poll(() => peer.node.services.pubsub.streamsOutbound.size).toBe(1)
    for (const topic of ['other', 'joined']) {
      peer.node.services.pubsub.topics.set(topic, new Set([`${host.peerId}`]))
      await peer.publish('hello', topic)
    }
    await expect.poll(() => heard).toEqual(['joined'])
    expect([...pubsub.mcache.msgs.values()].map(({ message }) => message.topic)).toEqual(['joined'])
  })

  it("reads a topic's peers, and takes nothing from a peer that has left", async () => {
    const { host, meet } = await startHost()
    const { pubsub } = host.services
    const acceptFrom = vi.spyOn(pubsub, 'acceptFrom')
    const stranger = await meet()
    const id = `${stranger.host.peerId}`
    await stranger.host.handle(GOSSIP, () => {})
    const gossip = await stranger.open(GOSSIP)
    gossip.send(subscription('topic'))
    await expect.poll(() => subscribersByTopic(pubsub).get('topic')).toEqual(new Set([id]))
    expect(acceptFrom).toHaveLastReturnedWith(true)
    await expect.poll(() => pubsub.streamsOutbound.size).toBe(1)
    pubsub.subscribe('topic')
    expect(meshPeersOf(pubsub, 'topic')).toEqual([id])
    pubsub.removePeer(stranger.host.peerId)
    expect(pubsub.acceptFrom(id)).toBe(false)
  })

  it('ends a connection that has had no gossip stream at two inspections', async () => {
    const { host, meet } = await startHost()
    await (await meet()).open(GOSSIP)
    await expect.poll(() => host.services.pubsub.peers.size).toBe(1)
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] })
    onTestFinished(() => vi.useRealTimers())
    new GossipWatchdog(host)
    const [connection] = host.getConnections()
    vi.advanceTimersToNextTimer()
    expect(connection.status).toBe('open')
    vi.advanceTimersToNextTimer()
    expect(connection.status).toBe('aborted')
  })
})

describe('hole-punch.ts', () => {
  // A punch needs real NAT, which `npm run nat` has. Here the service's own code is checked for what it calls.
  it('replaces the parts of DCUtR that it still uses', async () => {
    const { host } = await startHost()
    const service = host.services.holePunch
    expect(
      [service.addressManager, service.connectionManager].map(({ constructor: made }) => made.name),
    ).toEqual(['Puncher', 'Puncher'])
    expect(await service.peerStore.get(peerOf('any'))).toEqual({ addresses: [] })
    const code = service.constructor.toString()
    const used = code.match(/this\.(?:addressManager|connectionManager|peerStore)\.\w+/g)
    expect(new Set(used)).toEqual(
      new Set([
        'this.addressManager.getAddresses',
        'this.connectionManager.openConnection',
        'this.peerStore.get',
      ]),
    )
    for (const call of ['this.getDialableMultiaddrs(', 'initiator: false', 'relayedConnection.close('])
      expect(code).toContain(call)
    expect(host.components.upgrader.constructor.toString()).toContain('initiator === false')
  })

  it('can choose the local end of a TCP dial', async () => {
    const [{ host }, other] = [await startHost(), await startHost('other')]
    const { transportManager, upgrader } = host.components
    const options = { localAddress: '127.0.0.2', upgrader, signal: new AbortController().signal }
    await transportManager.dialTransportForMultiaddr(other.address).dial(other.address, options)
    expect(other.socket().remoteAddress).toBe('127.0.0.2')
  })
})

describe('kad-dht.ts', () => {
  it("keeps agents' records in the node's store, and fills its table without a ping", async () => {
    const { did } = keyOf('carol').identity
    const emptyStore = () => {
      const texts = []
      return {
        texts,
        offer: (text) => texts.push(text),
        textOf: (asked) => (asked === did ? texts[0] : undefined),
      }
    }
    const [ours, theirs, found] = range(3).map(emptyStore)
    const { host } = await startHost('bob', { recordStore: ours })
    const other = await startHost('other', { recordStore: theirs })
    const ping = vi.spyOn(host.services.ping, 'ping')
    expect(routingTableSize(host.services.dht)).toBe(0)
    await host.dial(other.address)
    await expect.poll(() => routingTableSize(host.services.dht)).toBe(1)
    expect(ping).not.toHaveBeenCalled()

    const records = new AgentRecords(host.services.dht, found, () => true)
    expect(await records.publish(did, 'published')).toBe(1)
    expect(theirs.texts).toEqual(['published'])
    theirs.texts[0] = 'stored'
    expect(await records.lookUp(did)).toBe(true)
    expect(found.texts).toEqual(['stored'])
  })

  it('asks its first peer for a record that the nearest nodes do not have yet', async () => {
    const { did } = keyOf('carol').identity
    const distanceOf = (name) => (placeOfPeer(keyOf(name).identity.peerId) ^ placeOfRecord(did)) >>> 0
    const names = range(DHT_COPIES + 1).map((n) => `peer ${n}`)
    names.sort((one, other) => distanceOf(other) - distanceOf(one))
    const { host } = await startHost()
    for (const [index, name] of names.entries()) {
      const recordStore = { offer() {}, textOf: () => (index === 0 ? 'new' : undefined) }
      await host.dial((await startHost(name, { recordStore })).address)
      await expect.poll(() => routingTableSize(host.services.dht)).toBe(index + 1)
    }
    const offer = vi.fn()
    expect(await new AgentRecords(host.services.dht, { offer }, () => true).lookUp(did)).toBe(true)
    expect(offer.mock.calls).toEqual([['new']])
  })
})

describe('read-fairness.ts', () => {
  it('pauses a socket that has had its time, and resumes it', async () => {
    const { meet, socket } = await startHost()
    const { connection } = await meet()
    await connection.muxer.ping()
    const [pause, resume] = ['pause', 'resume'].map((method) => vi.spyOn(socket(), method))
    lower({ readingTurnMs: -1 })
    await connection.muxer.ping()
    expect(pause).toHaveBeenCalled()
    await expect.poll(() => resume).toHaveBeenCalled()
  })
})

describe('relay-client.ts', () => {
  it('looks for no relay, listens at none by itself, and hears when a slot is lost', async () => {
    const { relay, slots, circuitTo } = await startRelayed()
    expect(slots.transport.discovery.filter.has(peerOf('unseen'))).toBe(true)
    expect(slots.transport.listenFilter([circuitTo(peerOf('any'))])).toEqual([])
    const lost = new Promise((resolve) => slots.onChange(() => !slots.isHeldAt(relay.peerId) && resolve()))
    await relay.stop()
    await lost
  })
})

describe('relay-server.ts', () => {
  it('sees each circuit and what is sent on it, and frees the slot of a peer that leaves', async () => {
    const { relay, hidden, dialler, circuitTo } = await startRelayed()
    await dialler.dial(circuitTo(hidden.peerId))
    expect(relay.services.relay.load).toEqual({ slots: 1, circuits: 1 })
    const send = vi.spyOn(streamOf(relay, RELAY_V2_STOP_CODEC), 'send')
    await dialler.services.ping.ping(hidden.peerId)
    expect(send).toHaveReturnedWith(true)
    await hidden.stop()
    await expect.poll(() => relay.services.relay.load).toEqual({ slots: 0, circuits: 0 })
  })
})

describe('strangers.ts', () => {
  const OPEN = '/test/open/1.0.0'

  it('keeps a connection to the open protocols both ways, and from lists, events and the peer store', async () => {
    const { host, meet } = await startHost()
    const events = []
    for (const type of ['peer:connect', 'peer:disconnect', 'peer:identify'])
      host.addEventListener(type, () => events.push(type))
    await host.handle(OPEN, (stream) => stream.close())
    host.services.gatekeeper.set({ admitted: new Set(), openProtocols: [OPEN] })
    const stranger = await meet()
    await stranger.host.handle([OPEN, DHT], (stream) => stream.close())

    await stranger.open(OPEN)
    await expect(stranger.open(DHT)).rejects.toMatchObject({ name: 'UnsupportedProtocolError' })
    const [connection] = host.getConnections(stranger.host.peerId)
    await connection.newStream(OPEN)
    await expect(connection.newStream(DHT)).rejects.toThrow('is not admitted')
    expect(host.getConnections()).toEqual([])
    expect(await host.peerStore.has(stranger.host.peerId)).toBe(false)

    connection.abort(new Error('enough'))
    await expect.poll(() => host.getConnections(stranger.host.peerId)).toEqual([])
    expect(events).toEqual([])
  })

  it('keeps a named relay when the gate closes, for relaying alone', async () => {
    const { relay, hidden, dialler } = await startRelayed()
    const { gatekeeper, pubsub, dht, identify } = hidden.services
    await expect.poll(() => [pubsub.getPeers().length, routingTableSize(dht)]).toEqual([1, 1])
    gatekeeper.named.add(`${relay.peerId}`)
    gatekeeper.set({ admitted: new Set([`${dialler.peerId}`]), openProtocols: [] })
    removeFromRoutingTable(dht, () => true)
    await expect.poll(() => [pubsub.getPeers().length, routingTableSize(dht)]).toEqual([0, 0])
    await expect.poll(() => relay.services.pubsub.getPeers()).toEqual([])

    const { protocols } = await identify.identify(hidden.getConnections(relay.peerId)[0])
    expect(protocols).toEqual([RELAY_V2_HOP_CODEC])
    await dialler.dial(hidden.getMultiaddrs()[0])
    await expect.poll(() => hidden.getPeers().map(String)).toEqual([`${dialler.peerId}`])
  })
})

describe('unread-meter.ts', () => {
  it('counts what has arrived until it is read, and ends a length that has no end', async () => {
    const { host, meet } = await startHost()
    const accepted = Promise.withResolvers()
    await host.handle('/test', (stream) => {
      stream.pause()
      accepted.resolve(stream)
    })
    const outgoing = await (await meet()).open('/test')
    const incoming = await accepted.promise
    const meter = unreadMeterOf(incoming)
    meter.readFrames(() => 0)
    outgoing.send(framed(Buffer.alloc(5000)))
    await expect.poll(() => meter.heldBytes).toBeGreaterThan(5000)
    incoming.addEventListener('message', () => {})
    incoming.resume()
    await expect.poll(() => meter.heldBytes).toBe(0)
    outgoing.send(Buffer.alloc(100, 0x80))
    await expect.poll(() => outgoing.status).toBe('reset')
  })

  it('knows a circuit, at the relay and at both ends', async () => {
    const { relay, hidden, dialler, circuitTo } = await startRelayed()
    await dialler.dial(circuitTo(hidden.peerId))
    const streams = [
      streamOf(dialler, RELAY_V2_HOP_CODEC),
      streamOf(relay, RELAY_V2_STOP_CODEC),
      streamOf(hidden, RELAY_V2_STOP_CODEC),
    ]
    expect(streams.map((stream) => unreadMeterOf(stream).isCircuit)).toEqual([true, true, true])
  })
})

describe('write-coalescing.ts', () => {
  it('corks the socket for each send', async () => {
    const { meet, socket } = await startHost()
    const { connection } = await meet()
    await connection.muxer.ping()
    const cork = vi.spyOn(socket(), 'cork')
    await connection.muxer.ping()
    expect(cork).toHaveBeenCalled()
  })
})

describe('yamux.ts', () => {
  // With Yamux as it comes, this is an uncaught exception, which fails the run.
  it('outlives a stream that is opened on a connection whose end it has missed', async () => {
    const [connection] = multiaddrConnectionPair()
    connection.abort(new Error('gone'))
    const stream = await muxer(new Backlog()).createStreamMuxer(connection).createStream()
    expect(stream.send(Buffer.from('lost'))).toBe(false)
  })

  it('counts a frame that is not yet whole, and what a stream cannot yet send', async () => {
    const backlog = new Backlog()
    const [connection] = multiaddrConnectionPair()
    onTestFinished(() => connection.abort(new Error('the test is over')))
    const stream = await muxer(backlog).createStreamMuxer(connection).createStream()
    const [holder] = backlog.holders
    connection.onData(Buffer.concat([yamuxHeader({ type: 0, stream: 1, length: 9000 }), Buffer.alloc(5000)]))
    await expect.poll(holder.heldBytes).toBeGreaterThan(5000)
    // Nobody grants it more than its first window, of 256 KiB.
    stream.send(Buffer.alloc(1024 * 1024))
    expect(holder.heldBytes()).toBeGreaterThan(768 * 1024)
  })

  it('widens a window once for many small frames, and never lets it close', async () => {
    const ends = multiaddrConnectionPair()
    onTestFinished(() => ends[0].abort(new Error('the test is over')))
    const [sender, receiver] = ends.map((end) => muxer(new Backlog()).createStreamMuxer(end))
    let received = 0
    receiver.addEventListener('stream', ({ detail }) =>
      detail.addEventListener('message', ({ data }) => {
        received += data.byteLength
      }),
    )
    const stream = await sender.createStream()
    const updates = vi.spyOn(stream, 'handleWindowUpdate')
    for (const _ of range(100)) stream.send(Buffer.alloc(4000))
    await expect.poll(() => received).toBe(400_000)
    expect(updates.mock.calls.length).toBeLessThan(20)
  })

  it('ends a connection at a frame that is too large', async () => {
    const { host, meet } = await startHost()
    const { link, connection } = await meet()
    await connection.muxer.ping()
    const closed = new Promise((resolve) => host.getConnections()[0].addEventListener('close', resolve))
    lower({ muxerFrameBytes: 100 })
    link.send(Buffer.concat([yamuxHeader({ type: 0, stream: 1, length: 2 ** 32 - 1 }), Buffer.alloc(101)]))
    expect((await closed).error.message).toBe('a frame is too large')
  })
})
