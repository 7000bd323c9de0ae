// Ways to bound a wait.
import { once } from 'node:events'
import { env, type Timer } from '../env.js'

/** Runs `work` with a signal that aborts after `ms`, or when `outer` does. */
export async function within<Result>(
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const inner = new AbortController()
  const end = (): void => inner.abort(outer.reason)
  const timer = env.setTimeout(() => inner.abort(new Error(`no answer in ${ms / 1000} s`)), ms)
  if (outer.aborted) end()
  outer.addEventListener('abort', end)
  try {
    return await work(inner.signal)
  } finally {
    env.clearTimer(timer)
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
  let timer: Timer | undefined
  const late = new Promise<undefined>((resolve) => {
    timer = env.setTimeout(() => resolve(undefined), ms).unref()
  })
  return Promise.race([work, late]).finally(() => env.clearTimer(timer))
}
