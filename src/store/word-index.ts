// Which entries hold each word. A key for every word of every entry would cost more than the entry
// itself, so this index follows the log in blocks, with one key for each word of a block. The mark
// of how far the index reaches is written after its block, so a crash only means writing that again.
import { setTimeout as delay, setImmediate } from 'node:timers/promises'
import { type Entry, isCiphertext } from '../protocol/swarmrelay/envelope.js'
import { wordsOf } from '../protocol/words.js'
import type { Batch, Database } from './database.js'
import type { Room } from './room.js'
import { SEQ_LENGTH, seqKey, seqOf, TABLE, textKey, under } from './tables.js'

/** Larger blocks share more words, and so need fewer keys. */
const BLOCK_ENTRIES = 8192
const BLOCK_WORDS = 100_000
const STEP_ENTRIES = 128
/** Indexing holds a live post up for no longer than this. */
const SLICE_MS = 0.5
/** Between slices, unless a search is waiting. A post takes many turns, and must not meet a slice in each. */
const REST_MS = 2
/** About a slice's worth. */
const BATCH_KEYS = 200

interface Source {
  readonly count: number
  readonly tip: number
  entriesAt(storedSeqs: number[]): Promise<Entry[]>
  read(after: number, limit: number): Promise<Entry[]>
  forwards(after: number, step: number): AsyncIterable<Entry>
}

export class WordIndex {
  readonly #db: Database
  readonly #room: Room
  readonly #log: Source
  readonly #prefix: string
  readonly #markKey: string
  #indexed: number
  /** Entries that have left the log, and whose words may still be here. */
  #stale: number
  #sliceEndsAt = 0
  #searches = 0
  #writing: Promise<void> | undefined

  constructor(db: Database, room: Room, channelKey: string, log: Source) {
    this.#db = db
    this.#room = room
    this.#log = log
    this.#prefix = TABLE.words + channelKey
    this.#markKey = TABLE.wordsIndexed + channelKey
    const [indexed = 0, stale = 0] = db.get(this.#markKey)?.split(' ').map(Number) ?? []
    this.#indexed = indexed
    this.#stale = stale
  }

  /** How many storedSeqs wait to be indexed. On a full disk, none do. */
  get backlog(): number {
    return this.#db.hasFailed || this.#room.isDiskLow() ? 0 : this.#log.tip - this.#indexed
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
      if (this.#stale <= this.#log.count) return this.#mark(this.#db.batch(), this.#indexed)
      this.#stale = 0
      await this.#mark(this.#db.batch(), 0)
      if (this.backlog > 0) await this.#writeBlock()
    })
  }

  /** The newest `limit` entries that hold every one of `words`, newest first. */
  async find(words: string[], limit: number): Promise<Entry[]> {
    const { tip } = this.#log
    this.#searches++
    try {
      while (this.#indexed < tip && this.backlog > 0) await this.advance()
    } finally {
      this.#searches--
    }

    // The longest word is likely the rarest, so its blocks are the ones to visit.
    const [lead = '', ...others] = words
      .toSorted((a, b) => b.length - a.length)
      .map((word) => this.#keyOf(word))
    const indexed = this.#indexed
    const found = indexed < tip ? await this.#scan(indexed, words, limit) : []
    for await (const [key, places] of this.#db.rows({
      gte: lead,
      lt: lead + seqKey(indexed),
      reverse: true,
    })) {
      const otherPlaces = await this.#db.getMany(others.map((other) => other + key.slice(-SEQ_LENGTH)))
      const shared = [...places].filter((place) => otherPlaces.every((other) => other?.includes(place)))
      const storedSeqs = shared.reverse().map((place) => seqOf(key) + place.charCodeAt(0))
      while (storedSeqs.length > 0 && found.length < limit)
        found.push(...(await this.#log.entriesAt(storedSeqs.splice(0, limit - found.length))))
      if (found.length === limit) break
    }
    return found
  }

  /** Looks through what could not be indexed. */
  async #scan(after: number, words: string[], limit: number): Promise<Entry[]> {
    const isMatch = ({ envelope }: Entry): boolean => {
      const held = isCiphertext(envelope) ? new Set() : wordsOf(envelope.payload)
      return words.every((word) => held.has(word))
    }
    const found: Entry[] = []
    for await (const entry of this.#log.forwards(after, STEP_ENTRIES)) {
      if (isMatch(entry)) found.push(entry)
      if (found.length > limit) found.shift()
    }
    return found.reverse()
  }

  #write(work: () => Promise<void>): Promise<void> {
    this.#writing = work().finally(() => {
      this.#writing = undefined
    })
    return this.#writing
  }

  /** A place in a block is one character, whose code is the distance from the block's start. */
  async #writeBlock(): Promise<void> {
    if (this.#indexed === 0) await this.#db.clear(under(this.#prefix))
    const { tip } = this.#log
    const [next] = await this.#log.read(this.#indexed, 1)
    const start = next ? next.storedSeq - 1 : tip
    const last = Math.min(this.#log.tip, start + BLOCK_ENTRIES)
    const placesByWord = new Map<string, string>()
    let end = start
    while (end < last && placesByWord.size < BLOCK_WORDS) {
      const entries = (await this.#log.read(end, STEP_ENTRIES)).filter(({ storedSeq }) => storedSeq <= last)
      if (entries.length === 0) end = last
      for (const { envelope, storedSeq } of entries) {
        end = storedSeq
        if (isCiphertext(envelope)) continue
        const place = String.fromCharCode(storedSeq - start)
        for (const word of wordsOf(envelope.payload))
          placesByWord.set(word, (placesByWord.get(word) ?? '') + place)
        if (performance.now() > this.#sliceEndsAt) await this.#pause()
      }
    }

    // In slices too, since a post's write waits while LevelDB takes in another.
    let batch = this.#db.batch()
    const block = seqKey(start)
    for (const [word, places] of placesByWord) {
      batch.put(this.#keyOf(word) + block, places)
      if (batch.length < BATCH_KEYS) continue
      await batch.write()
      await this.#pause()
      batch = this.#db.batch()
    }
    await this.#mark(batch, end)
  }

  async #mark(batch: Batch, indexed: number): Promise<void> {
    batch.put(this.#markKey, `${indexed} ${this.#stale}`)
    await batch.write()
    this.#indexed = indexed
  }

  async #pause(): Promise<void> {
    await (this.#searches > 0 ? setImmediate() : delay(REST_MS))
    this.#sliceEndsAt = performance.now() + SLICE_MS
  }

  #keyOf(word: string): string {
    return `${this.#prefix}${textKey(word)}00`
  }
}
