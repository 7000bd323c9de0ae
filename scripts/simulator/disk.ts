// A machine's disk, in memory. It stands in for LevelDB, and has the part of its interface that `Database` uses.
import { env } from '../../dist/core/env.js'
import type { Birth } from '../../dist/store/birth.js'
import { Database, type KeyRange, type Pair, type RawLevel } from '../../dist/store/database.js'
import type { Volume } from '../../dist/store/volume.js'
import type { Scheduler } from './scheduler.js'

const READ_MS = 1
export const FLUSH_MS = 8

/** A key with no value is deleted. */
export type Changes = [key: string, value: string | undefined][]

interface Level {
  getSync(key: string): string | undefined
  getMany(keys: string[]): Promise<(string | undefined)[]>
  iterator(range: KeyRange & { limit?: number }): RowIterator
  batch(): Chain
  clear(range: KeyRange): Promise<void>
  compactRange(): Promise<void>
}

interface RowIterator {
  nextv(size: number): Promise<Pair[]>
  all(): Promise<Pair[]>
  close(): Promise<void>
}

interface Chain {
  put(key: string, value: string | undefined): Chain
  del(key: string): Chain
  write(options?: { sync?: boolean }): Promise<void>
}

export class Disk {
  /** Lower it to fill the disk. */
  capacityBytes = Infinity
  /** How many writes it has taken. */
  writes = 0
  /** A flush takes from a millisecond up to this. */
  flushMs = FLUSH_MS
  /** Hears of each write as it takes effect. */
  onWrite: (changes: Changes) => void = () => {}
  readonly #scheduler: Scheduler
  readonly #rows = new Map<string, string>()
  /** In order. */
  readonly #keys: string[] = []
  /** The writes that have begun, and that the node has not yet seen finish. */
  readonly #underWay = new Set<Changes>()
  /** For each write since the last flush, what would undo it. */
  #unflushed: Changes[] = []
  #usedBytes = 0
  #birth: Birth | undefined

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler
  }

  open(): Volume {
    this.#birth ??= { at: env.now(), until: env.now(), isCopy: this.#rows.size > 0 }
    // LevelDB moves what its journal holds into a flushed table as it opens.
    this.#unflushed = []
    const volume: Volume = {
      location: 'the simulated store',
      db: new Database(this.#level()),
      birth: this.#birth,
      usedBytes: () => this.#usedBytes,
      freeBytes: () => this.capacityBytes - this.#usedBytes,
      seal: () => {},
      committed: () => {},
      close: async () => {},
    }
    return volume
  }

  /** As a backup does. With `keepsBirth` it is like an image of the whole machine, which a node cannot tell from its store. */
  copy({ keepsBirth = false } = {}): Disk {
    const copy = new Disk(this.#scheduler)
    copy.#apply([...this.#rows])
    if (keepsBirth) copy.#birth = this.#birth
    return copy
  }

  /** What the worst power cut would leave under this key. */
  durable(key: string): string | undefined {
    const [undo] = this.#unflushed.flat().filter(([changed]) => changed === key)
    return undo ? undo[1] : this.#rows.get(key)
  }

  /** The process has died. A write that was under way may or may not have reached the operating system. */
  interrupt(): void {
    for (const changes of this.#underWay) {
      if (this.#scheduler.random.oneIn(2)) break
      this.#unflushed.push(this.#apply(changes))
      this.onWrite(changes)
    }
    this.#underWay.clear()
  }

  /** The power has gone too, and takes some or all of the writes that were not flushed. Returns how many. */
  cutPower(): number {
    const { random } = this.#scheduler
    const lost = this.#unflushed.splice(random.oneIn(2) ? 0 : random.between(0, this.#unflushed.length))
    for (const undo of lost.toReversed()) this.#apply(undo)
    this.#unflushed = []
    return lost.length
  }

  #level(): RawLevel {
    const level: Level = {
      getSync: (key) => this.#rows.get(key),
      getMany: (keys) => this.#afterReading(keys.map((key) => this.#rows.get(key))),
      iterator: (range) => this.#iterator(this.#range(range).slice(0, range.limit)),
      batch: () => this.#chain([]),
      clear: (range) =>
        this.#write(
          this.#range(range).map(([key]) => [key, undefined]),
          false,
        ),
      compactRange: async () => {},
    }
    return level as unknown as RawLevel
  }

  #iterator(rows: Pair[]): RowIterator {
    const iterator: RowIterator = {
      nextv: (size) => this.#afterReading(rows.splice(0, size)),
      all: () => this.#afterReading(rows),
      close: async () => {},
    }
    return iterator
  }

  #chain(changes: Changes): Chain {
    const chain: Chain = {
      put(key, value): Chain {
        changes.push([key, value])
        return chain
      },
      del: (key) => chain.put(key, undefined),
      write: (options) => this.#write(changes, options?.sync === true),
    }
    return chain
  }

  async #afterReading<Result>(result: Result): Promise<Result> {
    await this.#scheduler.delay(this.#scheduler.random.between(0, READ_MS))
    return result
  }

  async #write(changes: Changes, sync: boolean): Promise<void> {
    this.writes++
    this.#underWay.add(changes)
    await this.#scheduler.delay(sync ? this.#scheduler.random.between(1, this.flushMs) : 0)
    this.#underWay.delete(changes)
    this.#unflushed.push(this.#apply(changes))
    if (sync) this.#unflushed = []
    this.onWrite(changes)
    // A value starts with a checksum of itself and its key.
    this.#scheduler.record(changes.map(([key, value]) => value?.slice(0, 8) ?? key).join())
  }

  /** Returns the changes that undo these. */
  #apply(changes: Changes): Changes {
    const undo: Changes = []
    const sizeOf = (key: string, value?: string): number => (value ? key.length / 2 + value.length : 0)
    for (const [key, value] of changes) {
      const before = this.#rows.get(key)
      undo.push([key, before])
      this.#usedBytes += sizeOf(key, value) - sizeOf(key, before)
      if (value === undefined) this.#rows.delete(key)
      else this.#rows.set(key, value)
      if (before === undefined && value !== undefined) this.#keys.splice(this.#indexOf(key), 0, key)
      if (before !== undefined && value === undefined) this.#keys.splice(this.#indexOf(key), 1)
    }
    return undo.reverse()
  }

  #range({ gt, gte, lt, lte, reverse }: KeyRange): Pair[] {
    // No key lies between a key and itself with a space after it.
    const first = this.#indexOf(gte ?? (gt === undefined ? '' : `${gt} `))
    const end = this.#indexOf(lte === undefined ? (lt ?? '~') : `${lte} `)
    const rows = this.#keys.slice(first, end).map((key): Pair => [key, this.#rows.get(key) as string])
    return reverse ? rows.reverse() : rows
  }

  /** The place of the first key that is not below this one. */
  #indexOf(key: string): number {
    let [low, high] = [0, this.#keys.length]
    while (low < high) {
      const middle = (low + high) >> 1
      if ((this.#keys[middle] as string) < key) low = middle + 1
      else high = middle
    }
    return low
  }
}
