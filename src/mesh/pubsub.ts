// GossipSub's configuration. Its repairs are in `patches/gossipsub.ts`.
import { type GossipSub, gossipsub, StrictSign } from '@libp2p/gossipsub'
import type { Libp2pEvents, TypedEventTarget } from '@libp2p/interface'
import { getNetConfig } from '@libp2p/utils'
import { LIMITS } from '../protocol/limits.js'
import { tagMeshPeers } from './mesh-tags.js'
import { patchGossipSub } from './patches/gossipsub.js'

const LOOPBACK = ['127.0.0.1', '::1']

export type PubsubComponents = Parameters<ReturnType<typeof gossipsub>>[0] & {
  events: TypedEventTarget<Libp2pEvents>
}

export function createPubsub(components: PubsubComponents, onGossip: () => void): GossipSub {
  const pubsub: GossipSub = gossipsub({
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
    // Short, because the ids of junk are remembered too. A later repeat is still not forwarded: the log holds its entries.
    seenTTL: LIMITS.gossipSeenMs,
    // For small messages, IDONTWANT costs more than the duplicate that it saves.
    idontwantMinDataSize: 16_384,
    tagMeshPeers: false,
    scoreParams: {
      // More than ten peers on one address are penalised, which empties a mesh on one machine or behind one relay.
      IPColocationFactorWhitelist: sharedHosts(components),
      // By default each peer that has left is remembered for an hour, and still counts among those ten.
      retainScore: 0,
    },
  })(components)
  tagMeshPeers(pubsub, components)
  return patchGossipSub(pubsub)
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
