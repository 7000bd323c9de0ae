import { env } from '../env.js'

export interface Wait {
  /** Without it, the wait has no end of its own. */
  ms?: number
  /** Ends the wait, which then rejects with the signal's reason. */
  signal?: AbortSignal
  /** Only a change that names this key wakes the wait. */
  key?: string
}

/** Lets callers wait for a condition. Whoever changes the state behind it calls `notify`. */
export class Waiter {
  /** How many changes there have been. */
  count = 0
  readonly #sleepers = new Map<string | undefined, Set<() => void>>()

  /** Wakes those who wait for any change, and those who wait for this key. */
  notify(key?: string): void {
    this.count++
    if (key !== undefined) for (const wake of this.#sleepers.get(key) ?? []) wake()
    for (const wake of this.#sleepers.get(undefined) ?? []) wake()
  }

  /** Wakes everyone, whatever key they wait for. */
  notifyAll(): void {
    for (const key of this.#sleepers.keys()) this.notify(key)
  }

  /** Looks again after each change, until what it sees will do or the time is up. Resolves to the last look. */
  async until<Sight>(
    look: () => Sight | Promise<Sight>,
    willDo: (sight: Sight) => boolean,
    { ms = Infinity, signal, key }: Wait = {},
  ): Promise<Sight> {
    let [hasChanged, isLate] = [false, ms <= 0]
    let resume = (): void => {}
    const wake = (): void => {
      hasChanged = true
      resume()
    }
    const expire = (): void => {
      isLate = true
      wake()
    }
    const timer = ms === Infinity || isLate ? undefined : env.setTimeout(expire, ms)
    const sleepers = this.#sleepers.get(key) ?? new Set()
    this.#sleepers.set(key, sleepers.add(wake))
    signal?.addEventListener('abort', wake)
    try {
      for (;;) {
        signal?.throwIfAborted()
        hasChanged = false
        const isLastLook = isLate
        const sight = await look()
        if (willDo(sight) || isLastLook) return sight
        if (hasChanged) continue
        await new Promise<void>((resolve) => {
          resume = resolve
        })
      }
    } finally {
      env.clearTimer(timer)
      signal?.removeEventListener('abort', wake)
      sleepers.delete(wake)
      if (sleepers.size === 0) this.#sleepers.delete(key)
    }
  }
}
