import { packBatches, topicOf } from '../../protocol/swarmrelay/gossip.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { env } from '../env.js'
import type { Gossip } from '../network.js'
import type { Stored } from './ingest.js'
import { StockRelay } from './stock-relay.js'

/** Posts that follow each other more closely than this are a burst. */
const BURST_GAP_MS = 4
/** Entries that come by sync or import are passed on to stock peers only if they are this recent. */
const NEWS_MS = 5 * 60_000

/** Sends one channel's stored entries out by gossip, in the form that each kind of peer reads. */
export class Broadcaster {
  readonly #gossip: Gossip
  readonly #stockTopic: string
  readonly #batchTopic: string
  readonly #relay: StockRelay
  readonly #onError: (error: unknown) => void
  #posts: Stored[] = []
  #lastSentAt = -Infinity

  constructor(gossip: Gossip, log: ChannelLog, onError: (error: unknown) => void) {
    this.#gossip = gossip
    this.#stockTopic = topicOf('stock', log.name)
    this.#batchTopic = topicOf('batch', log.name)
    this.#relay = new StockRelay(log, (wire) => gossip.publish(this.#stockTopic, wire), onError)
    this.#onError = onError
  }

  /** Takes one of this node's own posts once it is on disk. The posts of one commit go out together. */
  posted(post: Stored): void {
    if (this.#posts.push(post) === 1) queueMicrotask(() => this.sendPosts().catch(this.#onError))
  }

  /** A lone post takes the stock topic, which every peer reads and forwards. A burst goes in batches. */
  async sendPosts(): Promise<void> {
    const posts = this.#posts
    this.#posts = []
    const now = env.monotonic()
    const [lone] =
      posts.length === 1 && now - this.#lastSentAt >= BURST_GAP_MS && this.#relay.isIdle ? posts : []
    this.#lastSentAt = now
    if (lone) return this.#gossip.publish(this.#stockTopic, lone.entry.wire)

    this.relay(posts)
    const batches = [...packBatches(posts.map(({ entry }) => entry.wire))]
    await Promise.all(batches.map((batch) => this.#gossip.publish(this.#batchTopic, batch)))
  }

  /** Passes entries on to stock peers, which do not read batches and never sync. */
  relay(stored: Stored[]): void {
    if (stored.length > 0 && this.#stockPeers().length > 0)
      this.#relay.add(stored.map(({ storedSeq }) => storedSeq))
  }

  relayRecent(stored: Stored[]): void {
    const since = env.now() - NEWS_MS
    this.relay(stored.filter(({ entry }) => entry.envelope.timestamp >= since))
  }

  /** GossipSub forwards only within its mesh, which may leave out a stock peer that has no other link. */
  relayIfPassedOver(stored: Stored[], from: string): void {
    const reached = [from, ...this.#gossip.forwardees(this.#stockTopic)]
    if (this.#stockPeers().some((peer) => !reached.includes(peer))) this.relay(stored)
  }

  stop(): void {
    this.#relay.clear()
  }

  #stockPeers(): string[] {
    const rookeryPeers = new Set(this.#gossip.subscribers(this.#batchTopic))
    return this.#gossip.subscribers(this.#stockTopic).filter((peer) => !rookeryPeers.has(peer))
  }
}
