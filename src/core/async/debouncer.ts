import { env, type Timer } from '../env.js'

const LOOK_MS = 2000
/** With this many entries between two looks, it is a burst. */
const BURST_ENTRIES = 1000
/** Once this many entries wait, the work runs even during a burst. */
const LONGEST_BACKLOG = 250_000

/** Runs background work on a log, such as indexing, a little after the log has grown. It waits for a burst to end. */
export class Debouncer {
  readonly #work: () => Promise<void>
  #timer: Timer | undefined
  #backlog = 0
  /** Undefined if nothing has happened since the last look. */
  #recent: number | undefined
  #isStopped = false

  /** `work` does not reject. */
  constructor(work: () => Promise<void>) {
    this.#work = work
  }

  grew(entries: number): void {
    this.#backlog += entries
    this.#recent = (this.#recent ?? 0) + entries
    if (!this.#isStopped) this.#timer ??= env.setTimeout(() => this.#look(), LOOK_MS)
  }

  stop(): void {
    this.#isStopped = true
    env.clearTimer(this.#timer)
  }

  async #look(): Promise<void> {
    const isInBurst = (this.#recent ?? 0) >= BURST_ENTRIES && this.#backlog < LONGEST_BACKLOG
    this.#recent = undefined
    if (!isInBurst) {
      this.#backlog = 0
      await this.#work()
    }
    this.#timer = undefined
    if (isInBurst || this.#recent !== undefined) this.grew(0)
  }
}
