// A channel's entries by storedSeq. A run of storedSeqs that holds none has a row too, at its end,
// so every number up to the tip is accounted for, and a row that has vanished shows as damage.
import { type Batch, type Database, damaged } from './database.js'
import { around, seqKey, seqOf, TABLE } from './tables.js'

/** An entry as it is stored. */
export interface Row {
  storedSeq: number
  wire: string
}

export interface Hole {
  first: number
  last: number
  /** `removed`: its entries were pruned or lost. `void`: readers may have seen entries there of which the store knows nothing. */
  why: 'removed' | 'void'
}

export function slotOf(key: string, value: string): Row | Hole {
  if (value.startsWith('{')) return { storedSeq: seqOf(key), wire: value }
  const [first, why] = value.split(' ')
  return { first: Number(first), last: seqOf(key), why: why as Hole['why'] }
}

export function isRow(slot: Row | Hole): slot is Row {
  return 'wire' in slot
}

function firstOf(slot: Row | Hole): number {
  return isRow(slot) ? slot.storedSeq : slot.first
}

function lastOf(slot: Row | Hole): number {
  return isRow(slot) ? slot.storedSeq : slot.last
}

export class EntryTable {
  readonly #db: Database
  readonly #prefix: string

  constructor(db: Database, channelKey: string) {
    this.#db = db
    this.#prefix = TABLE.entries + channelKey
  }

  stage(batch: Batch, { storedSeq, wire }: Row): void {
    batch.put(this.#keyOf(storedSeq), wire)
  }

  stageHole(batch: Batch, { first, last, why }: Hole): void {
    batch.put(this.#keyOf(last), `${first} ${why}`)
  }

  /** Turns entries into holes, and merges each with the hole just before it. Call it at most once for a batch. */
  unstage(batch: Batch, storedSeqs: number[]): void {
    let hole: Hole | undefined
    for (const last of storedSeqs.toSorted((a, b) => a - b)) {
      let first = last
      for (;;) {
        const before = hole?.last === first - 1 ? hole : this.#holeEndingAt(first - 1)
        if (before?.why !== 'removed') break
        batch.del(this.#keyOf(before.last))
        first = before.first
        if (before === hole) break
      }
      hole = { first, last, why: 'removed' }
      this.stageHole(batch, hole)
    }
  }

  /** Up to `limit` rows after a storedSeq, and none only if there are none up to `tip`. */
  async after(storedSeq: number, tip: number, limit: number): Promise<Row[]> {
    let reached = storedSeq
    const rows: Row[] = []
    for await (const page of this.#db.pages({ gt: this.#keyOf(storedSeq), lte: this.#keyOf(tip) }, limit)) {
      for (const slot of page.map((pair) => slotOf(...pair))) {
        if (firstOf(slot) > reached + 1 || lastOf(slot) <= reached) throw missing(reached + 1)
        reached = lastOf(slot)
        if (isRow(slot)) rows.push(slot)
      }
      if (rows.length > 0) return rows
    }
    if (reached < tip && !(await this.holeAround(reached + 1))) throw missing(reached + 1)
    return rows
  }

  async *downFrom(storedSeq: number): AsyncGenerator<Row> {
    for await (const pair of this.#db.rows({
      gt: this.#prefix,
      lte: this.#keyOf(storedSeq),
      reverse: true,
    })) {
      const slot = slotOf(...pair)
      if (isRow(slot)) yield slot
    }
  }

  /** The rows at storedSeqs that were given out, less those that have gone. */
  async at(storedSeqs: number[]): Promise<Row[]> {
    const keys = storedSeqs.map((storedSeq) => this.#keyOf(storedSeq))
    const rows: Row[] = []
    let hole: Hole | undefined
    for (const [index, value] of (await this.#db.getMany(keys)).entries()) {
      const storedSeq = storedSeqs[index] as number
      const slot = value === undefined ? undefined : slotOf(keys[index] as string, value)
      if (slot && isRow(slot)) rows.push(slot)
      if (slot || (hole && hole.first <= storedSeq && storedSeq <= hole.last)) continue
      hole = await this.holeAround(storedSeq)
      if (!hole) throw missing(storedSeq)
    }
    return rows
  }

  /** Undefined if that storedSeq holds an entry. */
  async holeAround(storedSeq: number): Promise<Hole | undefined> {
    const [pair] = await this.#db.all({ gte: this.#keyOf(storedSeq), lt: `${this.#prefix}ff` }, 1)
    const slot = pair && slotOf(...pair)
    if (!slot || firstOf(slot) > storedSeq) throw missing(storedSeq)
    return isRow(slot) ? undefined : slot
  }

  /** For `Eraser`: the keys around one row. */
  rangeOf(storedSeq: number): { gte: string; lt: string } {
    return around(this.#keyOf(storedSeq))
  }

  #holeEndingAt(storedSeq: number): Hole | undefined {
    const key = this.#keyOf(storedSeq)
    const value = this.#db.get(key)
    const slot = value === undefined ? undefined : slotOf(key, value)
    return slot && !isRow(slot) ? slot : undefined
  }

  #keyOf(storedSeq: number): string {
    return this.#prefix + seqKey(storedSeq)
  }
}

function missing(storedSeq: number): Error {
  return damaged(`entry ${storedSeq} of a channel is missing`)
}
