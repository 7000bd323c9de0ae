// What the record's rules work on: tables of rows, with one hash over them all.
//
// A row is replaced and never altered, and has no undefined member, so that its JSON is the same on every node. The order
// in which a table lists its rows differs between a node that replayed them and one that loaded them. No rule may depend on it.
import { invalidRecord } from './block.js'
import { SetHash } from './set-hash.js'

/** A table's name, a slash and the row's name; and the row's JSON. */
export type RowText = [key: string, text: string]

export class Table<Row> {
  /** For each row that has changed since the hash was last brought up to date, what it was then. */
  readonly changed = new Map<string, Row | undefined>()
  /** For an index, which is no part of the state. It hears of loaded rows too. */
  onChange: (row: Row | undefined, before: Row | undefined) => void = () => {}
  readonly #rows = new Map<string, Row>()

  get size(): number {
    return this.#rows.size
  }

  get(name: string): Row | undefined {
    return this.#rows.get(name)
  }

  all(): Row[] {
    return [...this.#rows.values()]
  }

  set(name: string, row: Row | undefined): void {
    if (!this.changed.has(name)) this.changed.set(name, this.get(name))
    this.load(name, row)
  }

  delete(name: string): void {
    this.set(name, undefined)
  }

  /** For a row that the hash already covers. */
  load(name: string, row: Row | undefined): void {
    const before = this.#rows.get(name)
    if (row === undefined) this.#rows.delete(name)
    else this.#rows.set(name, row)
    this.onChange(row, before)
  }
}

/** The keys of archives start with this, so they come after those of all other tables. */
export const ARCHIVE_MARK = '~'

/** A table whose rows stay on disk, and are read one at a time. Only those that the disk lacks are in memory. */
export class Archive<Row> {
  readonly changed = new Map<string, Row | undefined>()
  readonly #unsaved = new Map<string, { row: Row | undefined }>()
  readonly #read: (name: string) => string | undefined

  constructor(read: (name: string) => string | undefined) {
    this.#read = read
  }

  get(name: string): Row | undefined {
    const unsaved = this.#unsaved.get(name)
    const text = unsaved ? undefined : this.#read(name)
    return text === undefined ? unsaved?.row : JSON.parse(text)
  }

  /** The names that the disk may lack, or still hold in error. */
  unsavedNames(): string[] {
    return [...this.#unsaved.keys()]
  }

  set(name: string, row: Row | undefined): void {
    if (!this.changed.has(name)) this.changed.set(name, this.get(name))
    this.load(name, row)
  }

  /** As `set`, for a name that is known to have no row, which saves looking on disk. */
  add(name: string, row: Row): void {
    if (!this.changed.has(name)) this.changed.set(name, undefined)
    this.load(name, row)
  }

  delete(name: string): void {
    this.set(name, undefined)
  }

  load(name: string, row: Row | undefined): void {
    this.#unsaved.set(name, { row })
  }

  /** Gives a function to call once the disk holds the rows as they are now. */
  release(): () => void {
    const entries = [...this.#unsaved]
    return (): void => {
      for (const [name, entry] of entries) if (this.#unsaved.get(name) === entry) this.#unsaved.delete(name)
    }
  }
}

export class State {
  /** Reads a row of the last snapshot that was saved. Without it, archives too are held in memory. */
  disk: ((key: string) => string | undefined) | undefined
  readonly #tables = new Map<string, Table<unknown> | Archive<unknown>>()
  #hash = new SetHash()
  /** The rows that differ from the last snapshot. Undefined stands for one that is gone. */
  #unsaved = new Map<string, string | undefined>()

  /** Its cost follows the rows that have changed since it was last asked for. */
  get digest(): string {
    for (const [tableName, table] of this.#tables) {
      for (const [name, before] of table.changed) {
        const key = `${tableName}/${name}`
        const [old, text] = [JSON.stringify(before), JSON.stringify(table.get(name))] as (
          | string
          | undefined
        )[]
        if (old === text) continue
        if (old !== undefined) this.#hash.remove(elementOf([key, old]))
        if (text !== undefined) this.#hash.add(elementOf([key, text]))
        this.#unsaved.set(key, text)
      }
      table.changed.clear()
    }
    return this.#hash.digest
  }

  table<Row>(name: string): Table<Row> {
    const table = new Table<Row>()
    this.#tables.set(name, table as Table<unknown>)
    return table
  }

  archive<Row>(name: string): Archive<Row> {
    const archive = new Archive<Row>((row) => this.disk?.(`${ARCHIVE_MARK}${name}/${row}`))
    this.#tables.set(ARCHIVE_MARK + name, archive as Archive<unknown>)
    return archive
  }

  /** Takes a row of a snapshot, and adds it to the hash. */
  add(row: RowText): void {
    this.#hash.add(elementOf(row))
    this.load(row)
  }

  /** Takes a row of this node's own snapshot, whose hash `loadHash` gives. */
  load([key, text]: RowText): void {
    if (this.disk && key.startsWith(ARCHIVE_MARK)) return
    const slash = key.indexOf('/')
    try {
      // A table that is unknown belongs to newer rules, which say so once they are loaded.
      this.#tables.get(key.slice(0, slash))?.load(key.slice(slash + 1), JSON.parse(text))
    } catch {
      throw invalidRecord('A row of the snapshot is malformed.')
    }
  }

  loadHash(saved: string): void {
    this.#hash = new SetHash(saved)
  }

  /** What must be written to turn the last snapshot into the present state. */
  takeSnapshot(): SnapshotChanges {
    void this.digest
    const rows = this.#unsaved
    this.#unsaved = new Map()
    const releases = [...this.#tables.values()].flatMap((table) =>
      table instanceof Archive ? table.release() : [],
    )
    const onSaved = (): void => {
      for (const release of releases) release()
    }
    return { rows, hash: this.#hash.toString(), onSaved }
  }
}

export interface SnapshotChanges {
  rows: Map<string, string | undefined>
  hash: string
  /** To be called once they are on disk. */
  onSaved(): void
}

function elementOf([key, text]: RowText): string {
  return `${key.length}:${key}${text}`
}
