import { EventEmitter, once } from 'node:events'
import { env } from '../env.js'
import { within } from './deadline.js'

/** Counts the moments at which anything that a node shows may have changed. */
export class ChangeNotifier {
  count = 0
  readonly #events = new EventEmitter<{ change: [] }>().setMaxListeners(0)

  notify(): void {
    this.count++
    this.#events.emit('change')
  }

  /** Resolves to the count once it is not `seen`, or when `ms` have passed. */
  async after(seen: number, ms: number, signal: AbortSignal): Promise<number> {
    signal.throwIfAborted()
    if (this.count !== seen) return this.count
    await within(ms, signal, (over) => once(this.#events, 'change', { signal: over })).catch(() => {})
    signal.throwIfAborted()
    return this.count
  }

  /** Looks again after each change, until what it sees will do or `ms` have passed. Resolves to the last look. */
  async until<Sight>(
    look: () => Promise<Sight>,
    willDo: (sight: Sight) => boolean,
    ms: number,
    signal: AbortSignal,
  ): Promise<Sight> {
    for (const end = env.now() + ms; ; ) {
      const seen = this.count
      const sight = await look()
      if (willDo(sight) || env.now() >= end) return sight
      await this.after(seen, end - env.now(), signal)
    }
  }
}
