import { LIMITS } from '../../protocol/limits.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { sleep } from '../env.js'

const STEP_ENTRIES = 25

/**
 * Hands entries to stock peers one at a time. They read no batches and never sync, and a burst at
 * full speed makes them drop the link. The queue holds only storedSeqs; entries are read back.
 */
export class StockRelay {
  readonly #log: ChannelLog
  readonly #publish: (wire: string) => Promise<void>
  readonly #onError: (error: unknown) => void
  #queue: number[] = []
  #isSending = false

  constructor(log: ChannelLog, publish: (wire: string) => Promise<void>, onError: (error: unknown) => void) {
    this.#log = log
    this.#publish = publish
    this.#onError = onError
  }

  get isIdle(): boolean {
    return !this.#isSending
  }

  add(storedSeqs: number[]): void {
    if (this.#queue.length + storedSeqs.length > LIMITS.stockRelayQueue) {
      this.#onError(new Error('stock peers are too far behind, and miss some posts'))
      return
    }
    for (const storedSeq of storedSeqs) this.#queue.push(storedSeq)
    if (!this.#isSending) this.#send().catch(this.#onError)
  }

  clear(): void {
    this.#queue = []
  }

  async #send(): Promise<void> {
    this.#isSending = true
    try {
      while (this.#queue.length > 0) {
        const rows = await this.#log.rowsAt(this.#queue.splice(0, STEP_ENTRIES))
        for (const { wire } of rows) await this.#publish(wire)
        await sleep((rows.length * 1000) / LIMITS.stockRelayPerSecond)
      }
    } finally {
      this.#isSending = false
    }
  }
}
