// A channel's reconciliation keys in order, with sums kept for spans of a few hundred. Any range is
// summed from whole spans, which are in memory, and the keys at its two edges.
import {
  boundBetween,
  EVERYTHING,
  intersection,
  type KeySet,
  type Piece,
  pieceOf,
  type Range,
  type Summary,
  total,
} from '../protocol/reconcile/keys.js'
import type { Mirror } from './committer.js'
import type { Batch, Database, KeyRange } from './database.js'
import { TABLE, under } from './tables.js'

/** A span is split once it holds twice this. Larger spans save memory and cost reads at edges. */
const SPAN_KEYS = 256

export interface Location {
  storedSeq: number
  bytes: number
}

/** Stands for an entry that is not wanted, so that sync does not fetch it again. */
export interface Tombstone {
  author: string
}

/** The `author` of a retracted entry's tombstone, which no change of the rules removes. */
export const RETRACTED = 'retracted'

export type Place = Location | Tombstone

export function placeOf(value: string): Place {
  const [first = '', bytes] = value.split(' ')
  return bytes === undefined ? { author: first } : { storedSeq: Number(first), bytes: Number(bytes) }
}

export class OrderIndex implements KeySet, Mirror {
  readonly #db: Database
  readonly #keyPrefix: string
  readonly #spanPrefix: string
  /** Each span is replaced and never changed, so a reader may keep a slice across a commit. */
  #spans: Piece[] = [{ lower: EVERYTHING.lower, count: 0, sum: 0n }]
  #summary: Summary = { count: 0, sum: 0n }
  /** The spans that the next batch writes, by their index in `#spans`. */
  readonly #staged = new Map<number, Piece>()
  /** No key is higher, whether stored or staged. */
  #highest = EVERYTHING.lower
  #untidy: number[] = []
  #reshaped: { lower: string; spans: Piece[] }[] = []

  constructor(db: Database, channelKey: string) {
    this.#db = db
    this.#keyPrefix = TABLE.order + channelKey
    this.#spanPrefix = TABLE.spans + channelKey
  }

  async load(): Promise<void> {
    const rows = await this.#db.all(under(this.#spanPrefix))
    if (rows.length === 0) return
    this.#spans = rows.map(([key, value]) => {
      const [count, sum] = value.split(' ')
      return { lower: key.slice(this.#spanPrefix.length), count: Number(count), sum: BigInt(`0x${sum}`) }
    })
    this.#summary = total(this.#spans)
    const [last = ''] = await this.#db.keys({ ...this.#within(EVERYTHING), reverse: true }, 1)
    this.#highest = last.slice(this.#keyPrefix.length)
  }

  get summary(): Summary {
    return this.#summary
  }

  has(key: string): boolean {
    return this.#db.get(this.#keyPrefix + key) !== undefined
  }

  get(key: string): Place | undefined {
    const value = this.#db.get(this.#keyPrefix + key)
    return value === undefined ? undefined : placeOf(value)
  }

  async keys(range: Range, limit: number): Promise<string[]> {
    return (await this.#db.keys(this.#within(range), limit)).map((key) => key.slice(this.#keyPrefix.length))
  }

  /** Where the entries with these keys are. A key that has no entry gives undefined. */
  async locate(keys: string[]): Promise<(Location | undefined)[]> {
    const values = await this.#db.getMany(keys.map((key) => this.#keyPrefix + key))
    return values.map((value) => {
      const place = value === undefined ? undefined : placeOf(value)
      return place && 'storedSeq' in place ? place : undefined
    })
  }

  /** A range's keys with their places, as they are now, a page at a time. */
  async *places(range: Range, size: number): AsyncGenerator<[string, Place][]> {
    for await (const rows of this.#db.pages(this.#within(range), size))
      yield rows.map(([key, value]) => [key.slice(this.#keyPrefix.length), placeOf(value)])
  }

  async pieces(range: Range, cuts: string[]): Promise<Piece[]> {
    const spans = this.#spans.slice(this.#indexOf(range.lower), this.#indexOf(range.upper) + 2)
    const bounds = [range.lower, ...cuts, range.upper]
    const pieces: Piece[] = []
    for (const [index, span] of spans.entries()) {
      if (span.lower >= range.upper) break
      const upper = spans[index + 1]?.lower ?? EVERYTHING.upper
      const isWholeRange = span.lower === range.lower && upper === range.upper
      if (isWholeRange || bounds.some((bound) => bound > span.lower && bound < upper)) {
        const overlap = intersection(range, { lower: span.lower, upper })
        for (const key of await this.keys(overlap, Infinity)) pieces.push(pieceOf(key))
      } else {
        pieces.push(span)
      }
    }
    return pieces
  }

  /** The key must be new, or unstaged in the same batch. */
  stage(batch: Batch, key: string, place: Place): void {
    batch.put(this.#keyPrefix + key, 'author' in place ? place.author : `${place.storedSeq} ${place.bytes}`)
    if (key > this.#highest) this.#extendTo(key)
    this.#count(key, 1, pieceOf(key).sum)
  }

  /** The key must be held. */
  unstage(batch: Batch, key: string): void {
    batch.del(this.#keyPrefix + key)
    this.#count(key, -1, -pieceOf(key).sum)
  }

  seal(batch: Batch): void {
    for (const { lower, spans } of this.#reshaped.splice(0)) {
      batch.del(this.#spanPrefix + lower)
      this.#put(batch, spans)
    }
    this.#put(batch, this.#staged.values())
  }

  publish(): void {
    for (const [index, span] of this.#staged) {
      const { count, sum } = this.#spanAt(index)
      this.#summary = total([this.#summary, span, { count: -count, sum: -sum }])
      this.#spans[index] = span
      if (span.count >= 2 * SPAN_KEYS || (span.count === 0 && index > 0)) this.#untidy.push(index)
    }
    this.#staged.clear()
  }

  /** Splits overgrown spans and drops empty ones. The sums on disk stay correct, so the change is saved only with the next commit. */
  async tidy(): Promise<void> {
    const lastFirst = this.#untidy.sort((a, b) => b - a)
    this.#untidy = []
    for (const index of lastFirst) {
      const { lower } = this.#spanAt(index)
      const keys = await this.keys(
        { lower, upper: this.#spans[index + 1]?.lower ?? EVERYTHING.upper },
        Infinity,
      )
      const spans = splitSpan(lower, keys)
      this.#reshaped.push({ lower, spans })
      this.#spans.splice(index, 1, ...spans)
    }
  }

  /** Most keys come at the end. Starting a new span there spares reading a full one back in order to split it. */
  #extendTo(key: string): void {
    if (this.#stagedAt(this.#spans.length - 1).count >= SPAN_KEYS)
      this.#spans.push({ lower: boundBetween(this.#highest, key), count: 0, sum: 0n })
    this.#highest = key
  }

  #count(key: string, count: number, sum: bigint): void {
    const index = this.#indexOf(key)
    const span = this.#stagedAt(index)
    this.#staged.set(index, { lower: span.lower, count: span.count + count, sum: span.sum + sum })
  }

  #within({ lower, upper }: Range): KeyRange {
    return { gte: this.#keyPrefix + lower, lt: this.#keyPrefix + upper }
  }

  #put(batch: Batch, spans: Iterable<Piece>): void {
    for (const { lower, count, sum } of spans)
      batch.put(this.#spanPrefix + lower, `${count} ${sum.toString(16)}`)
  }

  #stagedAt(index: number): Piece {
    return this.#staged.get(index) ?? this.#spanAt(index)
  }

  #spanAt(index: number): Piece {
    return this.#spans[index] as Piece
  }

  /** The last span that starts at or below `bound`. */
  #indexOf(bound: string): number {
    let low = 0
    let high = this.#spans.length - 1
    while (low < high) {
      const middle = Math.ceil((low + high) / 2)
      if (this.#spanAt(middle).lower <= bound) low = middle
      else high = middle - 1
    }
    return low
  }
}

function splitSpan(lower: string, keys: string[]): Piece[] {
  const size = Math.ceil(keys.length / Math.floor(keys.length / SPAN_KEYS))
  const spans: Piece[] = []
  for (let start = 0; start < keys.length; start += size) {
    const bound = start === 0 ? lower : boundBetween(keys[start - 1] as string, keys[start] as string)
    spans.push({ lower: bound, ...total(keys.slice(start, start + size).map(pieceOf)) })
  }
  return spans
}
