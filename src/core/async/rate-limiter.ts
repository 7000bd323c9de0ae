const MINUTE_MS = 60_000
/** A window is counted in this many slots, or in minutes if it is longer than that many of them. */
const SLOTS = 60

export interface Rate {
  most: number
  perMs: number
}

/** How much was spent in each slot, by the time at which that slot ends. */
export type Spending = Record<number, number>

/**
 * What sliding windows still allow. Something spent comes back up to one slot late, and never early.
 * Each `key`, such as a sender, has windows of its own.
 */
export class RateLimiter {
  readonly #longestMs: number
  readonly #slotMs: number
  /** The key that has spent last comes last. */
  readonly #spending = new Map<string, Spending>()

  /** `longestMs` is the longest window that will be asked about. `spending` is what an earlier run saved. */
  constructor(longestMs: number, spending: Spending = {}) {
    this.#longestMs = longestMs
    this.#slotMs = Math.min(longestMs / SLOTS, MINUTE_MS)
    this.#spending.set('', spending)
  }

  /** What has been spent with no key. */
  get spending(): Spending {
    return this.#spending.get('') ?? {}
  }

  left({ most, perMs }: Rate, now: number, key = ''): number {
    return Math.max(0, most - this.#since(now - perMs, key).reduce((sum, [, count]) => sum + count, 0))
  }

  /** When one more will be allowed, which may be `now`. */
  nextAt({ most, perMs }: Rate, now: number, key = ''): number {
    let spent = 0
    for (const [end, count] of this.#since(now - perMs, key).reverse()) {
      spent += count
      if (spent >= most) return end + perMs
    }
    return now
  }

  /** Spends one if the rate allows it, and gives 0. Otherwise it gives the milliseconds until it will. */
  take(rate: Rate, now: number, key = ''): number {
    const waitMs = this.nextAt(rate, now, key) - now
    if (waitMs === 0) this.spend(now, 1, key)
    return waitMs
  }

  /** A `count` of -1 takes back what was spent at that time. */
  spend(at: number, count: 1 | -1 = 1, key = ''): void {
    const start = at - this.#longestMs
    const end = (Math.floor(at / this.#slotMs) + 1) * this.#slotMs
    const spending: Spending = Object.fromEntries(this.#since(start, key))
    spending[end] = Math.max(0, (spending[end] ?? 0) + count)
    this.#spending.delete(key)
    this.#spending.set(key, spending)
    for (const idle of this.#spending.keys()) {
      if (this.#since(start, idle).length > 0) break
      this.#spending.delete(idle)
    }
  }

  /** Oldest first. */
  #since(start: number, key: string): [end: number, count: number][] {
    return Object.entries(this.#spending.get(key) ?? {})
      .map(([end, count]): [number, number] => [Number(end), count])
      .filter(([end]) => end > start)
      .sort(([a], [b]) => a - b)
  }
}
