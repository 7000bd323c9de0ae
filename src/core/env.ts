// The clock, timers and randomness. The store, the core and the features get them only from here, so the
// simulator can run whole nodes on a virtual clock and replay a run from its seed. The linter enforces that.
import { randomBytes, randomUUID } from 'node:crypto'
import { availableParallelism } from 'node:os'

export interface Timer {
  /** Starts the wait again from now, even if the timer has fired. */
  refresh(): Timer
  /** Lets the process exit while the timer is pending. */
  unref(): Timer
}

export interface Env {
  /** The time of day, in epoch milliseconds. It jumps when the clock is set. */
  now(): number
  /** Milliseconds since an arbitrary moment. Use it to measure a duration, since it never jumps. */
  monotonic(): number
  /** If `ms` is negative, as for a deadline that has passed, it calls back at once. */
  setTimeout(callback: () => void, ms: number): Timer
  setInterval(callback: () => void, ms: number): Timer
  clearTimer(timer: Timer | undefined): void
  /** Calls back once pending I/O has had its turn. */
  setImmediate(callback: () => void): void
  /** From 0 up to 1, for jitter and choices. Never use it for a secret. */
  random(): number
  /** For keys and nonces. */
  randomBytes(length: number): Buffer
  randomUUID(): string
  /** How many threads can run beside the main one. */
  spareCores(): number
}

const SYSTEM: Env = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  // Node 22 and later print a warning for a negative time.
  setTimeout: (callback, ms) => setTimeout(callback, Math.max(0, ms)),
  setInterval: (callback, ms) => setInterval(callback, ms),
  clearTimer: (timer) => clearTimeout(timer as NodeJS.Timeout | undefined),
  setImmediate: (callback) => void setImmediate(callback),
  random: () => Math.random(),
  randomBytes: (length) => randomBytes(length),
  randomUUID: () => randomUUID(),
  spareCores: () => availableParallelism() - 1,
}

export const env: Readonly<Env> = { ...SYSTEM }

/**
 * Only for the simulator, whose keys follow from its seed. The package does not export this, and nothing
 * in it calls this. Returns a function that puts the system's clock and generator back.
 */
export function simulateEnv(simulated: Env): () => void {
  Object.assign(env, simulated)
  return (): void => void Object.assign(env, SYSTEM)
}

/** Rejects with the signal's reason if that aborts first. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    const abort = (): void => {
      env.clearTimer(timer)
      reject(signal?.reason)
    }
    const timer = env.setTimeout(() => {
      signal?.removeEventListener('abort', abort)
      resolve()
    }, ms)
    signal?.addEventListener('abort', abort, { once: true })
  })
}

/** Resolves once pending I/O has had its turn. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => env.setImmediate(resolve))
}

/** A whole number from 0 up to, and without, `bound`. Never use it for a secret. */
export function randomBelow(bound: number): number {
  return Math.floor(env.random() * bound)
}
