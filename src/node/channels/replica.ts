import { randomInt } from 'node:crypto'
import { messageOf, type Refusal } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { type CheckedEntry, checkEntry } from '../../protocol/swarmrelay/entry.js'
import { type TopicKind, topicOf, unpackGossip } from '../../protocol/swarmrelay/gossip.js'
import { jittered } from '../../protocol/timing.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { NodeParts } from '../parts.js'
import { Broadcaster } from './broadcaster.js'
import { type Ingestion, ingest } from './ingest.js'
import { keepIndexed } from './search.js'
import { type Hello, pull, SYNC_PROTOCOL } from './sync.js'
import type { SyncQueue } from './sync-queue.js'

const IDLE_SYNC_MS = 10_000
/** Gossip that was lost at the end of a burst leaves no gap to see, so a lull prompts a sync. */
const LULL_MS = 1000
/** Lets messages that overtook each other arrive, and bounds how often gaps and news cause syncs. */
const GATHER_MS = 200
/** A pull that stores nothing for this long is going nowhere. */
const FRUITLESS_MS = 120_000

export interface ReplicaParts extends NodeParts {
  syncQueue: SyncQueue
  onRefusal(refusal: Refusal): void
}

/** Keeps one joined channel level with its other members: by gossip for speed, by sync for certainty. */
export class Replica {
  readonly log: ChannelLog
  readonly broadcaster: Broadcaster
  lastSync: number | null = null
  readonly #parts: ReplicaParts
  readonly #gathered = new Set<string>()
  readonly #stopIndexing: () => void
  #gatherTimer: NodeJS.Timeout | undefined
  #idleTimer: NodeJS.Timeout | undefined
  #lullTimer: NodeJS.Timeout | undefined
  #isStopped = false

  constructor(log: ChannelLog, parts: ReplicaParts) {
    this.log = log
    this.#parts = parts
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
    const { outcomes, stored } = ingest(this.log, candidates)
    const learnt = await stored
    if (learnt.length > 0 && !this.#isStopped) {
      this.broadcaster.relayRecent(learnt)
      this.#syncSoon(this.#members().filter((member) => member !== from))
    }
    return outcomes
  }

  /** A peer is pulling. If its set differs, it may hold something that we lack. */
  greeted({ digest, returning }: Hello, peer: string): void {
    if (digest === this.log.digest) this.lastSync = Date.now()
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
  #receive(kind: TopicKind, data: Uint8Array, from: string): boolean {
    this.#syncAfterLull()
    if (this.#parts.store.unflushedBytes > LIMITS.unflushedGossipBytes) return false

    const { outcomes, sawGap, stored } = ingest(this.log, unpackGossip(kind, data))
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

  #pull(peer: string, returning: boolean, progress: () => void): Promise<void> {
    return this.#parts.mesh.streams.open(peer, SYNC_PROTOCOL, async (frames) => {
      const fruitless = setTimeout(() => frames.abort(new Error('the sync is going nowhere')), FRUITLESS_MS)
      const isMember = await pull(frames, this.log, returning, async (entries) => {
        if (this.#isStopped) throw new Error('the channel was left')
        const outcomes = await this.learn(entries.map(checkEntry), peer)
        this.#countRefusals(outcomes)
        if (!outcomes.includes('new')) return
        fruitless.refresh()
        progress()
      }).finally(() => clearTimeout(fruitless))
      if (isMember) this.lastSync = Date.now()
    })
  }

  #syncSoon(peers: string[]): void {
    for (const peer of peers) this.#gathered.add(peer)
    this.#gatherTimer ??= setTimeout(() => {
      this.#gatherTimer = undefined
      for (const peer of this.#gathered) this.#sync(peer)
      this.#gathered.clear()
    }, GATHER_MS)
  }

  #syncWithAnyone(): void {
    const members = this.#members()
    if (members.length > 0) this.#sync(members[randomInt(members.length)] as string)
  }

  #syncAfterLull(): void {
    this.#lullTimer = this.#lullTimer?.refresh() ?? setTimeout(() => this.#syncWithAnyone(), LULL_MS)
  }

  #syncWhenIdle(): void {
    this.#idleTimer = setTimeout(
      () => {
        this.#syncWithAnyone()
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
