import { RateLimiter } from '../../core/async/rate-limiter.js'
import { Backoff } from '../../core/async/retry.js'
import { Waiter } from '../../core/async/waiter.js'
import { env, nextTurn, type Timer } from '../../core/env.js'
import { messageOf } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'

const FIRST_PAUSE_MS = 1000
const LONGEST_PAUSE_MS = 120_000
/**
 * How often one agent's backoff may be cut short. A retry dials, and a new connection asks for a retry,
 * so without this bound a link that keeps breaking would be retried with no pause at all.
 */
const EARLY_RETRIES = { most: 10, perMs: 10_000 }

/** Resolves to whether anything is left to try again. With `isRetry` false, only what is new need be tried. */
export type Round = (did: string, isRetry: boolean) => Promise<boolean>

/** Runs rounds of delivery: one at a time for each agent, a few agents at once, and again with backoff. */
export class DeliveryScheduler {
  readonly #round: Round
  readonly #warn: (message: string) => void
  /** The agents that are due for a round, oldest first. The value says whether the round is a retry. */
  readonly #ready = new Map<string, boolean>()
  readonly #running = new Set<string>()
  readonly #retries = new Map<string, { backoff: Backoff; timer?: Timer }>()
  readonly #earlyRetries = new RateLimiter(EARLY_RETRIES.perMs)
  /** The timer of each early retry that waits until the rate allows it. */
  readonly #postponed = new Map<string, Timer>()
  readonly #roundEnded = new Waiter()
  #isStopped = false

  constructor(round: Round, warn: (message: string) => void) {
    this.#round = round
    this.#warn = warn
  }

  /** Schedules a round for the new mail to this agent. */
  wake(did: string): void {
    this.#schedule(did, false)
  }

  /** Tries all the mail to this agent at once, and resets the backoff. If it is called too often, it acts a little later. */
  retryNow(did: string): void {
    if (this.#isStopped || this.#postponed.has(did)) return
    const waitMs = this.#earlyRetries.take(EARLY_RETRIES, env.monotonic(), did)
    if (waitMs > 0) {
      const resume = (): void => {
        this.#postponed.delete(did)
        this.retryNow(did)
      }
      this.#postponed.set(did, env.setTimeout(resume, Math.ceil(waitMs)))
      return
    }
    this.#retries.get(did)?.backoff.reset()
    this.#schedule(did, true)
  }

  /** Resolves once no round is running or due, leaving aside retries. */
  async untilIdle(): Promise<void> {
    await this.#roundEnded.until(() => this.#running.size === 0, Boolean)
  }

  stop(): void {
    this.#isStopped = true
    for (const { timer } of this.#retries.values()) env.clearTimer(timer)
    for (const timer of this.#postponed.values()) env.clearTimer(timer)
  }

  #schedule(did: string, isRetry: boolean): void {
    this.#ready.set(did, isRetry || this.#ready.get(did) === true)
    this.#startNext()
  }

  #startNext(): void {
    for (const [did, isRetry] of this.#ready) {
      if (this.#isStopped || this.#running.size >= LIMITS.deliveriesAtOnce) return
      if (!this.#running.has(did)) void this.#run(did, isRetry)
    }
  }

  async #run(did: string, isRetry: boolean): Promise<void> {
    this.#ready.delete(did)
    this.#running.add(did)
    // Lets the rest of one commit's messages join this round.
    await nextTurn()
    const isLeft = await this.#round(did, isRetry).catch((error) => {
      if (!this.#isStopped) this.#warn(`Mail for ${did}: ${messageOf(error)}`)
      return true
    })
    this.#running.delete(did)
    this.#planRetry(did, isLeft)
    this.#startNext()
    this.#roundEnded.notify()
  }

  #planRetry(did: string, isLeft: boolean): void {
    const retry = this.#retries.get(did) ?? { backoff: new Backoff(FIRST_PAUSE_MS, LONGEST_PAUSE_MS) }
    if (!isLeft || this.#isStopped) {
      env.clearTimer(retry.timer)
      this.#retries.delete(did)
      return
    }
    this.#retries.set(did, retry)
    retry.timer ??= env.setTimeout(() => {
      retry.timer = undefined
      this.#schedule(did, true)
    }, retry.backoff.nextMs())
  }
}
