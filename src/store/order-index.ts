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
import { type Batch, type Database, TABLE, under } from './database.js'

/** A span is split once it holds twice this. Larger spans save memory and cost reads at edges. */
const SPAN_KEYS = 256

export interface Location {
  storedSeq: number
  bytes: number
}

export class OrderIndex implements KeySet, Mirror {
  readonly #db: Database
  readonly #keyPrefix: string
  readonly #spanPrefix: string
  /** Each span is replaced and never changed, so a reader may keep a slice across a commit. */
  #spans: Piece[] = [{ lower: EVERYTHING.lower, count: 0, sum: 0n }]
  #summary: Summary = { count: 0, sum: 0n }
  /** The spans that the next batch writes, by their place in `#spans`. */
  readonly #staged = new Map<number, Piece>()
  #overgrown: number[] = []

  constructor(db: Database, channelKey: string) {
    this.#db = db
    this.#keyPrefix = TABLE.order + channelKey
    this.#spanPrefix = TABLE.spans + channelKey
  }

  async load(): Promise<void> {
    const rows = await this.#db.iterator(under(this.#spanPrefix)).all()
    if (rows.length === 0) return
    this.#spans = rows.map(([key, value]) => {
      const [count, sum] = value.split(' ')
      return { lower: key.slice(this.#spanPrefix.length), count: Number(count), sum: BigInt(`0x${sum}`) }
    })
    this.#summary = total(this.#spans)
  }

  get summary(): Summary {
    return this.#summary
  }

  has(key: string): boolean {
    return this.#db.getSync(this.#keyPrefix + key) !== undefined
  }

  storedSeqOf(key: string): number | undefined {
    const location = this.#db.getSync(this.#keyPrefix + key)
    return location === undefined ? undefined : Number.parseInt(location, 10)
  }

  async keys({ lower, upper }: Range, limit: number): Promise<string[]> {
    const keys = await this.#db
      .keys({ gte: this.#keyPrefix + lower, lt: this.#keyPrefix + upper, limit })
      .all()
    return keys.map((key) => key.slice(this.#keyPrefix.length))
  }

  /** Where the entries with these keys are. All of them must be held. */
  async locate(keys: string[]): Promise<Location[]> {
    const values = await this.#db.getMany(keys.map((key) => this.#keyPrefix + key))
    return values.map((value) => {
      const [storedSeq, bytes] = value.split(' ')
      return { storedSeq: Number(storedSeq), bytes: Number(bytes) }
    })
  }

  async pieces(range: Range, cuts: string[]): Promise<Piece[]> {
    const spans = this.#spans.slice(this.#placeOf(range.lower), this.#placeOf(range.upper) + 2)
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

  stage(batch: Batch, key: string, { storedSeq, bytes }: Location): void {
    batch.put(this.#keyPrefix + key, `${storedSeq} ${bytes}`)
    const place = this.#placeOf(key)
    const span = this.#staged.get(place) ?? this.#spanAt(place)
    this.#staged.set(place, { lower: span.lower, count: span.count + 1, sum: span.sum + pieceOf(key).sum })
  }

  seal(batch: Batch): void {
    this.#put(batch, this.#staged.values())
  }

  publish(): void {
    for (const [place, span] of this.#staged) {
      const { count, sum } = this.#spanAt(place)
      this.#summary = total([this.#summary, span, { count: -count, sum: -sum }])
      this.#spans[place] = span
      if (span.count >= 2 * SPAN_KEYS) this.#overgrown.push(place)
    }
    this.#staged.clear()
  }

  /** Splits overgrown spans. The sums are true before and after, so this needs no flush. */
  async tidy(): Promise<void> {
    const lastFirst = this.#overgrown.sort((a, b) => b - a)
    this.#overgrown = []
    for (const place of lastFirst) {
      const { lower } = this.#spanAt(place)
      const keys = await this.keys(
        { lower, upper: this.#spans[place + 1]?.lower ?? EVERYTHING.upper },
        Infinity,
      )
      const spans = splitSpan(lower, keys)
      const batch = this.#db.batch()
      this.#put(batch, spans)
      await batch.write()
      this.#spans.splice(place, 1, ...spans)
    }
  }

  #put(batch: Batch, spans: Iterable<Piece>): void {
    for (const { lower, count, sum } of spans)
      batch.put(this.#spanPrefix + lower, `${count} ${sum.toString(16)}`)
  }

  #spanAt(place: number): Piece {
    return this.#spans[place] as Piece
  }

  /** The last span that starts at or below `bound`. */
  #placeOf(bound: string): number {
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
