// The pause that a server has asked for with `Retry-After`. It applies to all of a bridge's channels.

import { env, sleep } from '../../core/env.js'
import { LIMITS } from '../../protocol/limits.js'

export class RetryAfter {
  #until = 0

  /**
   * Takes a response's `Retry-After`, which is seconds or a date, and gives the pause in ms. A date
   * is compared with the response's own `Date`, since the server's clock may differ from this one.
   */
  note(retryAfter?: string | null, date?: string | null): number {
    const asked = /^\d+$/.test(retryAfter ?? '')
      ? Number(retryAfter) * 1000
      : timeOf(retryAfter) - (timeOf(date) || env.now())
    const pauseMs = asked > 0 ? Math.min(asked, LIMITS.retryAfterMs) : 0
    this.#until = Math.max(this.#until, env.monotonic() + pauseMs)
    return pauseMs
  }

  async wait(signal: AbortSignal): Promise<void> {
    while (env.monotonic() < this.#until) await sleep(this.#until - env.monotonic(), signal)
  }
}

/** The end of a sentence about a refusal. */
export function pauseNote(pauseMs: number): string {
  return pauseMs > 0 ? `, and asked for a pause of ${Math.ceil(pauseMs / 1000)} s` : ''
}

/** HTTP's dates are in GMT, though its oldest form does not say so. */
function timeOf(date?: string | null): number {
  // `Date.parse` would also find a date in a text such as "-5".
  return date?.includes(':') ? Date.parse(date.endsWith('GMT') ? date : `${date} GMT`) : Number.NaN
}
