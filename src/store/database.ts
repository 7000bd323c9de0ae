// LevelDB as the store uses it. The binding does not check LevelDB's own checksums when it reads,
// so each value starts with a CRC-32 of itself and its key, and no row is returned that fails it.
import { crc32 } from 'node:zlib'
import { Level } from 'level'
import { codeOf, messageOf, RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { flushAfterCompactions, needsFullFlush } from './drive-cache.js'
import { flushFolder } from './durable-file.js'

const CHECKSUM_LENGTH = 8

/** With LevelDB's defaults of 4 and 2 MiB, a burst spends much of its time rewriting what it has just written. */
const TUNING = { writeBufferSize: 32 * 1024 * 1024, maxFileSize: 8 * 1024 * 1024 }

/** Keys are bytes, written in hex. Values are UTF-8 text. */
export type RawLevel = Level<string, string> & {
  /** Set where LevelDB's own flush does not reach the disk. */
  flushDrive?(): Promise<void>
}
export type Pair = [key: string, value: string]

export interface KeyRange {
  gt?: string
  gte?: string
  lt?: string
  lte?: string
  reverse?: boolean
}

/** What `level` has on Node, and leaves out of its types. */
interface Compacting {
  compactRange(start: string, end: string): Promise<void>
}

export function rawLevel(location: string): RawLevel {
  const level: RawLevel = new Level(location, { keyEncoding: 'hex', valueEncoding: 'utf8', ...TUNING })
  if (!needsFullFlush()) return level
  flushAfterCompactions(level)
  level.flushDrive = (): Promise<void> => flushFolder(location)
  return level
}

export function damaged(detail: string, cause?: unknown): RookeryError {
  const message = `The store is damaged: ${detail}. Stop the node and run "rookery repair" on its home.`
  return new RookeryError('store_damaged', message, { cause })
}

function checksumOf(key: string, value: string): string {
  return crc32(value, crc32(key)).toString(16).padStart(CHECKSUM_LENGTH, '0')
}

/** A stored value without its checksum, or undefined if it fails that. */
export function unsealed(key: string, stored: string): string | undefined {
  const value = stored.slice(CHECKSUM_LENGTH)
  return stored.startsWith(checksumOf(key, value)) ? value : undefined
}

type Changes = Map<string, string | undefined>

/** Changes that are written together or not at all. If that fails, they can be written again. */
export class Batch {
  readonly #changes: Changes = new Map()
  readonly #write: (changes: Changes, sync: boolean) => Promise<void>

  constructor(write: (changes: Changes, sync: boolean) => Promise<void>) {
    this.#write = write
  }

  get length(): number {
    return this.#changes.size
  }

  put(key: string, value: string): void {
    this.#changes.set(key, value)
  }

  del(key: string): void {
    this.#changes.set(key, undefined)
  }

  write({ sync = false } = {}): Promise<void> {
    return this.#write(this.#changes, sync)
  }
}

/** Every read may throw `store_damaged`. */
export class Database {
  /** How many rows have been deleted since it was opened. */
  deletions = 0
  readonly #level: RawLevel
  /** One for each read that is under way. */
  readonly #reads = new Set<object>()
  #isReopening = false
  /** A failed write may leave half a record in the journal, which would hide those written after it. */
  #failure: unknown

  constructor(level: RawLevel) {
    this.#level = level
  }

  get hasFailed(): boolean {
    return this.#failure !== undefined
  }

  /** Gives a function that says whether the reads which are under way now have all ended. Until then, LevelDB keeps what they can see. */
  watchReads(): () => boolean {
    const reads = [...this.#reads]
    return (): boolean => !reads.some((read) => this.#reads.has(read))
  }

  get(key: string): string | undefined {
    try {
      const stored = this.#level.getSync(key)
      return stored === undefined ? undefined : checked(key, stored)
    } catch (error) {
      throw this.#explain(error)
    }
  }

  async getMany(keys: string[]): Promise<(string | undefined)[]> {
    const found: (string | undefined)[] = await this.#read(() => this.#level.getMany(keys))
    return found.map((stored, index) =>
      stored === undefined ? undefined : checked(keys[index] as string, stored),
    )
  }

  /** A range as it is now, in pages of up to `size` rows. Large values make a page shorter. */
  async *pages(range: KeyRange, size: number): AsyncGenerator<Pair[]> {
    let iterator: { nextv(size: number): Promise<Pair[]>; close(): Promise<void> } | undefined
    const read = {}
    try {
      this.#reads.add(read)
      iterator = this.#level.iterator({ ...range, ...{ highWaterMarkBytes: LIMITS.pageBytes } })
      for (let rows = await iterator.nextv(size); rows.length > 0; rows = await iterator.nextv(size))
        yield rows.map(([key, stored]) => [key, checked(key, stored)])
    } catch (error) {
      throw this.#explain(error)
    } finally {
      await iterator?.close()
      this.#reads.delete(read)
    }
  }

  async page(range: KeyRange, size: number): Promise<Pair[]> {
    for await (const rows of this.pages(range, size)) return rows
    return []
  }

  /** For a reader that may stop early. */
  async *rows(range: KeyRange): AsyncGenerator<Pair> {
    for await (const rows of this.pages(range, 16)) yield* rows
  }

  async all(range: KeyRange, limit = Infinity): Promise<Pair[]> {
    const rows = await this.#read(() => this.#level.iterator({ ...range, limit }).all())
    return rows.map(([key, stored]) => [key, checked(key, stored)])
  }

  async keys(range: KeyRange, limit?: number): Promise<string[]> {
    return (await this.all(range, limit)).map(([key]) => key)
  }

  batch(): Batch {
    return new Batch((changes, sync) => this.#write(changes, sync))
  }

  /** Flushed, since LevelDB leaves an unflushed journal behind when it starts the next. */
  putAll(rows: Pair[]): Promise<void> {
    const batch = this.batch()
    for (const [key, value] of rows) batch.put(key, value)
    return batch.write({ sync: true })
  }

  clear(range: KeyRange): Promise<void> {
    return this.#guarded(() => this.#level.clear(range))
  }

  /**
   * Gives the disk back what was deleted in a range, whose bounds must be no rows. LevelDB rewrites its
   * lowest tables only to merge others into them, so it is first given one that spans the range.
   */
  async compact({ gte, lt }: { gte: string; lt: string }): Promise<void> {
    const level = this.#level as RawLevel & Compacting
    await this.dropUnusedFiles()
    await this.#guarded(() => level.batch().del(gte).del(lt).write())
    await level.compactRange(gte, lt)
  }

  /** Turns the journal into a table, after which LevelDB deletes the files that it no longer needs. No key is as low as this range. */
  dropUnusedFiles(): Promise<void> {
    return (this.#level as RawLevel & Compacting).compactRange('00', '00')
  }

  /** After one failed write, all fail until this is called. */
  async reopen(): Promise<void> {
    this.#isReopening = true
    try {
      await this.#level.close()
      await this.#level.open()
      this.#failure = undefined
    } finally {
      this.#isReopening = false
    }
  }

  async #read<Result>(read: () => Promise<Result>): Promise<Result> {
    try {
      this.#reads.add(read)
      return await read()
    } catch (error) {
      throw this.#explain(error)
    } finally {
      this.#reads.delete(read)
    }
  }

  #write(changes: Changes, sync: boolean): Promise<void> {
    return this.#guarded(async () => {
      const chain = this.#level.batch()
      let deletions = 0
      for (const [key, value] of changes) {
        if (value !== undefined) chain.put(key, checksumOf(key, value) + value)
        else {
          chain.del(key)
          deletions++
        }
      }
      await chain.write({ sync })
      if (sync && this.#level.flushDrive) await this.#level.flushDrive()
      this.deletions += deletions
    })
  }

  async #guarded(write: () => Promise<void>): Promise<void> {
    if (this.#failure) throw this.#failure
    try {
      await write()
    } catch (error) {
      this.#failure = error
      throw error
    }
  }

  #explain(error: unknown): unknown {
    if (this.#isReopening) return new RookeryError('busy', 'The store is reopening. Try again.')
    return codeOf(error) === 'LEVEL_CORRUPTION' ? damaged(messageOf(error), error) : error
  }
}

function checked(key: string, stored: string): string {
  const value = unsealed(key, stored)
  if (value === undefined) throw damaged('a record fails its checksum')
  return value
}
