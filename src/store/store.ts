import { readdir, realpath } from 'node:fs/promises'
import { Level } from 'level'
import { codeOf, messageOf, RookeryError } from '../protocol/errors.js'
import type { VerifiedEntry } from '../protocol/swarmrelay/entry.js'
import { ChannelLog } from './channel-log.js'
import { Committer } from './committer.js'
import { type Database, TABLE } from './database.js'
import { prepareFolder } from './folder.js'
import { type Change, Records } from './records.js'

interface ChannelRecord {
  name: string
  /** Stands for the name in keys. */
  number: number
  joined: boolean
}

export type Table = keyof typeof TABLE
type StoredListener = (log: ChannelLog, entries: VerifiedEntry[]) => void

/** With LevelDB's defaults of 4 and 2 MiB, a burst spends much of its time rewriting what it has just written. */
const TUNING = { writeBufferSize: 32 * 1024 * 1024, maxFileSize: 8 * 1024 * 1024 }

/** A second attempt from the same process would release LevelDB's file lock, so it is stopped here. */
const openFolders = new Set<string>()

/** All that a node keeps, but for its key and settings. Its lock makes one node the home's owner. */
export class Store {
  /** What `prepareFolder` gave. */
  readonly bornAt: number
  readonly #db: Database
  readonly #committer: Committer
  readonly #channelRecords: Records<ChannelRecord>
  readonly #channels = new Map<string, { record: ChannelRecord; log: ChannelLog }>()
  readonly #listeners = new Set<StoredListener>()

  private constructor(db: Database, bornAt: number) {
    this.bornAt = bornAt
    this.#db = db
    this.#committer = new Committer(db)
    this.#channelRecords = this.records('channels')
  }

  /** @throws {RookeryError} `already_running`, `store_too_new` or `store_failed`. */
  static async open(folder: string): Promise<Store> {
    const bornAt = await prepareFolder(folder)
    const location = await realpath(folder)
    // With its CURRENT file lost, LevelDB would start afresh and delete the tables.
    const createIfMissing = !(await readdir(location)).some((name) => /\.(?:ldb|log)$/.test(name))
    if (openFolders.has(location)) throw inUse(folder)
    openFolders.add(location)
    const store = new Store(
      new Level(location, { keyEncoding: 'hex', valueEncoding: 'utf8', createIfMissing, ...TUNING }),
      bornAt,
    )
    try {
      await store.#db.open()
      for (const record of await store.#channelRecords.all()) await store.#add(record).order.load()
      return store
    } catch (error) {
      await store.close()
      const cause = error instanceof Error && error.cause ? error.cause : error
      if (codeOf(cause) === 'LEVEL_LOCKED') throw inUse(folder)
      throw new RookeryError('store_failed', `The store in ${folder} does not open: ${messageOf(cause)}`, {
        cause,
      })
    }
  }

  get unflushedBytes(): number {
    return this.#committer.unflushedBytes
  }

  records<Value>(table: Table): Records<Value> {
    return new Records<Value>(this.#db, this.#committer, TABLE[table], JSON)
  }

  texts(table: Table): Records<string> {
    return new Records(this.#db, this.#committer, TABLE[table], { stringify: String, parse: String })
  }

  /**
   * Queues changes that reach the disk together or not at all.
   * @throws {RookeryError} at once, with nothing queued, if the store takes no more.
   */
  commit(changes: Change[]): Promise<void> {
    return this.#committer.commit({
      bytes: changes.reduce((sum, { bytes }) => sum + bytes, 0),
      stage(batch): void {
        for (const change of changes) change.stage(batch)
      },
    })
  }

  /** Calls `listener` after each commit that adds to any log, before the writer hears of it. */
  onStored(listener: StoredListener): void {
    this.#listeners.add(listener)
  }

  /** Sets the one listener that hears of every commit. */
  onFlush(listener: () => void): void {
    this.#committer.onFlush = listener
  }

  /** The log of a channel that is joined, or once was. */
  log(name: string): ChannelLog | undefined {
    return this.#channels.get(name)?.log
  }

  logs(): { log: ChannelLog; joined: boolean }[] {
    return [...this.#channels.values()].map(({ log, record }) => ({ log, joined: record.joined }))
  }

  /** The log can be appended to at once: its record is queued ahead of any entry. */
  setJoined(name: string, joined: boolean): { log: ChannelLog; saved: Promise<void> } {
    const known = this.#channels.get(name)
    const record = known?.record ?? { name, number: this.#channels.size, joined }
    record.joined = joined
    return { log: known?.log ?? this.#add(record), saved: this.#channelRecords.put(name, record) }
  }

  async close(): Promise<void> {
    await this.#committer.close()
    await this.#db.close()
    openFolders.delete(this.#db.location)
  }

  #add(record: ChannelRecord): ChannelLog {
    const log = new ChannelLog(this.#db, this.#committer, record.name, record.number)
    log.onGrowth((entries) => {
      for (const listener of this.#listeners) listener(log, entries)
    })
    this.#channels.set(record.name, { record, log })
    return log
  }
}

function inUse(folder: string): RookeryError {
  return new RookeryError('already_running', `Another node is starting or stopping, and holds ${folder}.`)
}
