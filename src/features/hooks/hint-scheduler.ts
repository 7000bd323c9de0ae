import { setMaxListeners } from 'node:events'
import { RateLimiter } from '../../core/async/rate-limiter.js'
import { env, sleep } from '../../core/env.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Failure, Hint } from './call.js'

const RETRY_MS = 5000
const RATE = { most: LIMITS.hookCallsPerHour, perMs: 3_600_000 }

export interface HintSchedulerOptions {
  windowMs: number
  deliver(hint: Hint, signal: AbortSignal): Promise<Failure | undefined>
  /** Hears how each hint ended, after any retry. */
  onOutcome(failure: Failure | undefined): void
}

/** Paces one hook's hints. A topic's first hint is sent at once. After that, only its newest is sent in each window. */
export class HintScheduler {
  /** The newest hint of each topic that has yet to be delivered. */
  readonly pending = new Map<string, Hint>()
  readonly #options: HintSchedulerOptions
  readonly #busyTopics = new Set<string>()
  readonly #limiter = new RateLimiter(RATE.perMs)
  readonly #stopping = new AbortController()

  constructor(options: HintSchedulerOptions) {
    this.#options = options
    setMaxListeners(0, this.#stopping.signal)
  }

  offer(topic: string, hint: Hint): void {
    this.pending.set(topic, hint)
    // It can only fail by being stopped.
    if (!this.#busyTopics.has(topic)) this.#serve(topic).catch(() => {})
  }

  stop(): void {
    this.#stopping.abort()
  }

  async #serve(topic: string): Promise<void> {
    const { signal } = this.#stopping
    this.#busyTopics.add(topic)
    while (this.pending.has(topic)) {
      const first = await this.#attempt(topic)
      const isRetried = first.failure?.isWorthRetrying
      if (isRetried) await sleep(RETRY_MS, signal)
      const { hint, failure } = isRetried ? await this.#attempt(topic) : first
      if (this.pending.get(topic) === hint) this.pending.delete(topic)
      this.#options.onOutcome(failure)
      await sleep(this.#options.windowMs, signal)
    }
    this.#busyTopics.delete(topic)
  }

  async #attempt(topic: string): Promise<{ hint: Hint; failure: Failure | undefined }> {
    const { signal } = this.#stopping
    const take = (): number => this.#limiter.take(RATE, env.now())
    for (let waitMs = take(); waitMs > 0; waitMs = take()) await sleep(waitMs, signal)
    const hint = this.pending.get(topic) as Hint
    const failure = await this.#options.deliver(hint, signal)
    signal.throwIfAborted()
    return { hint, failure }
  }
}
