// Follows logs, and remembers how far each has been read. The checkpoint is written together with the results of
// a step, so a crash neither repeats nor skips an entry.
import { setMaxListeners } from 'node:events'
import type { Change, Records } from '../store/records.js'
import type { Store } from '../store/store.js'
import { Mutex } from './async/mutex.js'
import { Backoff, retry } from './async/retry.js'

const FIRST_PAUSE_MS = 1000
const LONGEST_PAUSE_MS = 10_000

/** Anything that grows and is read by cursor, such as a channel's log, the mail, or a group's transcript. */
export interface Source {
  /** The name of its checkpoint. */
  readonly name: string
  readonly tip: number
}

export interface Step {
  /** The cursor up to which the source has now been read. It is higher than the one that the step was given. */
  upTo: number
  /** Written with the checkpoint. Leave it out if nothing need be written: a restart then repeats the step. */
  changes?: Change[]
  /** Called once they are on disk. */
  onSaved?(): void
}

export interface LogConsumerOptions<From extends Source> {
  store: Store
  checkpoints: Pick<Records<number>, 'get' | 'putting'>
  /** Reads one page after a cursor. Steps never overlap. */
  step(source: From, after: number): Promise<Step>
  /** Hears of a step that failed in the background. That step is tried again after a pause, unless this throws. */
  onFailure?(error: unknown, source: From): void
}

export class LogConsumer<From extends Source> {
  readonly #options: LogConsumerOptions<From>
  readonly #cursors = new Map<string, number>()
  /** The names of the sources that are being followed in the background. */
  readonly #following = new Set<string>()
  readonly #mutex = new Mutex()
  readonly #stopping = new AbortController()

  constructor(options: LogConsumerOptions<From>) {
    this.#options = options
    setMaxListeners(0, this.#stopping.signal)
  }

  /** How far a source has been read. */
  cursorOf(name: string): number {
    return this.#cursors.get(name) ?? this.#options.checkpoints.get(name) ?? 0
  }

  /** Reads a source up to where it ends now. Between two steps, other sources get a turn. */
  async catchUp(source: From): Promise<void> {
    for (const { name, tip } = source; this.cursorOf(name) < tip; )
      await this.#mutex.run(() => this.#step(source, tip))
  }

  /** Catches up in the background. Call it whenever a source has grown. */
  wake(source: From): void {
    if (this.#following.has(source.name)) return
    this.#following.add(source.name)
    // It ends in a rejection only if the consumer has stopped, or `onFailure` has given up.
    this.#follow(source).catch(() => {})
  }

  /** Resolves once no step is under way. Later calls of `catchUp` reject with `reason`. */
  stop(reason?: Error): Promise<void> {
    this.#stopping.abort(reason)
    return this.#mutex.untilDone()
  }

  async #follow(source: From): Promise<void> {
    const { signal } = this.#stopping
    const onFailure = (error: unknown): void => this.#options.onFailure?.(error, source)
    try {
      while (this.cursorOf(source.name) < source.tip)
        await retry(() => this.catchUp(source), {
          backoff: new Backoff(FIRST_PAUSE_MS, LONGEST_PAUSE_MS),
          signal,
          onFailure,
        })
    } finally {
      this.#following.delete(source.name)
    }
  }

  async #step(source: From, tip: number): Promise<void> {
    const { store, checkpoints, step } = this.#options
    this.#stopping.signal.throwIfAborted()
    const after = this.cursorOf(source.name)
    if (after >= tip) return
    const { upTo, changes, onSaved } = await step(source, after)
    if (changes) await store.commit([...changes, checkpoints.putting(source.name, upTo)])
    this.#cursors.set(source.name, upTo)
    onSaved?.()
  }
}
