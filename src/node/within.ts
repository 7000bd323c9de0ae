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
