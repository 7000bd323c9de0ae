import { env, sleep } from '../env.js'

/** The pauses between tries. Each is twice the last, up to the longest. */
export class Backoff {
  /** How many pauses it has given since it was made or reset. */
  attempts = 0
  readonly #firstMs: number
  readonly #longestMs: number

  constructor(firstMs: number, longestMs: number) {
    this.#firstMs = firstMs
    this.#longestMs = longestMs
  }

  nextMs(): number {
    return jittered(Math.min(this.#firstMs * 2 ** this.attempts++, this.#longestMs))
  }

  reset(): void {
    this.attempts = 0
  }
}

/** `ms`, give or take half, so that nodes which started together do not act together. */
export function jittered(ms: number): number {
  return ms * (0.5 + env.random())
}

export interface Retrying {
  backoff: Backoff
  signal?: AbortSignal
  /** Hears of each failure. If it throws, there is no further try. */
  onFailure(error: unknown): void
}

/** Runs `work` until it succeeds. Rejects with the signal's reason once that aborts. */
export async function retry<Result>(
  work: () => Promise<Result>,
  { backoff, signal, onFailure }: Retrying,
): Promise<Result> {
  for (;;) {
    signal?.throwIfAborted()
    try {
      return await work()
    } catch (error) {
      signal?.throwIfAborted()
      onFailure(error)
    }
    await sleep(backoff.nextMs(), signal)
  }
}
