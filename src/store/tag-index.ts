import { type Batch, type Database, SEQ_LENGTH, seqKey, seqOf, TABLE, textKey, under } from './database.js'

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

  /** The first `limit` distinct tags that start with `start`, each with its earliest entry. */
  async complete(start: string, limit: number): Promise<{ tag: string; storedSeq: number }[]> {
    const found: { tag: string; storedSeq: number }[] = []
    const range = under(this.#prefix + textKey(start))
    while (found.length < limit) {
      const [key] = await this.#db.keys({ ...range, limit: 1 }).all()
      if (key === undefined) break
      const tagKey = key.slice(0, -SEQ_LENGTH - 2)
      found.push({
        tag: Buffer.from(tagKey.slice(this.#prefix.length), 'hex').toString(),
        storedSeq: seqOf(key),
      })
      range.gte = `${tagKey}01`
    }
    return found
  }
}
