// Which entries hold each word. A key for every word of every entry would cost more than the entry
// itself, so this index follows the log in blocks, with one key for each word of a block. A block
// and the mark of how far the index reaches are written together, so a crash only means catching up.
import { type Entry, isCiphertext } from '../protocol/swarmrelay/envelope.js'
import { wordsOf } from '../protocol/words.js'
import { type Database, SEQ_LENGTH, seqKey, seqOf, TABLE, textKey, under } from './database.js'

interface Source {
  readonly count: number
  read(after: number): Promise<Entry[]>
}

export class WordIndex {
  readonly #db: Database
  readonly #log: Source
  readonly #prefix: string
  readonly #markKey: string
  #indexed: number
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
    while (this.#indexed < tip) await this.advance()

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
    const entries = await this.#log.read(start)
    const placesByWord = new Map<string, string>()
    for (const { envelope, storedSeq } of entries) {
      if (isCiphertext(envelope)) continue
      const place = String.fromCharCode(storedSeq - start)
      for (const word of wordsOf(envelope.payload))
        placesByWord.set(word, (placesByWord.get(word) ?? '') + place)
    }
    const end = entries.at(-1)?.storedSeq
    if (end === undefined) throw new Error(`entry ${start + 1} is missing from the store`)

    const batch = this.#db.batch().put(this.#markKey, String(end))
    for (const [word, places] of placesByWord) batch.put(this.#keyOf(word) + seqKey(start), places)
    await batch.write()
    this.#indexed = end
  }

  #keyOf(word: string): string {
    return `${this.#prefix}${textKey(word)}00`
  }
}
