import { TopicValidatorResult } from '@libp2p/gossipsub'
import type { GossipReceiver } from '../core/network.js'
import type { Host } from './host.js'
import { GossipWatchdog, meshPeersOf, subscribersByTopic } from './patches/gossipsub.js'

/** GossipSub topics, with peers as plain ids. */
export class Gossip {
  /** How many messages have come from peers, counting duplicates. */
  arrivals = 0
  readonly #host: Host
  readonly #onSubscriber = new Map<string, (peer: string) => void>()
  readonly #topicListeners: ((topic: string) => void)[] = []
  readonly #watchdog: GossipWatchdog

  constructor(host: Host) {
    this.#host = host
    this.#watchdog = new GossipWatchdog(host)
    host.services.pubsub.addEventListener('subscription-change', ({ detail }) => {
      for (const { topic, subscribe } of detail.subscriptions) {
        if (!subscribe) continue
        this.#onSubscriber.get(topic)?.(detail.peerId.toString())
        for (const listener of this.#topicListeners) listener(topic)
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
    return [...(subscribersByTopic(this.#host.services.pubsub).get(topic) ?? [])]
  }

  topics(): string[] {
    return [...subscribersByTopic(this.#host.services.pubsub)].flatMap(([topic, peers]) =>
      peers.size > 0 ? topic : [],
    )
  }

  onTopic(listener: (topic: string) => void): void {
    this.#topicListeners.push(listener)
  }

  /** The subscribers to which an accepted message is forwarded. */
  forwardees(topic: string): string[] {
    return meshPeersOf(this.#host.services.pubsub, topic)
  }

  stop(): void {
    this.#watchdog.stop()
  }
}
