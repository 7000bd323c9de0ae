// A channel's log in memory. All nodes draw on one sorted pool of keys, and an entry is its place in that.
import type { SyncedLog } from '../../dist/core/channels/sync/protocol.js'
import {
  EVERYTHING,
  fingerprintOf,
  type Piece,
  pieceOf,
  type Range,
  total,
} from '../../dist/protocol/reconcile/keys.js'

/** As in the store, sums are kept for spans of keys. */
const SPAN = 128
const ENTRY_BYTES = 800

export class Pool {
  readonly pieces: Piece[]

  constructor(keys: string[]) {
    this.pieces = keys.toSorted().map(pieceOf)
  }

  /** The place of the first key at or above `bound`. */
  placeOf(bound: string): number {
    let [low, high] = [0, this.pieces.length]
    while (low < high) {
      const middle = (low + high) >> 1
      if (this.at(middle).lower < bound) low = middle + 1
      else high = middle
    }
    return low
  }

  at(place: number): Piece {
    return this.pieces[place] as Piece
  }
}

export class SimulatedLog implements SyncedLog {
  readonly name = 'simulated'
  count = 0
  readonly #pool: Pool
  readonly #held: Uint8Array
  readonly #spans: Piece[]

  constructor(pool: Pool) {
    this.#pool = pool
    this.#held = new Uint8Array(pool.pieces.length)
    this.#spans = pool.pieces.flatMap(({ lower }, place) =>
      place % SPAN === 0 ? { lower: place === 0 ? EVERYTHING.lower : lower, count: 0, sum: 0n } : [],
    )
  }

  get digest(): string {
    return fingerprintOf(total(this.#spans))
  }

  add(place: number): void {
    if (this.#held[place]) return
    const index = Math.floor(place / SPAN)
    const span = this.#spans[index] as Piece
    this.#spans[index] = { lower: span.lower, ...total([span, this.#pool.at(place)]) }
    this.#held[place] = 1
    this.count++
  }

  async rowsAt(places: number[]): ReturnType<SyncedLog['rowsAt']> {
    return places.map((place) => ({ storedSeq: place, wire: String(place) }))
  }

  readonly order: SyncedLog['order'] = {
    has: (key) => this.#held[this.#pool.placeOf(key)] === 1,
    locate: async (keys) => keys.map((key) => ({ storedSeq: this.#pool.placeOf(key), bytes: ENTRY_BYTES })),
    keys: async (range, limit) => this.#singles(...this.#placesOf(range), limit).map(({ lower }) => lower),
    pieces: async (range, cuts) => {
      const [start, end] = this.#placesOf(range)
      const edges = [start, end, ...cuts.map((cut) => this.#pool.placeOf(cut))]
      const pieces: Piece[] = []
      for (let first = start - (start % SPAN); first < end; first += SPAN) {
        const isCut = edges.some((edge) => edge > first && edge < first + SPAN)
        if (isCut) pieces.push(...this.#singles(Math.max(start, first), Math.min(end, first + SPAN), SPAN))
        else pieces.push(this.#spans[first / SPAN] as Piece)
      }
      return pieces.length > 1 ? pieces : this.#singles(start, end, Infinity)
    },
  }

  #placesOf({ lower, upper }: Range): [number, number] {
    return [this.#pool.placeOf(lower), this.#pool.placeOf(upper)]
  }

  #singles(start: number, end: number, limit: number): Piece[] {
    const pieces: Piece[] = []
    for (let place = start; place < end && pieces.length < limit; place++)
      if (this.#held[place]) pieces.push(this.#pool.at(place))
    return pieces
  }
}
