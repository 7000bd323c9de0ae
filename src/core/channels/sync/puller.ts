import type { Logger } from 'pino'
import { RookeryError } from '../../../protocol/errors.js'
import type { ChannelLog } from '../../../store/channel-log.js'
import type { Store } from '../../../store/store.js'
import { Waiter } from '../../async/waiter.js'
import { env, randomBelow, type Timer } from '../../env.js'
import type { Network } from '../../network.js'
import type { Ingestion } from '../ingest.js'
import type { Admission } from '../retention/admission.js'
import type { SyncBatcher } from './batcher.js'
import type { SyncMeter } from './meter.js'
import { causeOf, type Hello, pull, SYNC_PROTOCOL } from './protocol.js'

/** Posts wait up to this long after a join or a start for the first sync. */
const FIRST_SYNC_MS = 3000
/** Gossip that was lost at the end of a burst leaves no gap to see, so a lull prompts a sync. */
const LULL_MS = 1000
/** A sync that a gap or news prompts waits this long, so that late gossip can arrive and one sync serves several causes. */
const GATHER_MS = 200
/** A sync during a burst fetches what gossip is about to bring, so one that can wait does, for up to this long. */
const POSTPONED_MS = 30_000
/** If this many entries of one batch are held already, another source is ahead. The pull then ends, and is queued again. */
const OVERTAKEN_ENTRIES = 128
/** A pull that stores nothing for this long is aborted. */
const FRUITLESS_MS = 120_000

const OVERTAKEN = new Error('another source is ahead of this one')

export interface PullerParts {
  network: Network
  store: Store
  admission: Admission
  syncBatcher: SyncBatcher
  syncMeter: SyncMeter
  logger: Logger
  changes: Waiter
}

export interface SyncFailure {
  peer: string
  cause: string
  /** Whether the fault is in this node's store, and not in the peer or the link. */
  isLocal: boolean
}

/** What is known of one member. */
interface Member {
  /** Its digest when it last greeted us, and when we last pulled all that it had. */
  greeted?: string
  pulled?: string
  /** When that pull began, by `env.monotonic()`. */
  pulledAt?: number
  failure?: SyncFailure
}

/** What a puller needs of its channel. */
export interface Pulled {
  log: ChannelLog
  /** The connected Rookery nodes in it. */
  members(): string[]
  takePulled(entries: unknown[], from: string): Promise<Ingestion['outcomes']>
}

/** Decides when one channel syncs, and with whom. */
export class Puller {
  lastSync: number | null = null
  readonly #channel: Pulled
  readonly #parts: PullerParts
  readonly #members = new Map<string, Member>()
  readonly #gathered = new Set<string>()
  readonly #postponed = new Set<string>()
  readonly #firstSyncDeadline = env.monotonic() + FIRST_SYNC_MS
  readonly #progress = new Waiter()
  /** By `env.monotonic()`, which no change of the clock moves. */
  #lastBatchAt = -Infinity
  #lastSyncAt = -Infinity
  #gatherTimer: Timer | undefined
  #lullTimer: Timer | undefined
  #isStopped = false

  constructor(channel: Pulled, parts: PullerParts) {
    this.#channel = channel
    this.#parts = parts
  }

  /** True until the first sync has finished, or has had its time. */
  get isNew(): boolean {
    return this.lastSync === null && !this.#isStopped && env.monotonic() < this.#firstSyncDeadline
  }

  async untilFirstSync(): Promise<void> {
    const ms = this.#firstSyncDeadline - env.monotonic()
    await this.#progress.until(() => !this.isNew, Boolean, { ms })
  }

  /** `returning` marks a sync that answers one which the peer began. */
  sync(peer: string, returning = false): void {
    if (this.#isStopped) return
    const { log } = this.#channel
    this.#parts.syncBatcher.add({
      log,
      channel: log.name,
      peer,
      returning,
      wantsAll: () =>
        log.tip === 0 && this.#parts.admission.floorOf(log.name) === 0 && !this.#parts.store.quota.shortage(),
      take: async (entries) => this.#isStopped || this.#channel.takePulled(entries, peer),
      onSame: (digest, since) => this.#pulled(peer, digest, since),
      run: (returning, progress) =>
        this.#pull(peer, returning, progress).catch((error) => this.#failed(peer, error)),
    })
  }

  /** Why the last sync failed, for each member of which that is so. */
  get failures(): SyncFailure[] {
    return this.#channel.members().flatMap((peer) => this.#members.get(peer)?.failure ?? [])
  }

  /** Whether all that a peer held at some moment after `since`, by `env.monotonic()`, is stored here. */
  hasPulled(peer: string, since: number): boolean {
    return (this.#members.get(peer)?.pulledAt ?? -Infinity) >= since
  }

  syncSoon(peers: string[]): void {
    if (this.#isStopped) return
    for (const peer of peers) this.#gathered.add(peer)
    this.#gatherTimer ??= env.setTimeout(() => {
      this.#gatherTimer = undefined
      for (const peer of this.#gathered) this.sync(peer)
      this.#gathered.clear()
    }, GATHER_MS)
  }

  /** A peer is pulling. If its set differs, it may hold something that we lack. */
  greeted({ digest, returning }: Pick<Hello, 'digest' | 'returning'>, peer: string): void {
    this.#note(peer, { greeted: digest })
    if (digest === this.#channel.log.digest) this.#synced()
    else if (!returning && this.#isInBurst()) this.#postponed.add(peer)
    else if (!returning) this.sync(peer, true)
  }

  /** The regular sync, which finds whatever nothing else has prompted a pull for. */
  syncRegularly(choose: (members: string[]) => string): void {
    for (const peer of this.#members.keys())
      if (!this.#parts.network.isConnected(peer)) this.#members.delete(peer)
    if (!this.#isInBurst()) this.#syncWithAnyone(choose)
  }

  heardGossip(): void {
    this.#lullTimer = this.#lullTimer?.refresh() ?? env.setTimeout(() => this.#syncWithAnyone(), LULL_MS)
  }

  /** A batch of gossip has brought something new, so a burst is under way. */
  heardBatch(): void {
    this.#lastBatchAt = env.monotonic()
  }

  stop(): void {
    this.#isStopped = true
    this.#progress.notify()
    for (const timer of [this.#gatherTimer, this.#lullTimer]) env.clearTimer(timer)
    this.#parts.syncBatcher.drop(this.#channel.log.name)
  }

  async #pull(peer: string, returning: boolean, progress: () => void): Promise<void> {
    const { network, syncMeter, store, admission } = this.#parts
    const { log } = this.#channel
    const { greeted, pulled } = this.#members.get(peer) ?? {}
    // Two nodes that meet both pull at once, so neither needs a second pull in answer to the other's.
    if (returning && pulled !== undefined && pulled === greeted) return
    if (this.#isStopped || store.quota.shortage()) return

    const tipAtStart = log.tip
    const pulledAt = env.monotonic()
    const digest = await network.streams.open(peer, SYNC_PROTOCOL, (frames) => {
      const fruitless = env.setTimeout(
        () => frames.abort(new Error('the sync is going nowhere')),
        FRUITLESS_MS,
      )
      const take = async (entries: unknown[]): Promise<void> => {
        if (this.#isStopped) throw new Error('the channel was left')
        const outcomes = await this.#channel.takePulled(entries, peer)
        if (outcomes.filter((outcome) => outcome === 'duplicate').length >= OVERTAKEN_ENTRIES) {
          if (log.tip > tipAtStart) this.syncSoon([peer])
          throw OVERTAKEN
        }
        if (!outcomes.includes('new')) return
        fruitless.refresh()
        progress()
      }
      return syncMeter
        .measure(frames, (counted) =>
          pull(counted, log, { returning, floor: admission.floorOf(log.name) }, take),
        )
        .finally(() => env.clearTimer(fruitless))
    })
    if (digest !== null) this.#pulled(peer, digest, pulledAt)
  }

  #pulled(peer: string, digest: string, pulledAt: number): void {
    this.#synced()
    this.#note(peer, { pulled: digest, pulledAt, failure: undefined })
  }

  /** The next sync is the remedy. A failure that repeats itself is logged as a warning only once. */
  #failed(peer: string, error: unknown): void {
    if (this.#isStopped || error === OVERTAKEN) return
    const { logger, syncMeter } = this.#parts
    const failure = { peer, cause: causeOf(error), isLocal: error instanceof RookeryError }
    const level = this.#members.get(peer)?.failure ? 'debug' : 'warn'
    logger[level]({ channel: this.#channel.log.name, peerId: peer, cause: failure.cause }, 'sync failed')
    syncMeter.failures++
    this.#note(peer, { failure })
  }

  #note(peer: string, news: Member): void {
    this.#members.set(peer, { ...this.#members.get(peer), ...news })
  }

  #synced(): void {
    this.lastSync = env.now()
    this.#lastSyncAt = env.monotonic()
    this.#progress.notify()
    this.#parts.changes.notify()
  }

  #syncWithAnyone(
    choose = (members: string[]): string => members[randomBelow(members.length)] as string,
  ): void {
    const members = this.#channel.members()
    if (members.length > 0) this.#postponed.add(choose(members))
    for (const peer of this.#postponed) this.sync(peer)
    this.#postponed.clear()
  }

  #isInBurst(): boolean {
    const now = env.monotonic()
    return now - this.#lastBatchAt < LULL_MS && now - this.#lastSyncAt < POSTPONED_MS
  }
}
