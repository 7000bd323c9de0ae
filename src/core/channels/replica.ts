import { messageOf, type Refusal } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { namesTeam } from '../../protocol/polls/payloads.js'
import { type CheckedEntry, checkEntry } from '../../protocol/swarmrelay/entry.js'
import { type TopicKind, topicOf, unpackGossip } from '../../protocol/swarmrelay/gossip.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { NodeParts } from '../parts.js'
import { Broadcaster } from './broadcaster.js'
import { Ingest, type Ingestion, type Stored } from './ingest.js'
import { keepIndexed } from './search.js'
import { type Pulled, Puller, type PullerParts } from './sync/puller.js'

export interface ReplicaParts extends Pick<NodeParts, 'key' | 'twin' | 'warn'>, PullerParts {
  onRefusal(refusal: Refusal): void
}

/** Keeps one joined channel up to date with its other members. Gossip is quick, and sync fetches whatever gossip lost. */
export class Replica implements Pulled {
  readonly log: ChannelLog
  readonly broadcaster: Broadcaster
  readonly puller: Puller
  readonly #parts: ReplicaParts
  /** Gossip and history have separate queues, so that a live post does not wait behind a sync. */
  readonly #live: Ingest
  readonly #history: Ingest
  readonly #stopIndexing: () => void
  #isStopped = false

  constructor(log: ChannelLog, parts: ReplicaParts) {
    this.log = log
    this.#parts = parts
    this.#live = new Ingest(log, parts.admission)
    this.#history = new Ingest(log, parts.admission)
    const { gossip, rendezvous } = parts.network
    this.broadcaster = new Broadcaster(gossip, log, (error) => this.#warn(error))
    this.#stopIndexing = keepIndexed(log, (error) => this.#warn(error))
    this.puller = new Puller(this, parts)

    // The batch topic comes first, so that no peer mistakes us for a stock node.
    gossip.subscribe(
      topicOf('batch', log.name),
      (data, from) => this.#receive('batch', data, from),
      (member) => this.puller.sync(member),
    )
    gossip.subscribe(topicOf('stock', log.name), (data, from) => this.#receive('stock', data, from))
    rendezvous.attend(topicOf('batch', log.name), () => this.members().length)
    for (const member of this.members()) this.puller.sync(member)
  }

  get peerCount(): number {
    return this.#parts.network.gossip.subscribers(topicOf('stock', this.log.name)).length
  }

  /** Stores entries that did not come by gossip, and passes the news on to every member but `from`. */
  async learn(candidates: (CheckedEntry | Refusal)[], from?: string): Promise<Ingestion['outcomes']> {
    const { outcomes, stored } = await this.#history.take(candidates)
    const learnt = await stored
    if (from !== undefined) this.#watchForTwin(learnt)
    if (learnt.length > 0 && !this.#isStopped) {
      this.broadcaster.relayRecent(learnt)
      this.puller.syncSoon(this.members().filter((member) => member !== from))
    }
    return outcomes
  }

  async stop(): Promise<void> {
    const { network } = this.#parts
    this.#isStopped = true
    this.puller.stop()
    this.broadcaster.stop()
    this.#stopIndexing()
    network.gossip.unsubscribe(topicOf('stock', this.log.name))
    network.gossip.unsubscribe(topicOf('batch', this.log.name))
    await network.rendezvous.leave(topicOf('batch', this.log.name))
  }

  /** A message is forwarded only if all of it is valid and some of it is new. */
  async #receive(kind: TopicKind, data: Uint8Array, from: string): Promise<boolean> {
    this.puller.heardGossip()
    if (this.#parts.store.unflushedBytes > LIMITS.unflushedGossipBytes) return false

    const { outcomes, sawGap, stored } = await this.#live.take(unpackGossip(kind, data))
    if (kind === 'batch' && outcomes.includes('new')) this.puller.heardBatch()
    const isValid = this.#countRefusals(outcomes) === 0
    if (sawGap && this.members().includes(from)) this.puller.syncSoon([from])
    stored
      .then((entries) => {
        if (entries.length === 0 || this.#isStopped) return
        this.#watchForTwin(entries)
        if (kind === 'batch') this.broadcaster.relay(entries)
        else this.broadcaster.relayIfPassedOver(entries, from)
        if (!isValid) this.puller.syncSoon(this.members())
      })
      .catch((error) => this.#warn(error))
    return isValid && outcomes.includes('new')
  }

  /** The connected Rookery nodes in this channel. */
  members(): string[] {
    return this.#parts.network.gossip.subscribers(topicOf('batch', this.log.name))
  }

  async takePulled(entries: unknown[], from: string): Promise<Ingestion['outcomes']> {
    const outcomes = await this.learn(entries.map(checkEntry), from)
    this.#countRefusals(outcomes)
    return outcomes
  }

  /** This agent's own entries also come back from peers after retention has deleted them. Those are no sign of a twin. */
  #watchForTwin(arrivals: Stored[]): void {
    const { key, admission, twin } = this.#parts
    for (const { entry } of arrivals) {
      const { timestamp } = entry.envelope
      if (
        entry.senderPublicKey === key.identity.publicKey &&
        timestamp >= admission.highestFloorOf(this.log.name) &&
        // Anyone can bring this node an entry that it signed for its team's record, and never stored here.
        !namesTeam(entry.envelope.payload)
      )
        twin.report(timestamp)
    }
  }

  #countRefusals(outcomes: Ingestion['outcomes']): number {
    const refusals = outcomes.filter((outcome) => typeof outcome === 'object')
    for (const refusal of refusals) this.#parts.onRefusal(refusal)
    return refusals.length
  }

  #warn(error: unknown): void {
    if (!this.#isStopped) this.#parts.warn(`#${this.log.name}: ${messageOf(error)}`)
  }
}
