// Reads what can be read of a damaged LevelDB. Its iterators pass over a block that they cannot decode,
// and report that only at their end. A key that has changed can hide those after it, or those before.
import { type Pair, type RawLevel, unsealed } from './database.js'

const PAGE_ROWS = 256

export class Salvage {
  /** Whether anything was unreadable. */
  sawDamage = false
  /** The lower bounds of the ranges in which something was unreadable. */
  readonly damagedRanges = new Set<string>()
  readonly #level: RawLevel

  constructor(level: RawLevel) {
    this.#level = level
  }

  get(key: string): string | undefined {
    try {
      const stored = this.#level.getSync(key)
      const value = stored === undefined ? undefined : unsealed(key, stored)
      if (stored === undefined || value !== undefined) return value
    } catch {
      // This is treated as a value that fails its checksum.
    }
    this.sawDamage = true
    return undefined
  }

  /** The sound rows of a range. If it shows damage, it is also read backwards, so rows may come twice. */
  async *pages(range: { gte: string; lt: string }): AsyncGenerator<Pair[]> {
    yield* this.#walk(range, false)
    if (!this.damagedRanges.has(range.gte)) return
    this.sawDamage = true
    yield* this.#walk(range, true)
  }

  async *#walk(range: { gte: string; lt: string }, reverse: boolean): AsyncGenerator<Pair[]> {
    let rest = range
    // The error takes its page with it, so that one is read again, a row at a time.
    for (const size of [PAGE_ROWS, 1]) {
      const iterator = this.#level.iterator({ ...rest, reverse })
      try {
        for (let page = await iterator.nextv(size); page.length > 0; page = await iterator.nextv(size)) {
          const sound = page.flatMap(([key, stored]): Pair[] => {
            const value = unsealed(key, stored)
            return value === undefined ? [] : [[key, value]]
          })
          if (sound.length < page.length) this.damagedRanges.add(range.gte)
          const last = sound.at(-1)?.[0]
          if (last) rest = reverse ? { ...range, lt: last } : { ...range, gte: `${last}00` }
          yield sound
        }
        return
      } catch {
        this.damagedRanges.add(range.gte)
      } finally {
        await iterator.close()
      }
    }
  }
}
