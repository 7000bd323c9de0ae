import { EventEmitter, once } from 'node:events'
import { within } from './within.js'

/** Counts the moments at which anything that a node shows may have changed. */
export class Pulse {
  count = 0
  readonly #beats = new EventEmitter<{ beat: [] }>().setMaxListeners(0)

  beat(): void {
    this.count++
    this.#beats.emit('beat')
  }

  /** Resolves to the count once it is not `seen`, or when `ms` have passed. */
  async after(seen: number, ms: number, signal: AbortSignal): Promise<number> {
    signal.throwIfAborted()
    if (this.count !== seen) return this.count
    await within(ms, signal, (over) => once(this.#beats, 'beat', { signal: over })).catch(() => {})
    signal.throwIfAborted()
    return this.count
  }
}
