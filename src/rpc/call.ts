// One call of a client's, with all that the server says of it before the result.

import type { JsonRpcServer, RpcId } from '../control/json-rpc.js'
import { Waiter } from '../core/async/waiter.js'
import type { TaskHandler } from '../features/tasks/options.js'
import { cancelled } from '../protocol/errors.js'
import type { Runs } from './runs.js'

const GATHER_MS = 5

export class Call {
  readonly #id: RpcId | undefined
  readonly #rpc: JsonRpcServer
  readonly #runs: Runs
  readonly #cancelling = new AbortController()
  readonly #changes = new Waiter()
  /** How many more items may be sent before the client acknowledges some. */
  #credit: number
  /** How many tasks the client has in hand. */
  #handlers = 0

  /** A call that came as a notification has no id. */
  constructor(id: RpcId | undefined, window: number, rpc: JsonRpcServer, runs: Runs) {
    this.#id = id
    this.#credit = window
    this.#rpc = rpc
    this.#runs = runs
  }

  get signal(): AbortSignal {
    return this.#cancelling.signal
  }

  cancel(): void {
    this.#cancelling.abort(cancelled())
    this.#changes.notify()
  }

  acknowledge(count: number): void {
    this.#credit += count
    this.#changes.notify()
  }

  notify(notice: unknown): void {
    if (this.#id !== undefined) void this.#rpc.notify('rpc.notice', { call: this.#id, notice })
  }

  /** It asks for the next item only when the pipe has taken the last, and the window has room. */
  async sendAll(items: AsyncIterable<unknown>): Promise<void> {
    for await (const item of items) {
      await this.#changes.until(() => this.#credit > 0 || this.signal.aborted, Boolean)
      if (this.signal.aborted) return
      this.#credit--
      await this.#rpc.notify('rpc.item', { call: this.#id, item })
    }
  }

  /**
   * A member sends its team one request at a time. Results that trickle in would make many small ones, so each waits a
   * moment for the handlers that are still running.
   */
  readonly runTask: TaskHandler = async (task, { results, signal, progress }) => {
    this.#handlers++
    try {
      return await this.#runs.run({ call: this.#id, task, results }, signal, progress)
    } finally {
      if (--this.#handlers === 0) this.#changes.notify()
      await this.#changes.until(() => this.#handlers === 0, Boolean, { ms: GATHER_MS })
    }
  }

  readonly runLocked = ({ token, signal }: { token: number; signal: AbortSignal }): Promise<unknown> =>
    this.#runs.run({ call: this.#id, token }, signal)
}
