// The rows of a channel's word index. A key is a word and a block, which is named by the storedSeq
// before its first. The value has one character for each place in the block where the word occurs, and
// the character's code is that place's distance from the block's name.
import { LIMITS } from '../protocol/limits.js'
import type { Lookup } from '../protocol/words.js'
import type { Batch, Database, Pair } from './database.js'
import type { Change } from './records.js'
import { SEQ_LENGTH, seqKey, seqOf, TABLE, textKey, under } from './tables.js'

/** How many ranges are read at once. */
const STEP_READS = 64

/** The places of all the words that begin with a prefix, by block. A place may come more than once. */
type PlacesByBlock = Map<string, string>

export class WordTable {
  readonly #db: Database
  readonly #prefix: string

  constructor(db: Database, channelKey: string) {
    this.#db = db
    this.#prefix = TABLE.words + channelKey
  }

  stage(batch: Batch, word: string, block: string, places: number[]): void {
    batch.put(this.#keyOf(word) + block, String.fromCharCode(...places))
  }

  get range(): { gte: string; lt: string } {
    return under(this.#prefix)
  }

  clear(): Promise<void> {
    return this.#db.clear(this.range)
  }

  /** Takes storedSeqs out of their words' rows, and deletes each row that they leave empty. No block is longer than `blockLength`. */
  async removing(storedSeqsByWord: Map<string, Set<number>>, blockLength: number): Promise<Change> {
    const rows: Pair[] = []
    const read = async ({ key, run }: { key: string; run: number[] }): Promise<void> => {
      const [first, last] = [run[0] as number, run.at(-1) as number]
      const range = { gte: key + seqKey(Math.max(0, first - blockLength)), lt: key + seqKey(last) }
      for (const [block, places] of await this.#db.all(range)) {
        const start = seqOf(block)
        const left = run
          .filter((storedSeq) => storedSeq > start && storedSeq <= start + blockLength)
          .reduce((kept, storedSeq) => kept.replace(String.fromCharCode(storedSeq - start), ''), places)
        if (left.length < places.length) rows.push([block, left])
      }
    }
    const reads = [...storedSeqsByWord].flatMap(([word, storedSeqs]) =>
      runsOf(storedSeqs, blockLength).map((run) => ({ key: this.#keyOf(word), run })),
    )
    while (reads.length > 0) await Promise.all(reads.splice(-STEP_READS).map(read))
    return {
      bytes: 0,
      stage(batch): void {
        for (const [key, places] of rows)
          if (places) batch.put(key, places)
          else batch.del(key)
      },
    }
  }

  /**
   * The storedSeqs up to `last` that are listed under all the lookups, in falling order, a block at a time.
   * A prefix whose rows exceed its share of `prefixBytes` is ignored. Undefined if that leaves no lookup.
   */
  async select(
    lookups: Lookup[],
    last: number,
    prefixBytes: number,
  ): Promise<AsyncIterable<number[]> | undefined> {
    // The longest words are likely the rarest.
    const chosen = lookups.toSorted((a, b) => b.word.length - a.word.length).slice(0, LIMITS.searchWords)
    const wanted = chosen.filter(({ isPrefix }) => isPrefix)
    const read = await Promise.all(
      wanted.map(({ word }) => this.#readPrefix(word, prefixBytes / wanted.length)),
    )
    const prefixes = read.filter((prefix) => prefix !== undefined)
    const [lead, ...others] = chosen.filter(({ isPrefix }) => !isPrefix).map(({ word }) => this.#keyOf(word))
    if (lead !== undefined) {
      const blocks = this.#db.rows({ gte: lead, lt: lead + seqKey(last), reverse: true })
      return this.#intersect(blocks, others, prefixes, last)
    }
    const [first, ...rest] = prefixes
    if (!first) return undefined
    const blocks = [...first].sort(([a], [b]) => seqOf(b) - seqOf(a))
    return this.#intersect(blocks, [], rest, last)
  }

  /** Undefined if its rows hold more than `bytes`. */
  async #readPrefix(prefix: string, bytes: number): Promise<PlacesByBlock | undefined> {
    const placesByBlock: PlacesByBlock = new Map()
    let bytesLeft = bytes
    for await (const rows of this.#db.pages(under(this.#prefix + textKey(prefix)), LIMITS.pageEntries)) {
      for (const [key, places] of rows) {
        const block = key.slice(-SEQ_LENGTH)
        placesByBlock.set(block, (placesByBlock.get(block) ?? '') + places)
        bytesLeft -= key.length / 2 + places.length
      }
      if (bytesLeft < 0) return undefined
    }
    return placesByBlock
  }

  async *#intersect(
    blocks: AsyncIterable<Pair> | Iterable<Pair>,
    wordKeys: string[],
    prefixes: PlacesByBlock[],
    last: number,
  ): AsyncGenerator<number[]> {
    let highest = last
    for await (const [key, places] of blocks) {
      const block = key.slice(-SEQ_LENGTH)
      const ofWords = await this.#db.getMany(wordKeys.map((wordKey) => wordKey + block))
      const others = [...ofWords, ...prefixes.map((prefix) => prefix.get(block))].map((each) => new Set(each))
      const storedSeqs = [...new Set(places)]
        .filter((place) => others.every((other) => other.has(place)))
        .map((place) => seqOf(block) + place.charCodeAt(0))
        .filter((storedSeq) => storedSeq <= highest)
        .sort((a, b) => b - a)
      // A block that a crash cut short may overlap the one that was written in its place.
      highest = Math.min(highest, seqOf(block))
      yield storedSeqs
    }
  }

  #keyOf(word: string): string {
    return `${this.#prefix}${textKey(word)}00`
  }
}

/** Sorts the numbers, and splits them where two are too far apart to share a block. */
function runsOf(storedSeqs: Set<number>, blockLength: number): number[][] {
  const runs: number[][] = []
  for (const storedSeq of [...storedSeqs].sort((a, b) => a - b)) {
    const run = runs.at(-1)
    if (run && storedSeq - (run.at(-1) as number) < blockLength) run.push(storedSeq)
    else runs.push([storedSeq])
  }
  return runs
}
