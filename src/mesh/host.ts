// The libp2p configuration. Each setting that is not a default says why. docs/libp2p.md lists the patches.
import './with-resolvers.js'
import { noise } from '@chainsafe/libp2p-noise'
import type { GossipSub } from '@libp2p/gossipsub'
import { type Identify, type IdentifyPush, identify, identifyPush } from '@libp2p/identify'
import type { Libp2p, MultiaddrConnection, PeerId, Transport } from '@libp2p/interface'
import type { KadDHT, KadDHTComponents } from '@libp2p/kad-dht'
import { type Ping, ping } from '@libp2p/ping'
import { tcp } from '@libp2p/tcp'
import { createLibp2p } from 'libp2p'
import type { RecordStore } from '../core/network.js'
import type { SigningKey } from '../protocol/ed25519.js'
import { LIMITS } from '../protocol/limits.js'
import { AddressPolicy } from './address-policy.js'
import { Backlog } from './backlog.js'
import type { SwarmProtector } from './closed-swarm.js'
import { createDht } from './discovery/dht.js'
import { Gatekeeper } from './gatekeeper.js'
import { noiseCrypto } from './noise-crypto.js'
import { BoundedPeerStore } from './patches/bounded-peer-store.js'
import { privateKeyOf } from './patches/fast-signing.js'
import { holePunch } from './patches/hole-punch.js'
import { readFairly } from './patches/read-fairness.js'
import { Relay, type RelayComponents } from './patches/relay-server.js'
import { coalesceWrites } from './patches/write-coalescing.js'
import { muxer } from './patches/yamux.js'
import { createPubsub, type PubsubComponents } from './pubsub.js'
import { webSockets } from './websocket.js'

export type Host = Libp2p<{
  gatekeeper: Gatekeeper
  identify: Identify
  identifyPush: IdentifyPush
  ping: Ping
  pubsub: GossipSub
  dht: KadDHT
  boundedPeerStore: BoundedPeerStore
  holePunch: unknown
  addressPolicy: AddressPolicy
  relay?: Relay
}>

export interface HostOptions {
  key: SigningKey
  listen: string[]
  announce: string[]
  lan: boolean
  relay: boolean
  protector: SwarmProtector
  recordStore: RecordStore
  isCutOff(peerId: string): boolean
  isUndiallable(peerId: string): boolean
  /** Called for each gossip message that arrives, and for each further copy. */
  onGossip(): void
  /** Called with the addresses of each node that mDNS finds. */
  onNeighbour(peerId: string, addresses: string[]): void
}

/** The host is not yet started. */
export async function createHost({
  key,
  listen,
  announce,
  lan,
  relay,
  protector,
  recordStore,
  isCutOff,
  isUndiallable,
  onGossip,
  onNeighbour,
}: HostOptions): Promise<Host> {
  const deny = (peer: PeerId): boolean => isCutOff(peer.toString())
  // libp2p makes its transports first, so this is set before anything else uses it.
  let addressPolicy: AddressPolicy
  let gatekeeper: Gatekeeper
  const circuits = (components: ConstructorParameters<typeof AddressPolicy>[0]): Transport => {
    addressPolicy = new AddressPolicy(components, announce, relay)
    return addressPolicy.slots.transport
  }

  return createLibp2p({
    start: false,
    privateKey: privateKeyOf(key),
    nodeInfo: { userAgent: 'rookery' },
    addresses: { listen, announceFilter: () => addressPolicy.published },
    transports: [tcp(), webSockets, circuits],
    connectionProtector: () => ({
      protect: (connection, options) => protector.protect(readFairly(coalesceWrites(connection)), options),
    }),
    connectionEncrypters: [noise({ crypto: noiseCrypto })],
    streamMuxers: [() => muxer(new Backlog())],
    peerDiscovery: lan ? [(await import('./discovery/lan.js')).lanDiscovery(onNeighbour)] : [],
    connectionGater: {
      denyDialPeer: (peer: PeerId): boolean => deny(peer) || isUndiallable(peer.toString()),
      denyInboundConnection(socket: MultiaddrConnection): boolean {
        gatekeeper.onAccepted(socket)
        return false
      },
      denyInboundUpgradedConnection(peer: PeerId, socket: MultiaddrConnection): boolean {
        gatekeeper.onProven(socket)
        return deny(peer)
      },
      denyOutboundUpgradedConnection: deny,
      denyInboundRelayedConnection: (via: PeerId): boolean => !addressPolicy.slots.isHeldAt(via),
    },
    // A peer can list a hundred addresses, each with a name of any length.
    peerStore: { addressFilter: (_, { bytes }) => bytes.length <= LIMITS.addressBytes },
    connectionManager: {
      // A node that punches holes keeps a second connection to its relay.
      maxConnections: LIMITS.connections + (relay ? LIMITS.relaySlots : 0),
      addressSorter: (a, b) => addressPolicy.dialOrder(a, b),
      // In the default 10 s, two addresses that never answer leave no time for a third.
      dialTimeout: LIMITS.dialMs,
      inboundUpgradeTimeout: LIMITS.upgradeMs,
      // The defaults, 5 a second and 10 pending, turn away a swarm that starts on one machine.
      inboundConnectionThreshold: LIMITS.inboundConnectionsPerSecond,
      maxIncomingPendingConnections: LIMITS.connections,
      // libp2p gives up after five tries. `PeerBook` redials instead.
      reconnectRetries: 0,
    },
    // Each of its pings opens a stream, and times out after 5 s behind a burst. `patches/yamux.ts` finds dead links instead.
    connectionMonitor: { enabled: false },
    services: {
      gatekeeper(components: KadDHTComponents): Gatekeeper {
        gatekeeper = new Gatekeeper(components, addressPolicy.slots)
        return gatekeeper
      },
      identify: identify(),
      // By default every node would tell all its peers, a second after it starts, what they already know.
      identifyPush: identifyPush({ runOnSelfUpdate: false, debounce: 100 }),
      // A peer's slow ping overlaps its next. With room for only one, that would end the link.
      ping: ping({ maxInboundStreams: 4, maxOutboundStreams: 4 }),
      pubsub: (components: PubsubComponents): GossipSub => createPubsub(components, onGossip),
      dht: (components: KadDHTComponents): KadDHT => createDht(components, recordStore),
      boundedPeerStore: (components: KadDHTComponents): BoundedPeerStore => new BoundedPeerStore(components),
      holePunch,
      addressPolicy: (): AddressPolicy => addressPolicy,
      ...(relay && { relay: (components: RelayComponents): Relay => new Relay(components) }),
    },
  })
}
