// GossipSub's configuration, and the repairs that it needs among strangers.
import { type GossipSub, gossipsub, StrictSign } from '@libp2p/gossipsub'
import type { Connection, PeerId } from '@libp2p/interface'
import { getNetConfig } from '@libp2p/utils'
import { LIMITS } from '../protocol/limits.js'
import type { RelayComponents } from './patches/relay-server.js'

const LOOPBACK = ['127.0.0.1', '::1']

/** The class has these. Its published interface leaves them out. */
export type Pubsub = GossipSub & {
  peers: Map<string, PeerId>
  topics: Map<string, Set<string>>
  score: { deliveryRecords: { clear(): void } }
  getMeshPeers(topic: string): string[]
  acceptFrom(peer: string): boolean
  removePeer(peer: PeerId): void
  createOutboundStream(peer: PeerId, connection: Connection): Promise<void>
}

export type PubsubComponents = Parameters<ReturnType<typeof gossipsub>>[0] & Pick<RelayComponents, 'events'>

export function createPubsub(components: PubsubComponents, onGossip: () => void): Pubsub {
  const pubsub = gossipsub({
    // What stock peers expect, along with the default message id.
    globalSignaturePolicy: StrictSign,
    allowPublishToZeroTopicPeers: true,
    // Rookery's relays set no limit, but a peer may be reached through another kind.
    runOnLimitedConnection: true,
    // The default, 1 MiB, silently drops a peer's topics after the thousandth. Each costs 1 KiB and its name.
    maxTopicBytesPerPeer: 2 * LIMITS.joinedChannels * 2048,
    maxInboundDataLength: LIMITS.gossipFrameBytes,
    // A floodsub peer would be forwarded messages on topics for which we have no validator.
    fallbackToFloodsub: false,
    // With no validator, a message on any other topic would count as valid, and be cached.
    dataTransform: {
      inboundTransform(topic, data): Uint8Array {
        if (!pubsub.topicValidators.has(topic)) throw new Error('not subscribed')
        return data
      },
      outboundTransform: (_, data) => data,
    },
    // Drops a repeat before checking its signature. An id is cached only after that check has passed.
    fastMsgIdFn: ({ from = new Uint8Array(), seqno = new Uint8Array() }): string => {
      onGossip()
      return Buffer.concat([from, seqno]).toString('hex')
    },
    // Junk is remembered too. A later repeat is not forwarded either, since the log holds its entries.
    seenTTL: LIMITS.gossipSeenMs,
    // For small messages, IDONTWANT costs more than the duplicate that it saves.
    idontwantMinDataSize: 16_384,
    scoreParams: {
      // More than ten peers on one address are penalised, which empties a mesh on one machine or behind one relay.
      IPColocationFactorWhitelist: sharedHosts(components),
      // By default each peer that has left is remembered for an hour, and still counts among those ten.
      retainScore: 0,
    },
  })(components) as Pubsub
  openStreamsSideBySide(pubsub)
  // What is read after its sender has left would make that a subscriber for ever.
  const acceptFrom = pubsub.acceptFrom.bind(pubsub)
  pubsub.acceptFrom = (peer): boolean => pubsub.peers.has(peer) && acceptFrom(peer)
  return pubsub
}

/** GossipSub opens one at a time, so a peer that never answers would keep all later ones from gossip. */
function openStreamsSideBySide(pubsub: Pubsub): void {
  const open = pubsub.createOutboundStream.bind(pubsub)
  /** For each peer whose stream is being opened, the connection on which to try next. */
  const opening = new Map<string, Connection | undefined>()
  const openInTurn = async (peer: PeerId, id: string): Promise<void> => {
    for (let next = opening.get(id); next; next = opening.get(id)) {
      opening.set(id, undefined)
      await open(peer, next)
    }
    opening.delete(id)
  }
  pubsub.createOutboundStream = async (peer, connection): Promise<void> => {
    const id = peer.toString()
    const isUnderWay = opening.has(id)
    opening.set(id, connection)
    if (!isUnderWay) void openInTurn(peer, id)
  }
}

/** Loopback, and the relays through which peers are connected. The set keeps itself current. */
function sharedHosts({ connectionManager, events }: PubsubComponents): Set<string> {
  const hosts = new Set(LOOPBACK)
  events.addEventListener('connection:open', ({ detail }) => {
    if (detail.direct) return
    const relayed = [detail, ...connectionManager.getConnections().filter(({ direct }) => !direct)]
    hosts.clear()
    for (const host of [...LOOPBACK, ...relayed.map(({ remoteAddr }) => getNetConfig(remoteAddr).host)])
      hosts.add(host)
  })
  return hosts
}
