// Ways to bound a wait.
import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'

/** Runs `work` with a signal that aborts after `ms`, or when `outer` does. */
export async function within<Result>(
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const inner = new AbortController()
  const end = (): void => inner.abort(outer.reason)
  const timer = setTimeout(() => inner.abort(new Error(`no answer in ${ms / 1000} s`)), ms)
  if (outer.aborted) end()
  outer.addEventListener('abort', end)
  try {
    return await work(inner.signal)
  } finally {
    clearTimeout(timer)
    outer.removeEventListener('abort', end)
  }
}

/** Waits for work that cannot be cancelled, but only while the caller does. */
export async function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  const settled = new AbortController()
  const aborted = signal.aborted ? Promise.resolve() : once(signal, 'abort', { signal: settled.signal })
  const givingUp = aborted.then(() => Promise.reject(signal.reason))
  return Promise.race([work, givingUp]).finally(() => settled.abort())
}

/** Waits for work that cannot be cancelled, and gives undefined after `ms`. The wait keeps no process alive. */
export function unlessLate<Result>(work: Promise<Result>, ms: number): Promise<Result | undefined> {
  return Promise.race([work, delay(ms, undefined, { ref: false })])
}
