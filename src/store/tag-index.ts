import type { Batch, Database } from './database.js'
import { SEQ_LENGTH, seqKey, seqOf, TABLE, textKey, under } from './tables.js'

/** A page's entries are read at once. Even if all are of the largest size, that is only 64 MiB. */
const PAGE_KEYS = 256

export interface Walk {
  after?: number
  reverse?: boolean
}

interface Tagged {
  tag: string
  storedSeq: number
}

/** Finds a channel's entries by short texts that are derived from them. A tag holds no NUL. */
export class TagIndex {
  readonly #db: Database
  readonly #prefix: string

  constructor(db: Database, channelKey: string) {
    this.#db = db
    this.#prefix = TABLE.tags + channelKey
  }

  stage(batch: Batch, tag: string, storedSeq: number): void {
    batch.put(this.#under(tag) + seqKey(storedSeq), '')
  }

  unstage(batch: Batch, tag: string, storedSeq: number): void {
    batch.del(this.#under(tag) + seqKey(storedSeq))
  }

  /** The storedSeqs under a tag, a page at a time. */
  async *pages(tag: string, { after = 0, reverse = false }: Walk): AsyncGenerator<number[]> {
    const prefix = this.#under(tag)
    const range = { gt: prefix + seqKey(after), lt: under(prefix).lt, reverse }
    for await (const rows of this.#db.pages(range, PAGE_KEYS)) yield rows.map(([key]) => seqOf(key))
  }

  /** The earliest storedSeqs under a tag. */
  async first(tag: string, limit: number): Promise<number[]> {
    return (await this.#db.keys(under(this.#under(tag)), limit)).map(seqOf)
  }

  /** The distinct tags that start with `start`, in order, each with its earliest entry. */
  async *completions(start: string): AsyncGenerator<Tagged> {
    const range = under(this.#prefix + textKey(start))
    for (;;) {
      const [key] = await this.#db.keys(range, 1)
      if (key === undefined) return
      yield this.#parse(key)
      range.gte = `${key.slice(0, -SEQ_LENGTH - 2)}01`
    }
  }

  /** Every tag that starts with `start`, once for each of its entries, a page at a time. */
  async *starting(start: string): AsyncGenerator<Tagged[]> {
    for await (const rows of this.#db.pages(under(this.#prefix + textKey(start)), PAGE_KEYS))
      yield rows.map(([key]) => this.#parse(key))
  }

  #parse(key: string): Tagged {
    const tag = Buffer.from(key.slice(this.#prefix.length, -SEQ_LENGTH - 2), 'hex').toString()
    return { tag, storedSeq: seqOf(key) }
  }

  #under(tag: string): string {
    return `${this.#prefix}${textKey(tag)}00`
  }
}
