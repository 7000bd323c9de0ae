import { type Rate, RateLimiter, type Spending } from '../../core/async/rate-limiter.js'
import { env } from '../../core/env.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Records } from '../../store/records.js'

const HOUR_MS = 3_600_000
const DAY_MS = 24 * HOUR_MS
const FACT = 'sends'

export interface SendLimits {
  perHour: number
  perDay: number
}

/** What models have sent through this node. It is kept here so that no restart or second client renews it. */
export class SendBudget {
  readonly #facts: Records<Spending>
  readonly #limiter: RateLimiter

  constructor(facts: Records<Spending>) {
    this.#facts = facts
    this.#limiter = new RateLimiter(DAY_MS, facts.get(FACT))
  }

  left(limits: SendLimits): number {
    return Math.min(...ratesOf(limits).map((rate) => this.#limiter.left(rate, env.now())))
  }

  /**
   * Resolves to the time that `refund` takes.
   * @throws {RookeryError} `budget_spent`.
   */
  async spend(limits: SendLimits): Promise<number> {
    const now = env.now()
    const nextAt = Math.max(...ratesOf(limits).map((rate) => this.#limiter.nextAt(rate, now)))
    if (nextAt > now) {
      throw new RookeryError(
        'budget_spent',
        `Nothing was sent: the budget of ${limits.perHour} sends an hour and ${limits.perDay} a day is spent until ${new Date(nextAt).toISOString()}. Stop sending, and tell your owner, who can raise it with --sends-per-hour and --sends-per-day.`,
      )
    }
    await this.#record(now, 1)
    return now
  }

  refund(spentAt: number): Promise<void> {
    return this.#record(spentAt, -1)
  }

  #record(at: number, count: 1 | -1): Promise<void> {
    this.#limiter.spend(at, count)
    return this.#facts.put(FACT, this.#limiter.spending)
  }
}

function ratesOf({ perHour, perDay }: SendLimits): Rate[] {
  return [
    { most: perHour, perMs: HOUR_MS },
    { most: perDay, perMs: DAY_MS },
  ]
}
