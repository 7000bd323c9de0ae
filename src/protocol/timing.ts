/** `ms`, give or take half, so that nodes which started together do not act together. */
export function jittered(ms: number, random: number): number {
  return ms * (0.5 + random)
}

/** The wait before the next try: `firstMs`, doubling with each of `attempts`, up to `longestMs`. */
export function backoff(attempts: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** attempts, longestMs)
}
