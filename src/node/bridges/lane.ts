// One channel of one bridge. It keeps two cursors, and marks what came in so that it is not sent back.
import { setTimeout as delay } from 'node:timers/promises'
import { LIMITS } from '../../protocol/limits.js'
import { entryIdentity, type VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { backoff, jittered } from '../../protocol/timing.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { Change, Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { Channels } from '../channels/channels.js'
import { readOnceThere } from '../channels/reading.js'
import { troubleOf } from '../outbound.js'
import type { BridgedChannel, Skip } from './reports.js'

const STEP_ENTRIES = 32
const FIRST_PAUSE_MS = 500
const LONGEST_PAUSE_MS = 60_000

/** The other side of a bridge. Whatever it throws may pass, and is tried again. */
export interface Shore {
  /** Brings the channel's entries to `lane.receive`, until `signal` aborts. */
  pull(lane: Lane, signal: AbortSignal): Promise<void>
  /** Resolves to the reason if the entry is refused for good. */
  push(entry: Entry, signal: AbortSignal): Promise<string | undefined>
  close?(): void
}

/** How far the other side has been read: a hub's number with the signature there, or a Nostr time. */
export interface Cursor {
  position: number
  signature?: string
}

export interface Progress extends Pick<BridgedChannel, 'name' | 'received' | 'sent' | 'skipped'> {
  pulled: Cursor
  /** A storedSeq of this node's. */
  pushed: number
}

export type Unfit = Pick<Skip, 'id' | 'message'>

export interface LaneParts {
  bridgeId: string
  shore: Shore
  store: Store
  channels: Channels
  /** False if it is on record already, as after a relay's past is read again. */
  noteSkip(skip: Skip): boolean
  /** Writes the bridge's progress, with `also`. */
  save(also: Change[]): Promise<void>
}

export class Lane {
  readonly progress: Progress
  readonly log: ChannelLog
  readonly #parts: LaneParts
  readonly #marks: Records<true>
  readonly #troubles = new Map<Skip['direction'], { message: string; attempts: number }>()
  #pushing: AbortController | undefined

  constructor(progress: Progress, parts: LaneParts) {
    this.progress = progress
    this.log = parts.channels.log(progress.name)
    this.#parts = parts
    this.#marks = parts.store.records('bridged')
  }

  get report(): BridgedChannel {
    const { name, received, sent, skipped, pushed } = this.progress
    const [trouble] = this.#troubles.values()
    return {
      name,
      received,
      sent,
      skipped,
      waiting: Math.min(this.log.count, this.log.tip - pushed),
      ...(trouble && { trouble: trouble.message }),
    }
  }

  /** Resolves once both directions have stopped. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.#pushing?.abort())
    await Promise.all([
      this.#persist('in', signal, () => this.#parts.shore.pull(this, signal)),
      this.#persist('out', signal, async () => {
        const pushing = new AbortController()
        this.#pushing = pushing
        await this.#push(pushing.signal).catch((error) => {
          if (!pushing.signal.aborted) throw error
        })
      }),
    ])
  }

  /** The cursor is saved only after the entries are, so a crash repeats some and loses none. */
  async receive(arrivals: (VerifiedEntry | Unfit)[], cursor: Cursor = this.progress.pulled): Promise<void> {
    const { store, channels, save } = this.#parts
    this.#demandJoined()
    this.#troubles.delete('in')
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
    await store.commit([...fresh.keys()].map((identity) => this.#marks.putting(this.#markOf(identity), true)))
    await Promise.all([...fresh.values()].map((entry) => channels.carry(entry)))
    this.progress.received += fresh.size
    this.progress.pulled = cursor
    await save([])
  }

  /** For when the other side has lost its record. */
  startOver(): void {
    Object.assign(this.progress, { pulled: { position: 0 }, pushed: 0 })
    this.#pushing?.abort()
  }

  async #push(signal: AbortSignal): Promise<never> {
    const { shore, save } = this.#parts
    for (;;) {
      const entries = await readOnceThere(this.log, this.progress.pushed, STEP_ENTRIES, signal)
      const passed: Change[] = []
      try {
        for (const entry of entries) {
          this.#demandJoined()
          const mark = this.#markOf(entryIdentity(entry.envelope))
          const isTheirs = this.#marks.get(mark)
          const message = isTheirs ? undefined : await shore.push(entry, signal)
          signal.throwIfAborted()
          if (isTheirs) passed.push(this.#marks.deleting(mark))
          else if (message) this.#skip('out', { id: entry.envelope.id, message })
          else this.progress.sent++
          this.progress.pushed = entry.storedSeq
          this.#troubles.delete('out')
        }
      } finally {
        await save(passed)
      }
    }
  }

  async #persist(
    direction: Skip['direction'],
    signal: AbortSignal,
    work: () => Promise<void>,
  ): Promise<void> {
    while (!signal.aborted) {
      await work().catch(async (error) => {
        const attempts = this.#troubles.get(direction)?.attempts ?? 0
        this.#troubles.set(direction, {
          message: troubleOf(error).slice(0, LIMITS.idLength),
          attempts: attempts + 1,
        })
        const pauseMs = jittered(backoff(attempts, FIRST_PAUSE_MS, LONGEST_PAUSE_MS), Math.random())
        await delay(pauseMs, undefined, { signal }).catch(() => {})
      })
    }
  }

  #skip(direction: Skip['direction'], { id, message }: Unfit): void {
    const isNew = this.#parts.noteSkip({
      channel: this.log.name,
      direction,
      id: id.slice(0, LIMITS.idLength),
      message: message.slice(0, LIMITS.idLength),
      at: Date.now(),
    })
    if (isNew) this.progress.skipped++
  }

  #demandJoined(): void {
    if (!this.#parts.channels.isJoined(this.log.name)) throw new Error('this node has left the channel')
  }

  #markOf(identity: string): string {
    return `${this.#parts.bridgeId} ${identity}`
  }
}
