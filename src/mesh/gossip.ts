import { TopicValidatorResult } from '@libp2p/gossipsub'
import type { Connection } from '@libp2p/interface'
import type { GossipReceiver } from '../core/network.js'
import { LIMITS } from '../protocol/limits.js'
import type { Host } from './host.js'
import { isGossip } from './patches/unread-meter.js'

const INSPECTION_MS = 10_000

/** GossipSub topics, with peers as plain ids. */
export class Gossip {
  /** Messages from peers, with every copy. */
  arrivals = 0
  readonly #host: Host
  readonly #onSubscriber = new Map<string, (peer: string) => void>()
  readonly #inspection: NodeJS.Timeout
  #silent = new Set<string>()

  constructor(host: Host) {
    this.#host = host
    this.#inspection = setInterval(() => this.#inspectLinks(), INSPECTION_MS)
    // If its stream was on this connection, GossipSub opens another only when the peer is next identified.
    host.addEventListener('connection:close', ({ detail }) => {
      const other = host.getConnections(detail.remotePeer).findLast(({ status }) => status === 'open')
      if (other) host.services.identify.identify(other).catch(() => {})
    })
    host.services.pubsub.addEventListener('subscription-change', ({ detail }) => {
      for (const { topic, subscribe } of detail.subscriptions) {
        if (subscribe) this.#onSubscriber.get(topic)?.(detail.peerId.toString())
      }
    })
  }

  subscribe(topic: string, receive: GossipReceiver, onSubscriber?: (peer: string) => void): void {
    const { pubsub } = this.#host.services
    // Never `Reject`: honest stock peers forward junk, and must not be penalised for it.
    pubsub.topicValidators.set(topic, async (from, { data }) =>
      (await receive(data, from.toString())) ? TopicValidatorResult.Accept : TopicValidatorResult.Ignore,
    )
    if (onSubscriber) this.#onSubscriber.set(topic, onSubscriber)
    pubsub.subscribe(topic)
  }

  unsubscribe(topic: string): void {
    this.#host.services.pubsub.unsubscribe(topic)
    this.#host.services.pubsub.topicValidators.delete(topic)
    this.#onSubscriber.delete(topic)
  }

  /** Sends to every connected subscriber, if there is any. */
  async publish(topic: string, text: string): Promise<void> {
    await this.#host.services.pubsub.publish(topic, Buffer.from(text))
  }

  subscribers(topic: string): string[] {
    return [...(this.#host.services.pubsub.topics.get(topic) ?? [])]
  }

  topics(): string[] {
    return [...this.#host.services.pubsub.topics].flatMap(([topic, peers]) => (peers.size > 0 ? topic : []))
  }

  /** The subscribers to which an accepted message is forwarded. */
  forwardees(topic: string): string[] {
    return this.#host.services.pubsub.getMeshPeers(topic)
  }

  stop(): void {
    clearInterval(this.#inspection)
  }

  /**
   * GossipSub neither reopens a stream that has failed nor bounds what waits on one, and it drops a peer
   * that has sent too long a frame. It says nothing of any of these. Ending the connection mends them
   * all: the peer is redialled, and syncs.
   */
  #inspectLinks(): void {
    const { pubsub } = this.#host.services
    const peers = new Map(pubsub.peers)
    for (const { remotePeer, streams } of this.#host.getConnections())
      if (streams.some(isGossip)) peers.set(remotePeer.toString(), remotePeer)
    const silent = new Set<string>()
    for (const [id, peer] of peers) {
      const connections = this.#host.getConnections(peer)
      // One whose stream was handed over just after it had left.
      if (connections.length === 0) pubsub.removePeer(peer)
      const unsent = pubsub.peers.has(id) ? unsentBytes(connections) : undefined
      if (unsent === undefined) silent.add(id)
      const isBroken = unsent === undefined ? this.#silent.has(id) : unsent > LIMITS.gossipUnsentBytes
      if (isBroken) for (const connection of connections) connection.abort(new Error('gossip is not flowing'))
    }
    this.#silent = silent
    // There is one for each message of the last two minutes, junk too. They serve topic scores, and we have none.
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
