const MINUTE_MS = 60_000

export interface Rate {
  most: number
  perMs: number
}

/** How much was spent in each minute, by the time at which that minute ends. */
export type Spending = Record<number, number>

/** What sliding windows still allow. Something spent comes back up to a minute late, and never early. */
export class Allowance {
  readonly spending: Spending
  readonly #longestMs: number

  /** `longestMs` is the longest window that will be asked about. */
  constructor(longestMs: number, spending: Spending = {}) {
    this.#longestMs = longestMs
    this.spending = spending
  }

  left({ most, perMs }: Rate, now: number): number {
    return Math.max(0, most - this.#since(now - perMs).reduce((sum, [, count]) => sum + count, 0))
  }

  /** When one more will be allowed, which may be `now`. */
  nextAt({ most, perMs }: Rate, now: number): number {
    let spent = 0
    for (const [end, count] of this.#since(now - perMs).reverse()) {
      spent += count
      if (spent >= most) return end + perMs
    }
    return now
  }

  /** A `count` of -1 takes back what was spent at that time. */
  spend(at: number, count: 1 | -1 = 1): void {
    const end = (Math.floor(at / MINUTE_MS) + 1) * MINUTE_MS
    this.spending[end] = Math.max(0, (this.spending[end] ?? 0) + count)
    for (const old of Object.keys(this.spending).map(Number)) {
      if (old <= at - this.#longestMs) delete this.spending[old]
    }
  }

  /** Oldest first. */
  #since(start: number): [end: number, count: number][] {
    return Object.entries(this.spending)
      .map(([end, count]): [number, number] => [Number(end), count])
      .filter(([end]) => end > start)
      .sort(([a], [b]) => a - b)
  }
}
