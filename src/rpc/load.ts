import { Waiter } from '../core/async/waiter.js'
import { LIMITS } from '../protocol/limits.js'

/** Counts calls that are under way, and the bytes of their requests. */
export class Load {
  readonly #changes = new Waiter()
  #calls = 0
  #bytes = 0

  get isFull(): boolean {
    return this.#calls >= LIMITS.rpcCalls || this.#bytes >= LIMITS.rpcBytes
  }

  async count<Result>(bytes: number, work: () => Promise<Result>): Promise<Result> {
    this.#calls++
    this.#bytes += bytes
    try {
      return await work()
    } finally {
      this.#calls--
      this.#bytes -= bytes
      this.#changes.notify()
    }
  }

  untilRoom(): Promise<unknown> {
    return this.#changes.until(() => !this.isFull, Boolean)
  }

  untilIdle(): Promise<unknown> {
    return this.#changes.until(() => this.#calls === 0, Boolean)
  }
}
