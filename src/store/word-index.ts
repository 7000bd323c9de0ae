// Which entries hold each word. A key for every word of every entry would cost more than the entry
// itself, so this index follows the log in blocks, with one key for each word of a block. The checkpoint
// of how far the index reaches is written after its block, so a crash only means writing that again.

import { env, nextTurn, sleep } from '../core/env.js'
import { RookeryError } from '../protocol/errors.js'
import type { Json } from '../protocol/json.js'
import { holdsTerms, type Lookup, lookupsOf, wordsOf } from '../protocol/words.js'
import type { Batch, Database } from './database.js'
import type { Row } from './entry-table.js'
import type { Eraser } from './eraser.js'
import type { Quota } from './quota.js'
import type { Change } from './records.js'
import { seqKey, TABLE } from './tables.js'
import { WordTable } from './word-table.js'

/** A search first tries this share of its bytes, so that the newest entries answer a very common prefix at once. */
const FIRST_SHARE = 1 / 128

/**
 * The version of the rules in `protocol/words.ts`, which is written with each checkpoint. An index with another
 * version, or none, counts as empty and is built again. That is its whole migration, and a crash or a
 * backup at any point of it leaves a correct checkpoint.
 */
const VERSION = 2

/** Larger blocks share more words, and so need fewer keys. */
const BLOCK_ENTRIES = 8192
const BLOCK_WORDS = 100_000
/** A word in memory may keep the whole text that it was cut from. */
const BLOCK_BYTES = 32 * 1024 * 1024
const STEP_ENTRIES = 128
const STEP_CANDIDATES = 32
/** Indexing holds a live post up for no longer than this. */
const SLICE_MS = 0.5
/** The pause between slices of indexing, unless a search is waiting. Without it, a post would wait at each of its steps. */
const REST_MS = 2
/** About a slice's worth. */
const BATCH_KEYS = 200

/** A channel's log, or a table of mail. */
export interface Indexed<Item> {
  /** Only `forget` needs it. */
  readonly count?: number
  /** How many rows to read at once, if they can be very large. */
  readonly step?: number
  /** The most rows in one block of the index, if it should be smaller than a channel's. It must never shrink. */
  readonly blockLength?: number
  readonly tip: number
  rows(after: number, limit: number): Promise<Row[]>
  rowsAt(storedSeqs: number[]): Promise<Row[]>
  backwards(storedSeq: number): AsyncIterable<Row>
  parse(row: Row): Item
  /** What a search looks at. */
  textOf(item: Item): Json
  /** Texts that are no words, under which the item is filed too, such as one for its sender. */
  labelsOf?(item: Item): string[]
}

export interface Narrowing {
  /** An item must have them all. */
  labels?: string[]
  /** The highest storedSeq to look at. */
  last?: number
}

export class WordIndex<Item> {
  readonly #db: Database
  readonly #quota: Quota
  readonly #eraser: Eraser
  readonly #log: Indexed<Item>
  readonly #table: WordTable
  readonly #markKey: string
  #indexed = 0
  /** Entries that have left the log, and whose words may still be here. */
  #stale = 0
  /** How often the table has been emptied, so that a search can tell when that happens under it. */
  #clears = 0
  #sliceEndsAt = 0
  #searches = 0
  /** How much of the backlog has been measured. It counts only while `from` is the checkpoint. */
  #measured = { from: 0, upTo: 0, bytes: 0 }
  #writing: Promise<void> | undefined

  constructor(
    { db, quota, eraser }: { db: Database; quota: Quota; eraser: Eraser },
    channelKey: string,
    log: Indexed<Item>,
  ) {
    this.#db = db
    this.#quota = quota
    this.#eraser = eraser
    this.#log = log
    this.#table = new WordTable(db, channelKey)
    this.#markKey = TABLE.wordsIndexed + channelKey
    const [indexed = 0, stale = 0, version] = db.get(this.#markKey)?.split(' ').map(Number) ?? []
    if (version !== VERSION) return
    this.#indexed = indexed
    this.#stale = stale
  }

  /** How many storedSeqs wait to be indexed. On a full disk, none do. */
  get backlog(): number {
    return this.#db.hasFailed || this.#quota.isDiskLow() ? 0 : this.#log.tip - this.#indexed
  }

  /** Whether the rows that wait to be indexed have this many bytes. It reads each of them once at most. */
  async hasBacklogOf(bytes: number): Promise<boolean> {
    if (this.#measured.from !== this.#indexed)
      this.#measured = { from: this.#indexed, upTo: this.#indexed, bytes: 0 }
    const measured = this.#measured
    while (measured.bytes < bytes && measured.upTo < this.#log.tip) {
      const rows = await this.#log.rows(measured.upTo, STEP_ENTRIES)
      if (rows.length === 0) break
      for (const { storedSeq, wire } of rows) {
        measured.upTo = storedSeq
        measured.bytes += wire.length
      }
    }
    return measured.bytes >= bytes
  }

  /** Indexes the next block, or waits for the one that is being written. */
  advance(): Promise<void> {
    return this.#writing ?? this.#write(() => this.#writeBlock())
  }

  /** Notes that entries have left the log. Once they outnumber the rest, the index starts afresh. */
  async forget(count: number): Promise<void> {
    while (this.#writing) await this.#writing.catch(() => {})
    await this.#write(async () => {
      this.#stale += count
      if (this.#stale <= (this.#log.count ?? 0)) return this.#mark(this.#db.batch(), this.#indexed)
      this.#stale = 0
      await this.#mark(this.#db.batch(), 0)
      if (this.backlog > 0) await this.#writeBlock()
    })
  }

  /** Takes the words of some rows out of the index and out of the store's files. `remove` deletes the rows, and commits these changes with that. */
  async erase(rows: Row[], remove: (changes: Change[]) => Promise<void>): Promise<void> {
    while (this.#writing) await this.#writing.catch(() => {})
    await this.#write(async () => {
      const { range } = this.#table
      // A block that a crash cut short, or an index of another version, may hold words of rows past the checkpoint.
      if ((await this.#db.keys(range, 1)).length === 0) return remove([])
      if (this.#indexed === 0) await this.#table.clear()
      const storedSeqsByWord = new Map<string, Set<number>>()
      for (const row of rows) {
        for (const word of this.#wordsOf(row))
          storedSeqsByWord.set(word, (storedSeqsByWord.get(word) ?? new Set()).add(row.storedSeq))
      }
      const removal = await this.#table.removing(storedSeqsByWord, this.#blockLength)
      await remove([removal, this.#eraser.erasing(range)])
    })
  }

  /**
   * The entries that hold every one of `terms`, newest first. The index only proposes them, and each is checked.
   * @throws {RookeryError} `limit_exceeded` once the index has proposed `mostBytes` of entries that do not match.
   */
  async *matches(
    terms: string[],
    mostBytes: number,
    { labels = [], last = this.#log.tip }: Narrowing = {},
  ): AsyncGenerator<Item> {
    const lookups = [...terms.flatMap(lookupsOf), ...labels.map((word) => ({ word, isPrefix: false }))]
    let bytes = FIRST_SHARE * mostBytes
    attempts: for (;;) {
      if (lookups.length > 0) await this.#catchUp(last)
      const [indexed, clears] = [this.#indexed, this.#clears]
      let bytesLeft = bytes
      for await (const row of this.#candidates(lookups, last, bytes)) {
        if (clears !== this.#clears) continue attempts
        last = row.storedSeq - 1
        const item = this.#log.parse(row)
        const hasLabels = labels.every((label) => this.#log.labelsOf?.(item).includes(label))
        if (hasLabels && (terms.length === 0 || holdsTerms(this.#log.textOf(item), terms))) yield item
        else if (row.storedSeq <= indexed) bytesLeft -= row.wire.length
        if (env.monotonic() > this.#sliceEndsAt) await this.#pause(nextTurn())
        if (bytesLeft < 0) break
      }
      if (clears !== this.#clears) continue
      if (bytesLeft >= 0) return
      if (bytes === mostBytes) throw tooBroad()
      bytes = mostBytes
    }
  }

  get #blockLength(): number {
    return this.#log.blockLength ?? BLOCK_ENTRIES
  }

  async #catchUp(storedSeq: number): Promise<void> {
    this.#searches++
    try {
      while (this.#indexed < storedSeq && this.backlog > 0) await this.advance()
    } finally {
      this.#searches--
    }
  }

  /** The rows at or below a storedSeq that may match, newest first. Where the index cannot tell, that is all of them. */
  async *#candidates(lookups: Lookup[], last: number, prefixBytes: number): AsyncGenerator<Row> {
    const indexed = Math.min(this.#indexed, last)
    if (indexed < last) {
      for await (const row of this.#log.backwards(last)) {
        if (row.storedSeq <= indexed) break
        yield row
      }
    }
    const blocks = await this.#table.select(lookups, indexed, prefixBytes)
    if (!blocks) return yield* this.#log.backwards(indexed)
    for await (const storedSeqs of blocks) {
      while (storedSeqs.length > 0)
        yield* await this.#log.rowsAt(storedSeqs.splice(0, this.#log.step ?? STEP_CANDIDATES))
    }
  }

  #wordsOf(row: Row): string[] {
    const item = this.#log.parse(row)
    return wordsOf(this.#log.textOf(item)).concat(this.#log.labelsOf?.(item) ?? [])
  }

  #write(work: () => Promise<void>): Promise<void> {
    this.#writing = work().finally(() => {
      this.#writing = undefined
    })
    return this.#writing
  }

  async #writeBlock(): Promise<void> {
    if (this.#indexed === 0) {
      this.#clears++
      await this.#table.clear()
    }
    const { tip } = this.#log
    const [next] = await this.#log.rows(this.#indexed, 1)
    const start = next ? next.storedSeq - 1 : tip
    const last = Math.min(this.#log.tip, start + this.#blockLength)
    const placesByWord = new Map<string, number[]>()
    let end = start
    let bytes = 0
    while (end < last && placesByWord.size < BLOCK_WORDS && bytes < BLOCK_BYTES) {
      const rows = (await this.#log.rows(end, STEP_ENTRIES)).filter(({ storedSeq }) => storedSeq <= last)
      if (rows.length === 0) end = last
      for (const row of rows) {
        end = row.storedSeq
        bytes += row.wire.length
        const place = row.storedSeq - start
        for (const word of this.#wordsOf(row)) {
          const places = placesByWord.get(word)
          if (!places) placesByWord.set(word, [place])
          else if (places[places.length - 1] !== place) places.push(place)
        }
        if (env.monotonic() > this.#sliceEndsAt) await this.#pause()
        if (placesByWord.size >= BLOCK_WORDS) break
      }
    }

    // In slices too, since a post's write waits while LevelDB takes in another.
    let batch = this.#db.batch()
    const block = seqKey(start)
    for (const [word, places] of placesByWord) {
      this.#table.stage(batch, word, block, places)
      if (batch.length < BATCH_KEYS) continue
      await batch.write()
      await this.#pause()
      batch = this.#db.batch()
    }
    await this.#mark(batch, end)
  }

  async #mark(batch: Batch, indexed: number): Promise<void> {
    batch.put(this.#markKey, `${indexed} ${this.#stale} ${VERSION}`)
    await batch.write()
    this.#indexed = indexed
  }

  async #pause(rest: Promise<void> = this.#searches > 0 ? nextTurn() : sleep(REST_MS)): Promise<void> {
    await rest
    this.#sliceEndsAt = env.monotonic() + SLICE_MS
  }
}

function tooBroad(): RookeryError {
  return new RookeryError(
    'limit_exceeded',
    'The search is too broad to finish. Make its prefix longer, add a word, or ask for fewer results.',
  )
}
