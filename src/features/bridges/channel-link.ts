// One channel of one bridge. It has a cursor for each direction, and never sends back an entry that it received.

import { Backoff, retry } from '../../core/async/retry.js'
import type { Channels } from '../../core/channels/channels.js'
import { readOnceThere } from '../../core/channels/reading.js'
import { env, randomBelow } from '../../core/env.js'
import { troubleOf } from '../../core/http/outbound.js'
import { LIMITS } from '../../protocol/limits.js'
import { entryIdentity, type VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { Change, Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { BridgedChannel, Skip } from './reports.js'

const STEP_ENTRIES = 32
const FIRST_PAUSE_MS = 500
const LONGEST_PAUSE_MS = 60_000
/** Each later entry that is tried lies about this many times as far ahead as the one before. */
const LOOK_AHEAD_FACTOR = 4

export interface PushRefusal {
  message: string
  /** True if it is plainly about this entry. Otherwise it may be about the bridge, and so about all entries. */
  isFinal: boolean
}

/** The other side of a bridge. Any error that it throws is taken as temporary, and the call is tried again. */
export interface Adapter {
  /** Brings the channel's entries to `link.receive`, until `signal` aborts. */
  pull(link: ChannelLink, signal: AbortSignal): Promise<void>
  /** Resolves to undefined once the other side has the entry. */
  push(entry: Entry, signal: AbortSignal): Promise<PushRefusal | undefined>
  close?(): void
}

/** How far the other side has been read: a hub's number with the signature there, or a Nostr time. */
export interface Cursor {
  position: number
  signature?: string
}

export interface Progress extends Pick<BridgedChannel, 'name' | 'received' | 'sent' | 'skipped'> {
  pulled: Cursor
  /** The storedSeq up to which this node's log has been sent. */
  pushed: number
}

type Direction = Skip['direction']
export type InvalidEntry = Pick<Skip, 'id' | 'message'>

export interface LinkParts {
  bridgeId: string
  adapter: Adapter
  store: Store
  channels: Channels
  /** Returns false if the skip is already listed, as happens when a relay's history is read again. */
  noteSkip(skip: Skip): boolean
  /** Writes the bridge's progress, with `also`. */
  save(also: Change[]): Promise<void>
}

export class ChannelLink {
  readonly progress: Progress
  readonly log: ChannelLog
  readonly #parts: LinkParts
  readonly #remoteHas: Records<true>
  readonly #backoffs = {
    in: new Backoff(FIRST_PAUSE_MS, LONGEST_PAUSE_MS),
    out: new Backoff(FIRST_PAUSE_MS, LONGEST_PAUSE_MS),
  }
  /** The last error of each direction that is failing. */
  readonly #troubles = new Map<Direction, string>()
  #pushing: AbortController | undefined
  /** The storedSeq of an entry that has just been accepted ahead of its turn, or 0. */
  #sentAhead = 0

  constructor(progress: Progress, parts: LinkParts) {
    this.progress = progress
    this.log = parts.channels.log(progress.name)
    this.#parts = parts
    this.#remoteHas = parts.store.records('bridged')
  }

  get report(): BridgedChannel {
    const { name, received, sent, skipped, pushed } = this.progress
    const [trouble] = this.#troubles.values()
    const waiting = Math.min(this.log.count, this.log.tip - pushed)
    return { name, received, sent, skipped, waiting, ...(trouble !== undefined && { trouble }) }
  }

  /** Resolves once both directions have stopped. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.#pushing?.abort())
    await Promise.all([
      this.#keepRunning('in', signal, () => this.#parts.adapter.pull(this, signal)),
      this.#keepRunning('out', signal, async () => {
        const pushing = new AbortController()
        this.#pushing = pushing
        await this.#push(pushing.signal).catch((error) => {
          if (!pushing.signal.aborted) throw error
        })
      }),
    ])
  }

  /** The cursor is saved only after the entries are, so a crash repeats some and loses none. */
  async receive(
    arrivals: (VerifiedEntry | InvalidEntry)[],
    cursor: Cursor = this.progress.pulled,
  ): Promise<void> {
    const { store, channels, save } = this.#parts
    this.#demandJoined()
    this.#recovered('in')
    if (arrivals.length === 0 && cursor === this.progress.pulled) return
    const fresh = new Map<string, VerifiedEntry>()
    for (const arrival of arrivals) {
      if (!('envelope' in arrival)) this.#skip('in', arrival)
      else if (arrival.envelope.channel !== this.log.name)
        this.#skip('in', { id: arrival.envelope.id, message: 'it is signed for another channel' })
      else if (!this.log.holds(arrival)) {
        const refusal = channels.admission.refusalOf(arrival.envelope)
        if (refusal) this.#skip('in', { id: arrival.envelope.id, message: refusal.message })
        else fresh.set(arrival.identity, arrival)
      }
    }
    await store.commit(
      [...fresh.keys()].map((identity) => this.#remoteHas.putting(this.#keyOf(identity), true)),
    )
    await Promise.all([...fresh.values()].map((entry) => channels.carry(entry)))
    this.progress.received += fresh.size
    this.progress.pulled = cursor
    await save([])
  }

  /** Resets both cursors. Call it when the other side has lost its record. */
  startOver(): void {
    Object.assign(this.progress, { pulled: { position: 0 }, pushed: 0 })
    this.#pushing?.abort()
  }

  async #push(signal: AbortSignal): Promise<never> {
    const { save } = this.#parts
    this.#sentAhead = 0
    for (;;) {
      const entries = await readOnceThere(this.log, this.progress.pushed, STEP_ENTRIES, signal)
      const passed: Change[] = []
      try {
        for (const entry of entries) {
          this.#demandJoined()
          const key = this.#keyOf(entryIdentity(entry.envelope))
          const isTheirs = this.#remoteHas.get(key)
          const message = isTheirs ? undefined : await this.#offer(entry, signal)
          signal.throwIfAborted()
          if (isTheirs) passed.push(this.#remoteHas.deleting(key))
          else if (message) this.#skip('out', { id: entry.envelope.id, message })
          else this.progress.sent++
          this.progress.pushed = entry.storedSeq
          this.#recovered('out')
        }
      } finally {
        await save(passed)
      }
    }
  }

  /**
   * Resolves to the reason if the entry is to be skipped. A relay says `blocked:` both of a key and of one
   * post. So such a refusal skips an entry only if it is repeated just after a later entry was accepted.
   */
  async #offer(entry: Entry, signal: AbortSignal): Promise<string | undefined> {
    const refusal = await this.#parts.adapter.push(entry, signal)
    if (!refusal) this.#sentAhead = 0
    if (!refusal || refusal.isFinal || entry.storedSeq < this.#sentAhead) return refusal?.message
    if (await this.#sendLater(entry.storedSeq, signal)) return this.#offer(entry, signal)
    throw new Error(refusal.message)
  }

  /** Tries a few later entries, ever further ahead and chosen anew each time, until one is accepted. */
  async #sendLater(storedSeq: number, signal: AbortSignal): Promise<boolean> {
    const { adapter, save } = this.#parts
    for (let after = storedSeq, width = 1; after < this.log.tip; width *= LOOK_AHEAD_FACTOR) {
      const later = await this.#nextUnsent(after + randomBelow(Math.min(width, this.log.tip - after)))
      if (!later) break
      after = Math.max(after + width, later.storedSeq)
      if (await adapter.push(later, signal)) continue
      this.#sentAhead = later.storedSeq
      this.progress.sent++
      await save([this.#remoteHas.putting(this.#keyOf(entryIdentity(later.envelope)), true)])
      return true
    }
    return false
  }

  async #nextUnsent(after: number): Promise<Entry | undefined> {
    for await (const entry of this.log.forwards(after, STEP_ENTRIES))
      if (!this.#remoteHas.get(this.#keyOf(entryIdentity(entry.envelope)))) return entry
    return undefined
  }

  async #keepRunning(direction: Direction, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    const backoff = this.#backoffs[direction]
    const onFailure = (error: unknown): void => {
      this.#troubles.set(direction, troubleOf(error).slice(0, LIMITS.idLength))
    }
    // `retry` rejects only when the signal aborts.
    while (!signal.aborted) await retry(work, { backoff, signal, onFailure }).catch(() => {})
  }

  #recovered(direction: Direction): void {
    this.#troubles.delete(direction)
    this.#backoffs[direction].reset()
  }

  #skip(direction: Direction, { id, message }: InvalidEntry): void {
    const isNew = this.#parts.noteSkip({
      channel: this.log.name,
      direction,
      id: id.slice(0, LIMITS.idLength),
      message: message.slice(0, LIMITS.idLength),
      at: env.now(),
    })
    if (isNew) this.progress.skipped++
  }

  #demandJoined(): void {
    if (!this.#parts.channels.isJoined(this.log.name)) throw new Error('this node has left the channel')
  }

  #keyOf(identity: string): string {
    return `${this.#parts.bridgeId} ${identity}`
  }
}
