import { LIMITS } from '../protocol/limits.js'
import type { Committer, Write } from './committer.js'
import type { Database, KeyRange } from './database.js'
import type { Range } from './eraser.js'
import { around, textKey, under } from './tables.js'

/** A write that is not yet queued. `Store.commit` makes several as one. */
export type Change = Pick<Write, 'bytes' | 'isContent' | 'stage'>

export interface Codec<Value> {
  /** Whether the values are messages, which count against the quota. */
  isContent?: boolean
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
    const text = this.#db.get(this.#keyOf(name))
    return text === undefined ? undefined : this.#codec.parse(text)
  }

  async getMany(names: string[]): Promise<(Value | undefined)[]> {
    const texts = await this.#db.getMany(names.map((name) => this.#keyOf(name)))
    return texts.map((text) => (text === undefined ? undefined : this.#codec.parse(text)))
  }

  async all(): Promise<Value[]> {
    return (await this.#db.all(under(this.#table))).map(([, text]) => this.#codec.parse(text))
  }

  /** One page of the names after this one, with their values. Large values make it shorter. */
  after(name: string, limit: number = LIMITS.pageEntries): Promise<[string, Value][]> {
    return this.#page({ gt: this.#keyOf(name), lt: under(this.#table).lt }, limit)
  }

  /** The same, going backwards. */
  before(name: string, limit: number): Promise<[string, Value][]> {
    return this.#page({ gte: this.#table, lt: this.#keyOf(name), reverse: true }, limit)
  }

  /** Every name that lies strictly between two others, with its value, in pages. */
  async *between(
    lower: string,
    upper: string,
    { limit = LIMITS.pageEntries, reverse = false }: { limit?: number; reverse?: boolean } = {},
  ): AsyncGenerator<[string, Value][]> {
    const range = { gt: this.#keyOf(lower), lt: this.#keyOf(upper), reverse }
    for (let rows = await this.#page(range, limit); rows.length > 0; rows = await this.#page(range, limit)) {
      yield rows
      range[reverse ? 'lt' : 'gt'] = this.#keyOf(rows.at(-1)?.[0] as string)
    }
  }

  starting(start: string, limit: number): Promise<[string, Value][]> {
    return this.#page(under(this.#keyOf(start)), limit)
  }

  /** All the names that start so, a page at a time, as they are when the first page is asked for. */
  async *pages(start: string): AsyncGenerator<[string, Value][]> {
    for await (const rows of this.#db.pages(under(this.#keyOf(start)), LIMITS.pageEntries))
      yield rows.map(([key, text]) => [this.#nameOf(key), this.#codec.parse(text)])
  }

  /** Deletes the names that start so. A crash may leave some of them. */
  clear(start = ''): Promise<void> {
    return this.#db.clear(under(this.#keyOf(start)))
  }

  async lastName(): Promise<string | undefined> {
    const [key] = await this.#db.keys({ ...under(this.#table), reverse: true }, 1)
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
    const { isContent } = this.#codec
    return { bytes: text.length, isContent, stage: (batch): void => batch.put(this.#keyOf(name), text) }
  }

  deleting(name: string): Change {
    return { bytes: name.length, stage: (batch): void => batch.del(this.#keyOf(name)) }
  }

  /** For `Eraser`: the keys from one `numberKey` to another, or else the whole table. */
  rangeOf(first?: string, last = first): Range {
    if (first === undefined) return under(this.#table)
    return around(this.#keyOf(first), this.#keyOf(last as string))
  }

  async #page(range: KeyRange, limit: number): Promise<[string, Value][]> {
    const rows = await this.#db.page(range, limit)
    return rows.map(([key, text]) => [this.#nameOf(key), this.#codec.parse(text)])
  }

  #keyOf(name: string): string {
    return this.#table + textKey(name)
  }

  #nameOf(key: string): string {
    return Buffer.from(key.slice(this.#table.length), 'hex').toString()
  }
}
