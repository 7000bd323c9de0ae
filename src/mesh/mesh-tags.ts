// libp2p closes the connections of untagged peers first when it has too many. GossipSub would give a peer a tag for each
// topic, and libp2p reads and writes all of a peer's tags for every stream that it opens. So here a peer gets one in all.
import type { GossipSub } from '@libp2p/gossipsub'
import { peerIdFromString } from '@libp2p/peer-id'
import type { PubsubComponents } from './pubsub.js'

const TAG = { value: 100 }

export function tagMeshPeers(pubsub: GossipSub, { peerStore, events }: PubsubComponents): void {
  const topicsOf = new Map<string, Set<string>>()
  // If this fails, the peer's connection is only a little likelier to be closed.
  const tag = (peerId: string, mesh: typeof TAG | undefined): void =>
    void peerStore.merge(peerIdFromString(peerId), { tags: { mesh } }).catch(() => {})

  pubsub.addEventListener('gossipsub:graft', ({ detail: { peerId, topic } }) => {
    const topics = topicsOf.get(peerId) ?? new Set()
    if (topics.size === 0) tag(peerId, TAG)
    topicsOf.set(peerId, topics.add(topic))
  })
  pubsub.addEventListener('gossipsub:prune', ({ detail: { peerId, topic } }) => {
    const topics = topicsOf.get(peerId)
    if (topics?.delete(topic) && topics.size === 0) tag(peerId, undefined)
  })
  events.addEventListener('peer:disconnect', ({ detail }) => topicsOf.delete(detail.toString()))
}
