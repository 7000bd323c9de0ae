// Mends: one peer can stall GossipSub, a peer that has left can stay in its tables, and it never repairs a broken stream.
// Leans on: the members of its class that `Internals` lists.
import type { GossipSub } from '@libp2p/gossipsub'
import type { Connection, PeerId } from '@libp2p/interface'
import { LIMITS } from '../../protocol/limits.js'
import type { Host } from '../host.js'
import { isGossip } from './unread-meter.js'

const INSPECTION_MS = 10_000

type Internals = GossipSub & {
  peers: Map<string, PeerId>
  topics: Map<string, Set<string>>
  score: { deliveryRecords: { clear(): void } }
  getMeshPeers(topic: string): string[]
  acceptFrom(peer: string): boolean
  removePeer(peer: PeerId): void
  createOutboundStream(peer: PeerId, connection: Connection): Promise<void>
}

export function patchGossipSub(pubsub: GossipSub): GossipSub {
  openStreamsInParallel(pubsub as Internals)
  ignoreDepartedPeers(pubsub as Internals)
  return pubsub
}

export function subscribersByTopic(pubsub: GossipSub): ReadonlyMap<string, ReadonlySet<string>> {
  return (pubsub as Internals).topics
}

export function meshPeersOf(pubsub: GossipSub, topic: string): string[] {
  return (pubsub as Internals).getMeshPeers(topic)
}

/** GossipSub opens one stream at a time, so a peer that never answers would keep all later ones from gossip. */
function openStreamsInParallel(pubsub: Internals): void {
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

/** A subscription that is read after its sender has left would make that peer a subscriber for ever. */
function ignoreDepartedPeers(pubsub: Internals): void {
  const acceptFrom = pubsub.acceptFrom.bind(pubsub)
  pubsub.acceptFrom = (peer): boolean => pubsub.peers.has(peer) && acceptFrom(peer)
}

/**
 * GossipSub neither reopens a stream that has failed nor bounds what waits on one, and it drops a peer
 * that has sent too long a frame. It reports none of these. Ending the connection mends them all,
 * because the peer is then redialled, and syncs.
 */
export class GossipWatchdog {
  readonly #host: Host
  readonly #ticker = setInterval(() => this.#inspect(), INSPECTION_MS)
  /** The peers to which there was no gossip stream at the last inspection. */
  #silent = new Set<string>()

  constructor(host: Host) {
    this.#host = host
    // If its stream was on this connection, GossipSub opens another only when the peer is next identified.
    host.addEventListener('connection:close', ({ detail }) => {
      const other = host.getConnections(detail.remotePeer).findLast(({ status }) => status === 'open')
      if (other) host.services.identify.identify(other).catch(() => {})
    })
  }

  stop(): void {
    clearInterval(this.#ticker)
  }

  #inspect(): void {
    const pubsub = this.#host.services.pubsub as Internals
    const peers = new Map(pubsub.peers)
    for (const { remotePeer, streams } of this.#host.getConnections())
      if (streams.some(isGossip)) peers.set(remotePeer.toString(), remotePeer)
    const silent = new Set<string>()
    for (const [id, peer] of peers) {
      const connections = this.#host.getConnections(peer)
      // GossipSub adds a peer back if it is handed that peer's stream just after the peer has left.
      if (connections.length === 0) pubsub.removePeer(peer)
      const unsent = pubsub.peers.has(id) ? unsentBytes(connections) : undefined
      if (unsent === undefined) silent.add(id)
      const isBroken = unsent === undefined ? this.#silent.has(id) : unsent > LIMITS.gossipUnsentBytes
      if (isBroken) for (const connection of connections) connection.abort(new Error('gossip is not flowing'))
    }
    this.#silent = silent
    // It keeps a record of each message for two minutes, even of junk. Only topic scores use them, and we have none.
    pubsub.score.deliveryRecords.clear()
  }
}

/** Undefined if there is no gossip stream to the peer. */
function unsentBytes(connections: Connection[]): number | undefined {
  return connections
    .flatMap((connection) => connection.streams)
    .find(
      (stream) => stream.direction === 'outbound' && stream.writeStatus === 'writable' && isGossip(stream),
    )?.writeBufferLength
}
