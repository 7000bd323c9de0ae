import { env } from '../core/env.js'
import { RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import type { VerifiedEntry } from '../protocol/swarmrelay/entry.js'
import type { Birth } from './birth.js'
import { ChannelLog } from './channel-log.js'
import { Committer } from './committer.js'
import type { Database, Pair } from './database.js'
import { Eraser } from './eraser.js'
import { doesNotOpen } from './folder.js'
import { OpeningIndex } from './opening-index.js'
import { Quota } from './quota.js'
import { type Change, Records } from './records.js'
import { channelKeyOf, MAIL_KEYS, TABLE, under } from './tables.js'
import { openFolder, type Volume } from './volume.js'
import { type Indexed, WordIndex } from './word-index.js'

/** What an operator has set for one channel. */
export interface ChannelRules {
  /** For how long an entry is kept, from its timestamp. Without it, for ever. */
  keepMs?: number
  /** The only agents whose entries are kept, besides this one. Without it, everyone's are. */
  allow?: string[]
}

interface ChannelRecord extends ChannelRules {
  name: string
  /** Stands for the name in keys. */
  number: number
  joined: boolean
}

export type Table = keyof typeof TABLE
type StoredListener = (log: ChannelLog, entries: VerifiedEntry[]) => void

/** More than any node stores, so a restored log's numbers start above all that its original gave out. */
const STORED_SEQS_PER_MS = 100
const CURSOR_FLOOR = 'cursorFloor'

/** All that a node keeps, but for its key and settings. Its lock makes one node the home's owner. */
export class Store {
  /** A copy, a restore and a repair each have a birth of their own. */
  readonly birth: Birth
  readonly quota: Quota
  readonly eraser: Eraser
  readonly openings: OpeningIndex
  readonly #volume: Volume
  readonly #db: Database
  readonly #committer: Committer
  readonly #channelRecords: Records<ChannelRecord>
  readonly #channels = new Map<string, { record: ChannelRecord; log: ChannelLog }>()
  readonly #listeners = new Set<StoredListener>()
  #nextNumber = 0
  #onFlush: () => void = () => {}
  #onError: (error: unknown) => void = () => {}

  private constructor(volume: Volume) {
    this.birth = volume.birth
    this.#volume = volume
    this.#db = volume.db
    this.openings = new OpeningIndex(this.#db)
    this.quota = new Quota(volume)
    this.#committer = new Committer(volume, this.quota, {
      onFlush: (): void => this.#onFlush(),
      onError: (error): void => this.#onError(error),
    })
    this.eraser = new Eraser({
      db: this.#db,
      quota: this.quota,
      due: this.records('erasures'),
      commit: (changes): Promise<void> => this.commit(changes),
      onError: (error): void => this.#onError(error),
    })
    this.#channelRecords = this.records('channels')
  }

  /** @throws {RookeryError} `already_running`, `store_too_new`, `store_damaged` or `store_failed`. */
  static async open(place: string | Volume): Promise<Store> {
    const volume = typeof place === 'string' ? await openFolder(place) : place
    const store = new Store(volume)
    try {
      for (const record of await store.#channelRecords.all()) await store.#add(record).order.load()
      if (!store.openings.isComplete && !store.quota.isDiskLow())
        await store.openings.build(store.logs().map(({ log }) => log))
      await store.#leapIfRewound()
      await store.eraser.resume()
      return store
    } catch (cause) {
      await store.close()
      throw cause instanceof RookeryError ? cause : doesNotOpen(volume.location, cause)
    }
  }

  /** When this copy of the store came to be, in epoch milliseconds. */
  get bornAt(): number {
    return this.birth.at
  }

  get unflushedBytes(): number {
    return this.#committer.unflushedBytes
  }

  /**
   * The cursors of mail, the inbox and groups go on from above this. A restore raises it to the time
   * in milliseconds, which is past all that the original can have given out.
   */
  get cursorFloor(): number {
    return this.records<number>('facts').get(CURSOR_FLOOR) ?? 0
  }

  records<Value>(table: Table): Records<Value> {
    return new Records<Value>(this.#db, this.#committer, TABLE[table], JSON)
  }

  /** A table of texts. By default they are whole messages, which count against the quota. */
  texts(table: Table, { isContent = true } = {}): Records<string> {
    return new Records(this.#db, this.#committer, TABLE[table], {
      isContent,
      stringify: String,
      parse: String,
    })
  }

  /** The word index of a table of mail. There must be only one for each. */
  wordIndex<Item>(table: keyof typeof MAIL_KEYS, source: Indexed<Item>): WordIndex<Item> {
    return new WordIndex({ db: this.#db, quota: this.quota, eraser: this.eraser }, MAIL_KEYS[table], source)
  }

  /**
   * Queues changes that reach the disk together or not at all.
   * @throws {RookeryError} at once, with nothing queued, if the store takes no more.
   */
  commit(changes: Change[]): Promise<void> {
    return this.#committer.commit({
      bytes: changes.reduce((sum, { bytes }) => sum + bytes, 0),
      isContent: changes.some(({ isContent }) => isContent),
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
    this.#onFlush = listener
  }

  /** Sets the one listener that hears of failures which stop no write, such as another listener's. */
  onError(listener: (error: unknown) => void): void {
    this.#onError = listener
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
    const record = { ...(known?.record ?? { name, number: this.#nextNumber }), joined }
    const saved = this.#save(record)
    return { log: known?.log ?? this.#add(record), saved }
  }

  numberOf(name: string): number {
    return this.#recordOf(name).number
  }

  rulesOf(name: string): ChannelRules {
    return this.#channels.get(name)?.record ?? {}
  }

  /** For a channel that has a log. The rules hold at once. */
  async setRules(name: string, { keepMs, allow }: ChannelRules): Promise<void> {
    return this.#save({ ...this.#recordOf(name), keepMs, allow })
  }

  /** Gives the disk back what was removed from a log. */
  async compact(name: string): Promise<void> {
    const channelKey = channelKeyOf(this.numberOf(name))
    await this.quota.reclaim(
      [TABLE.entries, TABLE.order, TABLE.tags, TABLE.words].map((table) => under(table + channelKey)),
    )
  }

  /** From now on, a write that waits for room on the disk fails. */
  stopWaiting(): void {
    this.#committer.stopWaiting()
  }

  /** Every row as it is at this moment, a page at a time. */
  snapshot(): AsyncGenerator<Pair[]> {
    return this.#db.pages({}, LIMITS.pageEntries)
  }

  async close(): Promise<void> {
    await this.#committer.close()
    await this.eraser.close().catch(this.#onError)
    await this.#volume.close()
  }

  #recordOf(name: string): ChannelRecord {
    return this.#channels.get(name)?.record as ChannelRecord
  }

  /** @throws {RookeryError} at once, with nothing changed, if the store takes no more. */
  #save(record: ChannelRecord): Promise<void> {
    const saved = this.commit([this.#channelRecords.putting(record.name, record)])
    const known = this.#channels.get(record.name)
    if (known) known.record = record
    return saved
  }

  /** Readers may hold cursors that were given out after a backup was taken, and those must not come again. */
  async #leapIfRewound(): Promise<void> {
    const { rewind } = this.#volume
    if (!rewind) return
    const length = STORED_SEQS_PER_MS * Math.max(env.now() - rewind.takenAt, 10_000)
    await Promise.all(this.logs().map(({ log }) => log.skip(length, 'void')))
    await this.records('facts').put(CURSOR_FLOOR, env.now())
    await rewind.forget()
  }

  #add(record: ChannelRecord): ChannelLog {
    const log = new ChannelLog(
      {
        db: this.#db,
        committer: this.#committer,
        quota: this.quota,
        eraser: this.eraser,
        openings: this.openings,
      },
      record.name,
      record.number,
    )
    log.onGrowth((entries) => {
      for (const listener of this.#listeners) this.#committer.notify(() => listener(log, entries))
    })
    this.#channels.set(record.name, { record, log })
    this.#nextNumber = Math.max(this.#nextNumber, record.number + 1)
    return log
  }
}
