import type { Gossip, GossipReceiver } from '../../dist/core/network.js'
import type { Connection } from './internet.js'
import type { SimulatedNetwork } from './network.js'

interface Message {
  topic: string
  data: Uint8Array
}

/** Floods each message to every connected subscriber. */
export class SimulatedGossip implements Gossip {
  arrivals = 0
  readonly #node: SimulatedNetwork
  readonly #subscriptions = new Map<string, { receive: GossipReceiver; onSubscriber?(peer: string): void }>()
  /** The topics of each connected peer. */
  readonly #topics = new Map<string, Set<string>>()
  readonly #topicListeners: ((topic: string) => void)[] = []
  readonly #seen = new WeakSet<Message>()

  constructor(node: SimulatedNetwork) {
    this.#node = node
  }

  subscribe(topic: string, receive: GossipReceiver, onSubscriber?: (peer: string) => void): void {
    this.#subscriptions.set(topic, { receive, onSubscriber })
    for (const connection of this.#node.connections.values()) this.announce(connection)
  }

  unsubscribe(topic: string): void {
    this.#subscriptions.delete(topic)
    for (const connection of this.#node.connections.values()) this.announce(connection)
  }

  async publish(topic: string, text: string): Promise<void> {
    const message = { topic, data: Buffer.from(text) }
    this.#node.internet.scheduler.record(message.data)
    this.#seen.add(message)
    this.#spread(message)
  }

  subscribers(topic: string): string[] {
    return [...this.#topics].flatMap(([peer, topics]) => (topics.has(topic) ? peer : []))
  }

  topics(): string[] {
    return [...this.#topics.values()].flatMap((topics) => [...topics])
  }

  onTopic(listener: (topic: string) => void): void {
    this.#topicListeners.push(listener)
  }

  forwardees(topic: string): string[] {
    return this.subscribers(topic)
  }

  /** Tells a peer which topics this node has. */
  announce(connection: Connection): void {
    const topics = new Set(this.#subscriptions.keys())
    connection.send(this.#node, () =>
      connection.otherEnd(this.#node).gossip.#learn(this.#node.peerId, topics),
    )
  }

  forget(peer: string): void {
    this.#topics.delete(peer)
  }

  #learn(peer: string, topics: Set<string>): void {
    if (!this.#node.isConnected(peer)) return
    const before = this.#topics.get(peer)
    this.#topics.set(peer, topics)
    for (const topic of topics) {
      if (before?.has(topic)) continue
      this.#subscriptions.get(topic)?.onSubscriber?.(peer)
      for (const listener of this.#topicListeners) listener(topic)
    }
  }

  #spread(message: Message, except?: string): void {
    for (const peer of this.subscribers(message.topic)) {
      const connection = peer === except ? undefined : this.#node.connections.get(peer)
      connection?.sendUnreliably(this.#node, () => {
        void connection.otherEnd(this.#node).gossip.#receive(message, this.#node.peerId)
      })
    }
  }

  /** As in GossipSub, a receiver that throws has only ignored the message. */
  async #receive(message: Message, from: string): Promise<void> {
    this.arrivals++
    const subscription = this.#subscriptions.get(message.topic)
    if (!subscription || this.#seen.has(message) || this.#node.strangers.has(from)) return
    this.#seen.add(message)
    if (await subscription.receive(message.data, from).catch(() => false)) this.#spread(message, from)
  }
}
