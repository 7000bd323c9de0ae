// The libp2p configuration. Each setting that is not a default says which loss it prevents.
import './with-resolvers.js'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { privateKeyFromRaw } from '@libp2p/crypto/keys'
import { type GossipSub, gossipsub, StrictSign } from '@libp2p/gossipsub'
import { type Identify, identify } from '@libp2p/identify'
import type { Libp2p, PeerId } from '@libp2p/interface'
import type { KadDHT, KadDHTComponents } from '@libp2p/kad-dht'
import { mdns } from '@libp2p/mdns'
import { type Ping, ping } from '@libp2p/ping'
import { tcp } from '@libp2p/tcp'
import { createLibp2p } from 'libp2p'
import type { SigningKey } from '../protocol/ed25519.js'
import { LIMITS } from '../protocol/limits.js'
import type { RecordShelf } from './agent-records.js'
import { createDht } from './dht.js'
import { noiseCrypto } from './noise-crypto.js'

const MDNS_SERVICE = '_rookery._udp.local'

/** The class has `getMeshPeers`; its published interface leaves it out. */
type Pubsub = GossipSub & { getMeshPeers(topic: string): string[] }

export type Host = Libp2p<{ identify: Identify; ping: Ping; pubsub: Pubsub; dht: KadDHT }>

export interface HostOptions {
  key: SigningKey
  listen: string[]
  lan: boolean
  shelf: RecordShelf
  isCutOff(peerId: string): boolean
  isShunned(peerId: string): boolean
  /** Called with the addresses of each node that mDNS finds. */
  onNeighbour(addresses: string[]): void
}

/** The host is not yet started. */
export function createHost({
  key,
  listen,
  lan,
  shelf,
  isCutOff,
  isShunned,
  onNeighbour,
}: HostOptions): Promise<Host> {
  const deny = (peer: PeerId): boolean => isCutOff(peer.toString())
  const neighbours = (
    components: Parameters<ReturnType<typeof mdns>>[0],
  ): ReturnType<ReturnType<typeof mdns>> => {
    const discovery = mdns({ serviceTag: MDNS_SERVICE })(components)
    discovery.addEventListener('peer', ({ detail }) => {
      onNeighbour(detail.multiaddrs.map((address) => `${address}/p2p/${detail.id}`))
    })
    return discovery
  }

  return createLibp2p({
    start: false,
    privateKey: privateKeyFromRaw(key.exportSecret()),
    nodeInfo: { userAgent: 'rookery' },
    addresses: { listen },
    transports: [tcp()],
    connectionEncrypters: [noise({ crypto: noiseCrypto })],
    streamMuxers: [yamux({ maxEarlyStreams: LIMITS.streamsPerProtocol })],
    peerDiscovery: lan ? [neighbours] : [],
    connectionGater: {
      denyDialPeer: (peer: PeerId): boolean => deny(peer) || isShunned(peer.toString()),
      denyInboundUpgradedConnection: deny,
      denyOutboundUpgradedConnection: deny,
    },
    connectionManager: {
      maxConnections: LIMITS.connections,
      // The defaults, 5 a second and 10 pending, turn away a swarm that starts on one machine.
      inboundConnectionThreshold: LIMITS.inboundConnectionsPerSecond,
      maxIncomingPendingConnections: LIMITS.connections,
      // libp2p gives up after five tries. `PeerBook` redials instead.
      reconnectRetries: 0,
    },
    // The default 5 s runs out behind a burst and drops a healthy link. This still finds dead ones.
    connectionMonitor: { pingInterval: 30_000, pingTimeout: { minTimeout: 45_000 } },
    services: {
      identify: identify(),
      // A slow ping overlaps the monitor's next. With room for only one, that would end the link.
      ping: ping({ maxInboundStreams: 4, maxOutboundStreams: 4 }),
      pubsub: createPubsub,
      dht: (components: KadDHTComponents): KadDHT => createDht(components, shelf),
    },
  })
}

function createPubsub(components: Parameters<ReturnType<typeof gossipsub>>[0]): Pubsub {
  return gossipsub({
    // What stock peers expect, along with the default message id.
    globalSignaturePolicy: StrictSign,
    allowPublishToZeroTopicPeers: true,
    // The default, 1 MiB, silently drops a peer's topics after the thousandth. Each costs 1 KiB and its name.
    maxTopicBytesPerPeer: 2 * LIMITS.joinedChannels * 2048,
    // A floodsub peer would be forwarded messages on topics for which we have no validator.
    fallbackToFloodsub: false,
    // Drops a repeat before checking its signature. An id is cached only after that check has passed.
    fastMsgIdFn: ({ from = new Uint8Array(), seqno = new Uint8Array() }) =>
      Buffer.concat([from, seqno]).toString('hex'),
    // For small messages, IDONTWANT costs more than the duplicate that it saves.
    idontwantMinDataSize: 16_384,
    // More than ten peers on one address are penalised, which empties a mesh on one machine.
    scoreParams: { IPColocationFactorWhitelist: new Set(['127.0.0.1', '::1']) },
  })(components) as Pubsub
}
