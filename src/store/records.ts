import type { Committer } from './committer.js'
import { type Database, textKey, under } from './database.js'

/** A small table of JSON values by name. */
export class Records<Value> {
  readonly #db: Database
  readonly #committer: Committer
  readonly #table: string

  constructor(db: Database, committer: Committer, table: string) {
    this.#db = db
    this.#committer = committer
    this.#table = table
  }

  get(name: string): Value | undefined {
    const text = this.#db.getSync(this.#table + textKey(name))
    return text === undefined ? undefined : JSON.parse(text)
  }

  async all(): Promise<Value[]> {
    const texts = await this.#db.values(under(this.#table)).all()
    return texts.map((text) => JSON.parse(text))
  }

  /** Takes its place in the order of writes at once, and resolves when it is on disk. */
  async put(name: string, value: Value): Promise<void> {
    const text = JSON.stringify(value)
    await this.#committer.commit({
      bytes: text.length,
      stage: (batch) => batch.put(this.#table + textKey(name), text),
    })
  }

  async delete(name: string): Promise<void> {
    await this.#committer.commit({
      bytes: name.length,
      stage: (batch) => batch.del(this.#table + textKey(name)),
    })
  }
}
