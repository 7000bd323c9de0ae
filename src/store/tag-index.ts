import { type Batch, type Database, SEQ_LENGTH, seqKey, seqOf, TABLE, textKey, under } from './database.js'

/** So many of the largest entries are 64 MiB. */
const PAGE_KEYS = 256

export interface Walk {
  after?: number
  reverse?: boolean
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
    batch.put(`${this.#prefix}${textKey(tag)}00${seqKey(storedSeq)}`, '')
  }

  /** The storedSeqs under a tag, a page at a time. */
  async *pages(tag: string, { after = 0, reverse = false }: Walk): AsyncGenerator<number[]> {
    const prefix = `${this.#prefix}${textKey(tag)}00`
    const keys = this.#db.keys({ gt: prefix + seqKey(after), lt: under(prefix).lt, reverse })
    try {
      for (let page = await keys.nextv(PAGE_KEYS); page.length > 0; page = await keys.nextv(PAGE_KEYS))
        yield page.map(seqOf)
    } finally {
      await keys.close()
    }
  }

  /** The earliest storedSeqs under a tag. */
  async first(tag: string, limit: number): Promise<number[]> {
    return (await this.#db.keys({ ...under(`${this.#prefix}${textKey(tag)}00`), limit }).all()).map(seqOf)
  }

  /** The distinct tags that start with `start`, in order, each with its earliest entry. */
  async *completions(start: string): AsyncGenerator<{ tag: string; storedSeq: number }> {
    const range = under(this.#prefix + textKey(start))
    for (;;) {
      const [key] = await this.#db.keys({ ...range, limit: 1 }).all()
      if (key === undefined) return
      const tagKey = key.slice(0, -SEQ_LENGTH - 2)
      yield { tag: Buffer.from(tagKey.slice(this.#prefix.length), 'hex').toString(), storedSeq: seqOf(key) }
      range.gte = `${tagKey}01`
    }
  }
}
