import { LIMITS } from '../protocol/limits.js'
import type { Committer, Write } from './committer.js'
import { type Batch, type Database, textKey, under } from './database.js'

/** A write that is not yet queued. `Store.commit` makes several as one. */
export type Change = Pick<Write, 'bytes' | 'stage'>

export interface Codec<Value> {
  stringify(value: Value): string
  parse(text: string): Value
}

/** A name that sorts as the number does. */
export function numberKey(number: number): string {
  return String(number).padStart(16, '0')
}

/** A table of values by name. Reads see only what is on disk. */
export class Records<Value> {
  readonly #db: Database
  readonly #committer: Committer
  readonly #table: string
  readonly #codec: Codec<Value>

  constructor(db: Database, committer: Committer, table: string, codec: Codec<Value>) {
    this.#db = db
    this.#committer = committer
    this.#table = table
    this.#codec = codec
  }

  get(name: string): Value | undefined {
    const text = this.#db.getSync(this.#keyOf(name))
    return text === undefined ? undefined : this.#codec.parse(text)
  }

  async getMany(names: string[]): Promise<(Value | undefined)[]> {
    const texts: (string | undefined)[] = await this.#db.getMany(names.map((name) => this.#keyOf(name)))
    return texts.map((text) => (text === undefined ? undefined : this.#codec.parse(text)))
  }

  async all(): Promise<Value[]> {
    const texts = await this.#db.values(under(this.#table)).all()
    return texts.map((text) => this.#codec.parse(text))
  }

  /** One page of the names after this one, with their values. Large values make it shorter. */
  after(name: string, limit: number = LIMITS.pageEntries): Promise<[string, Value][]> {
    return this.#page({ gt: this.#keyOf(name), lt: under(this.#table).lt }, limit)
  }

  /** The same, going backwards. */
  before(name: string, limit: number): Promise<[string, Value][]> {
    return this.#page({ gte: this.#table, lt: this.#keyOf(name), reverse: true }, limit)
  }

  starting(start: string, limit: number): Promise<[string, Value][]> {
    return this.#page(under(this.#keyOf(start)), limit)
  }

  async lastName(): Promise<string | undefined> {
    const [key] = await this.#db.keys({ ...under(this.#table), reverse: true, limit: 1 }).all()
    return key && this.#nameOf(key)
  }

  /** Takes its place in the order of writes at once, and resolves when it is on disk. */
  async put(name: string, value: Value): Promise<void> {
    await this.#committer.commit(this.putting(name, value))
  }

  async delete(name: string): Promise<void> {
    await this.#committer.commit(this.deleting(name))
  }

  putting(name: string, value: Value): Change {
    const text = this.#codec.stringify(value)
    return { bytes: text.length, stage: (batch): Batch => batch.put(this.#keyOf(name), text) }
  }

  deleting(name: string): Change {
    return { bytes: name.length, stage: (batch): Batch => batch.del(this.#keyOf(name)) }
  }

  async #page(range: object, limit: number): Promise<[string, Value][]> {
    const iterator = this.#db.iterator({ ...range, ...{ highWaterMarkBytes: LIMITS.pageBytes } })
    const rows = await iterator.nextv(limit).finally(() => iterator.close())
    return rows.map(([key, text]) => [this.#nameOf(key), this.#codec.parse(text)])
  }

  #keyOf(name: string): string {
    return this.#table + textKey(name)
  }

  #nameOf(key: string): string {
    return Buffer.from(key.slice(this.#table.length), 'hex').toString()
  }
}
