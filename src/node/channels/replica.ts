import { randomInt } from 'node:crypto'
import { messageOf, type Refusal } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { type CheckedEntry, checkEntry } from '../../protocol/swarmrelay/entry.js'
import { type TopicKind, topicOf, unpackGossip } from '../../protocol/swarmrelay/gossip.js'
import { jittered } from '../../protocol/timing.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { NodeParts } from '../parts.js'
import { Broadcaster } from './broadcaster.js'
import { Ingest, type Ingestion } from './ingest.js'
import { keepIndexed } from './search.js'
import { type Hello, pull, SYNC_PROTOCOL } from './sync.js'
import type { SyncMeter } from './sync-meter.js'
import type { SyncQueue } from './sync-queue.js'

const IDLE_SYNC_MS = 10_000
/** Gossip that was lost at the end of a burst leaves no gap to see, so a lull prompts a sync. */
const LULL_MS = 1000
/** Lets messages that overtook each other arrive, and bounds how often gaps and news cause syncs. */
const GATHER_MS = 200
/** A sync during a burst fetches what gossip is about to bring, so one that can wait does, for up to this long. */
const POSTPONED_MS = 30_000
/** With this many entries of one batch held already, a pull is behind another source. It starts afresh, in its turn. */
const OVERTAKEN_ENTRIES = 128
/** A pull that stores nothing for this long is going nowhere. */
const FRUITLESS_MS = 120_000

export interface ReplicaParts extends NodeParts {
  syncQueue: SyncQueue
  syncMeter: SyncMeter
  onRefusal(refusal: Refusal): void
}

/** Keeps one joined channel level with its other members: by gossip for speed, by sync for certainty. */
export class Replica {
  readonly log: ChannelLog
  readonly broadcaster: Broadcaster
  lastSync: number | null = null
  readonly #parts: ReplicaParts
  /** Two lines, so that a live post does not wait behind history. */
  readonly #live: Ingest
  readonly #history: Ingest
  /** Each member's digest when it last greeted us, and when we last pulled all that it had. */
  readonly #digests = new Map<string, { greeted?: string; pulled?: string }>()
  readonly #gathered = new Set<string>()
  readonly #stopIndexing: () => void
  readonly #postponed = new Set<string>()
  #lastBatchAt = 0
  #gatherTimer: NodeJS.Timeout | undefined
  #idleTimer: NodeJS.Timeout | undefined
  #lullTimer: NodeJS.Timeout | undefined
  #isStopped = false

  constructor(log: ChannelLog, parts: ReplicaParts) {
    this.log = log
    this.#parts = parts
    this.#live = new Ingest(log)
    this.#history = new Ingest(log)
    const { gossip, rendezvous } = parts.mesh
    this.broadcaster = new Broadcaster(gossip, log, (error) => this.#warn(error))
    this.#stopIndexing = keepIndexed(log, (error) => this.#warn(error))

    // The batch topic comes first, so that no peer mistakes us for a stock node.
    gossip.subscribe(
      topicOf('batch', log.name),
      (data, from) => this.#receive('batch', data, from),
      (member) => this.#sync(member),
    )
    gossip.subscribe(topicOf('stock', log.name), (data, from) => this.#receive('stock', data, from))
    rendezvous.attend(topicOf('batch', log.name), () => this.#members().length)
    for (const member of this.#members()) this.#sync(member)
    this.#syncWhenIdle()
  }

  get peerCount(): number {
    return this.#parts.mesh.gossip.subscribers(topicOf('stock', this.log.name)).length
  }

  /** Stores entries that did not come by gossip, and passes the news on to every member but `from`. */
  async learn(candidates: (CheckedEntry | Refusal)[], from?: string): Promise<Ingestion['outcomes']> {
    const { outcomes, stored } = await this.#history.take(candidates)
    const learnt = await stored
    if (learnt.length > 0 && !this.#isStopped) {
      this.broadcaster.relayRecent(learnt)
      this.#syncSoon(this.#members().filter((member) => member !== from))
    }
    return outcomes
  }

  /** A peer is pulling. If its set differs, it may hold something that we lack. */
  greeted({ digest, returning }: Hello, peer: string): void {
    this.#digests.set(peer, { ...this.#digests.get(peer), greeted: digest })
    if (digest === this.log.digest) this.lastSync = Date.now()
    else if (!returning && this.#isInBurst()) this.#postponed.add(peer)
    else if (!returning) this.#sync(peer, true)
  }

  async stop(): Promise<void> {
    const { mesh, syncQueue } = this.#parts
    this.#isStopped = true
    for (const timer of [this.#gatherTimer, this.#idleTimer, this.#lullTimer]) clearTimeout(timer)
    this.broadcaster.stop()
    this.#stopIndexing()
    syncQueue.drop(this.log.name)
    mesh.gossip.unsubscribe(topicOf('stock', this.log.name))
    mesh.gossip.unsubscribe(topicOf('batch', this.log.name))
    await mesh.rendezvous.leave(topicOf('batch', this.log.name))
  }

  /** A message is forwarded only if all of it is valid and some of it is new. */
  async #receive(kind: TopicKind, data: Uint8Array, from: string): Promise<boolean> {
    this.#syncAfterLull()
    if (this.#parts.store.unflushedBytes > LIMITS.unflushedGossipBytes) return false

    const { outcomes, sawGap, stored } = await this.#live.take(unpackGossip(kind, data))
    if (kind === 'batch' && outcomes.includes('new')) this.#lastBatchAt = Date.now()
    const isValid = this.#countRefusals(outcomes) === 0
    if (sawGap && this.#members().includes(from)) this.#syncSoon([from])
    stored
      .then((entries) => {
        if (entries.length === 0 || this.#isStopped) return
        if (kind === 'batch') this.broadcaster.relay(entries)
        else this.broadcaster.relayIfPassedOver(entries, from)
        if (!isValid) this.#syncSoon(this.#members())
      })
      .catch((error) => this.#warn(error))
    return isValid && outcomes.includes('new')
  }

  /** The connected Rookery nodes in this channel. */
  #members(): string[] {
    return this.#parts.mesh.gossip.subscribers(topicOf('batch', this.log.name))
  }

  #sync(peer: string, returning = false): void {
    if (this.#isStopped) return
    this.#parts.syncQueue.add({
      channel: this.log.name,
      peer,
      returning,
      // A peer that hangs up or talks nonsense is ordinary. The next sync is the remedy.
      run: (returning, progress) => this.#pull(peer, returning, progress).catch(() => {}),
    })
  }

  async #pull(peer: string, returning: boolean, progress: () => void): Promise<void> {
    const { mesh, syncMeter } = this.#parts
    const { greeted, pulled } = this.#digests.get(peer) ?? {}
    // Two nodes that meet both pull at once, and neither need then return the other's visit.
    if (returning && pulled !== undefined && pulled === greeted) return

    const countAtStart = this.log.count
    const digest = await mesh.streams.open(peer, SYNC_PROTOCOL, (frames) => {
      const fruitless = setTimeout(() => frames.abort(new Error('the sync is going nowhere')), FRUITLESS_MS)
      const take = async (entries: unknown[]): Promise<void> => {
        if (this.#isStopped) throw new Error('the channel was left')
        const outcomes = await this.learn(entries.map(checkEntry), peer)
        this.#countRefusals(outcomes)
        if (outcomes.filter((outcome) => outcome === 'duplicate').length >= OVERTAKEN_ENTRIES) {
          if (this.log.count > countAtStart) this.#syncSoon([peer])
          throw new Error('another source is ahead of this one')
        }
        if (!outcomes.includes('new')) return
        fruitless.refresh()
        progress()
      }
      return syncMeter
        .measure(frames, (counted) => pull(counted, this.log, returning, take))
        .finally(() => clearTimeout(fruitless))
    })
    if (digest === null) return
    this.lastSync = Date.now()
    this.#digests.set(peer, { ...this.#digests.get(peer), pulled: digest })
  }

  #syncSoon(peers: string[]): void {
    if (this.#isStopped) return
    for (const peer of peers) this.#gathered.add(peer)
    this.#gatherTimer ??= setTimeout(() => {
      this.#gatherTimer = undefined
      for (const peer of this.#gathered) this.#sync(peer)
      this.#gathered.clear()
    }, GATHER_MS)
  }

  #syncWithAnyone(): void {
    const members = this.#members()
    if (members.length > 0) this.#postponed.add(members[randomInt(members.length)] as string)
    for (const peer of this.#postponed) this.#sync(peer)
    this.#postponed.clear()
  }

  #isInBurst(): boolean {
    return Date.now() - this.#lastBatchAt < LULL_MS && Date.now() - (this.lastSync ?? 0) < POSTPONED_MS
  }

  #syncAfterLull(): void {
    this.#lullTimer = this.#lullTimer?.refresh() ?? setTimeout(() => this.#syncWithAnyone(), LULL_MS)
  }

  #syncWhenIdle(): void {
    this.#idleTimer = setTimeout(
      () => {
        for (const peer of this.#digests.keys())
          if (!this.#parts.mesh.isConnected(peer)) this.#digests.delete(peer)
        if (!this.#isInBurst()) this.#syncWithAnyone()
        this.#syncWhenIdle()
      },
      jittered(IDLE_SYNC_MS, Math.random()),
    )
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
