// Which entries hold each word. A key for every word of every entry would cost more than the entry
// itself, so this index follows the log in blocks, with one key for each word of a block. The mark
// of how far the index reaches is written after its block, so a crash only means writing that again.
import { setTimeout as delay, setImmediate } from 'node:timers/promises'
import { type Entry, isCiphertext } from '../protocol/swarmrelay/envelope.js'
import { wordsOf } from '../protocol/words.js'
import { type Database, SEQ_LENGTH, seqKey, seqOf, TABLE, textKey, under } from './database.js'

/** Larger blocks share more words, and so need fewer keys. */
const BLOCK_ENTRIES = 8192
const BLOCK_WORDS = 100_000
const STEP_ENTRIES = 128
/** Indexing holds a live post up for no longer than this. */
const SLICE_MS = 0.5
/** Between slices, unless a search is waiting. A post takes many turns, and must not meet a slice in each. */
const REST_MS = 2

interface Source {
  readonly count: number
  read(after: number, limit: number): Promise<Entry[]>
}

export class WordIndex {
  readonly #db: Database
  readonly #log: Source
  readonly #prefix: string
  readonly #markKey: string
  #indexed: number
  #sliceEndsAt = 0
  #searches = 0
  #writing: Promise<void> | undefined

  constructor(db: Database, channelKey: string, log: Source) {
    this.#db = db
    this.#log = log
    this.#prefix = TABLE.words + channelKey
    this.#markKey = TABLE.wordsIndexed + channelKey
    this.#indexed = Number(db.getSync(this.#markKey) ?? 0)
  }

  /** How many entries are not yet indexed. */
  get backlog(): number {
    return this.#log.count - this.#indexed
  }

  /** Indexes the next block, or waits for the one that is being written. */
  advance(): Promise<void> {
    this.#writing ??= this.#writeBlock().finally(() => {
      this.#writing = undefined
    })
    return this.#writing
  }

  /** The storedSeqs of the newest `limit` entries that hold every one of `words`, newest first. */
  async find(words: string[], limit: number): Promise<number[]> {
    const tip = this.#log.count
    this.#searches++
    try {
      while (this.#indexed < tip) await this.advance()
    } finally {
      this.#searches--
    }

    // The longest word is likely the rarest, so its blocks are the ones to visit.
    const [lead = '', ...others] = words
      .toSorted((a, b) => b.length - a.length)
      .map((word) => this.#keyOf(word))
    const found: number[] = []
    for await (const [key, places] of this.#db.iterator({ ...under(lead), reverse: true })) {
      const otherPlaces: (string | undefined)[] = await this.#db.getMany(
        others.map((other) => other + key.slice(-SEQ_LENGTH)),
      )
      const shared = [...places].filter((place) => otherPlaces.every((other) => other?.includes(place)))
      found.push(...shared.reverse().map((place) => seqOf(key) + place.charCodeAt(0)))
      if (found.length >= limit) break
    }
    return found.slice(0, limit)
  }

  /** A place in a block is one character, whose code is the distance from the block's start. */
  async #writeBlock(): Promise<void> {
    const start = this.#indexed
    const last = Math.min(this.#log.count, start + BLOCK_ENTRIES)
    const placesByWord = new Map<string, string>()
    let end = start
    while (end < last && placesByWord.size < BLOCK_WORDS) {
      const entries = await this.#log.read(end, Math.min(STEP_ENTRIES, last - end))
      if (entries.length === 0) throw new Error(`entry ${end + 1} is missing from the store`)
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
      if (performance.now() <= this.#sliceEndsAt) continue
      await batch.write()
      await this.#pause()
      batch = this.#db.batch()
    }
    await batch.put(this.#markKey, String(end)).write()
    this.#indexed = end
  }

  async #pause(): Promise<void> {
    await (this.#searches > 0 ? setImmediate() : delay(REST_MS))
    this.#sliceEndsAt = performance.now() + SLICE_MS
  }

  #keyOf(word: string): string {
    return `${this.#prefix}${textKey(word)}00`
  }
}
