import { Waiter } from '../core/async/waiter.js'
import { env } from '../core/env.js'
import type { Json } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { fingerprintOf, KEY_LENGTH, keyOf } from '../protocol/reconcile/keys.js'
import { type CheckedEntry, entryIdentity, type VerifiedEntry } from '../protocol/swarmrelay/entry.js'
import { type Entry, isCiphertext } from '../protocol/swarmrelay/envelope.js'
import { RETRACTION } from '../protocol/swarmrelay/names.js'
import { tagsOf } from '../protocol/tags.js'
import { AuthorIndex } from './author-index.js'
import type { Committer, Mirror } from './committer.js'
import type { Batch, Database } from './database.js'
import { entryOf } from './entry-row.js'
import { EntryTable, type Hole, type Row } from './entry-table.js'
import type { Eraser } from './eraser.js'
import type { OpeningIndex } from './opening-index.js'
import { OrderIndex, RETRACTED } from './order-index.js'
import type { Quota } from './quota.js'
import type { Change } from './records.js'
import { channelKeyOf, TABLE } from './tables.js'
import { TagIndex, type Walk } from './tag-index.js'
import { WordIndex } from './word-index.js'

export type { Row }
export { entryOf }

type Identified = Pick<CheckedEntry, 'identity' | 'envelope'>

/** The counts from which a log's tip and number of entries follow, given its number of keys. */
interface Absences {
  /** storedSeqs that hold no entry. */
  holes: number
  tombstones: number
}

interface Parts {
  db: Database
  committer: Committer
  quota: Quota
  eraser: Eraser
  openings: OpeningIndex
}

/** One channel's entries in order of arrival, and their indexes. Readers see only what is on disk. */
export class ChannelLog implements Mirror {
  readonly name: string
  readonly authors: AuthorIndex
  readonly order: OrderIndex
  readonly tags: TagIndex
  readonly words: WordIndex<Entry>
  /** Notified after each commit that adds entries. */
  readonly growth = new Waiter()
  readonly parse = entryOf
  readonly #db: Database
  readonly #quota: Quota
  readonly #openings: OpeningIndex
  readonly #committer: Committer
  readonly #eraser: Eraser
  readonly #entries: EntryTable
  readonly #absencesKey: string
  /** The identities that are queued for writing. */
  readonly #unflushed = new Set<string>()
  readonly #listeners = new Set<(entries: VerifiedEntry[]) => void>()
  #absences: Absences
  #hasTombstones: boolean
  /** storedSeqs that are given out and not yet on disk. */
  #queuedSeqs = 0
  /** What the next batch holds. */
  #staged = nothingStaged()
  /** The last commit's entries, if they fit a page, for the followers that it wakes. They are dropped in the next turn. */
  #newest: VerifiedEntry[] = []

  constructor({ db, committer, quota, eraser, openings }: Parts, name: string, number: number) {
    const channelKey = channelKeyOf(number)
    this.name = name
    this.order = new OrderIndex(db, channelKey)
    this.tags = new TagIndex(db, channelKey)
    this.words = new WordIndex({ db, quota, eraser }, channelKey, this)
    this.#db = db
    this.#quota = quota
    this.#openings = openings
    this.#eraser = eraser
    this.#committer = committer
    this.#entries = new EntryTable(db, channelKey)
    this.#absencesKey = TABLE.absences + channelKey
    this.#absences = JSON.parse(db.get(this.#absencesKey) ?? '{"holes":0,"tombstones":0}')
    this.#hasTombstones = this.#absences.tombstones > 0
    this.authors = new AuthorIndex(db, channelKey)
  }

  get count(): number {
    return this.order.summary.count - this.#absences.tombstones
  }

  /** The highest storedSeq that was given out, whether or not it still holds an entry. */
  get tip(): number {
    return this.count + this.#absences.holes
  }

  get digest(): string {
    return fingerprintOf(this.order.summary)
  }

  textOf({ envelope }: Entry): Json {
    return isCiphertext(envelope) || envelope.type === RETRACTION ? null : envelope.payload
  }

  /** Whether the entry, or its tombstone, is stored or queued. */
  holds({ identity, envelope, senderPublicKey }: CheckedEntry): boolean {
    if (!this.#hasTombstones && this.authors.isAhead(senderPublicKey, envelope.sequence)) return false
    return this.#unflushed.has(identity) || this.order.has(keyOf(envelope.timestamp, identity))
  }

  /** Undefined unless it is on disk. */
  storedSeqOf({ identity, envelope }: Identified): number | undefined {
    const place = this.order.get(keyOf(envelope.timestamp, identity))
    return place && 'storedSeq' in place ? place.storedSeq : undefined
  }

  /**
   * Queues distinct entries that the log does not hold. Resolves to the storedSeq of the first, once
   * they and all that was queued earlier are on disk.
   * @throws {RookeryError} at once if the store takes no more.
   */
  append(entries: VerifiedEntry[]): Promise<number> {
    const first = this.tip + this.#queuedSeqs + 1
    const flushed = this.#commit(wireLengthOf(entries), entries.length > 0, (batch) => {
      for (const [index, entry] of entries.entries()) this.#stageEntry(batch, entry, first + index)
    })
    this.#queuedSeqs += entries.length
    for (const entry of entries) {
      this.#unflushed.add(entry.identity)
      this.authors.queued(entry)
    }
    return flushed.then(() => first)
  }

  /** As `append`, but keeps only a tombstone of each. */
  addTombstones(entries: VerifiedEntry[]): Promise<void> {
    const flushed = this.#commit(entries.length * KEY_LENGTH, true, (batch) => {
      for (const { envelope, identity } of entries) {
        this.order.stage(batch, keyOf(envelope.timestamp, identity), { author: envelope.sender })
        this.#staged.tombstoned.push(identity)
      }
      this.#staged.tombstones += entries.length
    })
    this.#hasTombstones = true
    for (const { identity } of entries) this.#unflushed.add(identity)
    return flushed
  }

  /** Deletes entries that the log holds, for good or leaving tombstones. Calls must not overlap. */
  remove(entries: Entry[], leaving: 'nothing' | 'tombstones'): Promise<void> {
    return this.#remove(
      entries,
      ({ envelope }) => (leaving === 'tombstones' ? envelope.sender : undefined),
      [],
    )
  }

  /**
   * Leaves a lasting tombstone for each of some entries, whether or not they have arrived, and has their content erased from the
   * store's files. Calls must not overlap with those that delete.
   */
  async retract(entries: { timestamp: number; identity: string }[]): Promise<void> {
    const identities = new Map(
      entries.map(({ timestamp, identity }) => [keyOf(timestamp, identity), identity]),
    )
    while (entries.some(({ identity }) => this.#unflushed.has(identity))) await this.append([])
    const places = [...identities].map(([key, identity]) => ({ key, identity, place: this.order.get(key) }))
    const absent = places.filter(({ place }) => !place || ('author' in place && place.author !== RETRACTED))
    if (absent.length > 0) {
      const flushed = this.#commit(0, false, (batch) => {
        for (const { key, identity, place } of absent) {
          if (place) this.order.unstage(batch, key)
          else this.#staged.tombstones++
          this.order.stage(batch, key, { author: RETRACTED })
          this.#staged.tombstoned.push(identity)
        }
      })
      this.#hasTombstones = true
      for (const { identity } of absent) this.#unflushed.add(identity)
      await flushed
    }
    const held = places.flatMap(({ place }) => (place && 'storedSeq' in place ? place.storedSeq : []))
    if (held.length === 0) return
    const rows = await this.rowsAt(held)
    const erasing = held.map((storedSeq) => this.#eraser.erasing(this.#entries.rangeOf(storedSeq)))
    await this.words.erase(rows, (words) =>
      this.#remove(rows.map(entryOf), () => RETRACTED, [...words, ...erasing]),
    )
  }

  /** Deletes tombstones that the log holds, by their keys. Calls must not overlap. */
  removeTombstones(keys: string[]): Promise<void> {
    return this.#commit(0, false, (batch) => {
      for (const key of keys) this.order.unstage(batch, key)
      this.#staged.tombstones -= keys.length
    })
  }

  /** Leaves the next storedSeqs empty. */
  skip(length: number, why: Hole['why']): Promise<void> {
    const first = this.tip + this.#queuedSeqs + 1
    const flushed = this.#commit(0, false, (batch) => {
      this.#entries.stageHole(batch, { first, last: first + length - 1, why })
      this.#staged.holes += length
      this.#staged.skipped += length
    })
    this.#queuedSeqs += length
    return flushed
  }

  seal(batch: Batch): void {
    this.authors.stage(batch, this.#staged.entries)
    if (this.#staged.holes || this.#staged.tombstones)
      batch.put(this.#absencesKey, JSON.stringify(this.#absencesOnceWritten()))
    this.order.seal(batch)
  }

  publish(): void {
    const { entries, tombstoned, skipped, holes } = this.#staged
    this.order.publish()
    this.#absences = this.#absencesOnceWritten()
    this.#staged = nothingStaged()
    this.#queuedSeqs -= entries.length + skipped
    for (const identity of tombstoned) this.#unflushed.delete(identity)
    for (const { identity } of entries) this.#unflushed.delete(identity)
    if (holes > 0) this.#newest = []
    if (entries.length === 0) return

    if (this.#unflushed.size === 0) this.authors.trim()
    this.#newest = holes === 0 && wireLengthOf(entries) <= LIMITS.pageBytes ? entries : []
    env.setImmediate(() => {
      if (this.#newest === entries) this.#newest = []
    })
    for (const listener of this.#listeners) this.#committer.notify(() => listener(entries))
    this.growth.notify()
  }

  tidy(): Promise<void> {
    return this.order.tidy()
  }

  /** Calls `listener` after each commit that adds entries. Returns a function that stops it. */
  onGrowth(listener: (entries: VerifiedEntry[]) => void): () => void {
    this.#listeners.add(listener)
    return (): void => void this.#listeners.delete(listener)
  }

  /** One page of the rows after a storedSeq, which is empty only if there are none. Large entries make it shorter than `limit`. */
  async rows(after: number, limit: number = LIMITS.pageEntries): Promise<Row[]> {
    if (this.tip <= after || limit === 0) return []
    const skipped = after - (this.tip - this.#newest.length)
    if (skipped < 0) return this.#entries.after(after, this.tip, limit)
    const newest = this.#newest.slice(skipped, skipped + limit)
    return newest.map(({ wire }, index) => ({ storedSeq: after + index + 1, wire }))
  }

  async read(after: number, limit?: number): Promise<Entry[]> {
    return (await this.rows(after, limit)).map(entryOf)
  }

  /** The earliest storedSeq among the last `limit` entries at or below one. Undefined if there are none. */
  async earliestOfLast(storedSeq: number, limit: number): Promise<number | undefined> {
    const last = Math.min(storedSeq, this.tip)
    if (last === 0 || limit === 0) return undefined
    if (this.#absences.holes === 0) return Math.max(1, last - limit + 1)
    let earliest: number | undefined
    let left = limit
    for await (const row of this.backwards(last)) {
      earliest = row.storedSeq
      if (--left === 0) break
    }
    return earliest
  }

  /** The entries after a storedSeq, with any that arrive meanwhile. It reads up to `step` at a time. */
  async *forwards(after: number, step?: number): AsyncGenerator<Entry> {
    for (let page = await this.read(after, step); page.length > 0; ) {
      yield* page
      page = await this.read((page.at(-1) as Entry).storedSeq, step)
    }
  }

  /** The rows at or below a storedSeq, the newest first. */
  backwards(storedSeq: number = this.tip): AsyncGenerator<Row> {
    return this.#entries.downFrom(storedSeq)
  }

  /** Whether a reader can go on from this storedSeq and miss nothing. */
  async isCursor(storedSeq: number): Promise<boolean> {
    if (storedSeq > this.tip) return false
    if (storedSeq === 0 || this.#absences.holes === 0) return true
    const hole = await this.#entries.holeAround(storedSeq)
    return hole?.why !== 'void' || hole.last === storedSeq
  }

  /** The rows at storedSeqs up to the tip, less those that have gone. */
  rowsAt(storedSeqs: number[]): Promise<Row[]> {
    return this.#entries.at(storedSeqs)
  }

  /** The rows under a tag, a page at a time. */
  async *tagged(tag: string, walk: Walk = {}): AsyncGenerator<Row[]> {
    for await (const storedSeqs of this.tags.pages(tag, walk)) {
      const rows = await this.rowsAt(storedSeqs)
      // All may have been deleted since the page was read.
      if (rows.length > 0) yield rows
    }
  }

  /** Takes a tag off an entry, unless the disk is full. This is not flushed, so a crash may undo it. */
  async untag(tag: string, storedSeq: number): Promise<void> {
    if (this.#db.hasFailed || this.#quota.isDiskLow()) return
    const batch = this.#db.batch()
    this.tags.unstage(batch, tag, storedSeq)
    await batch.write()
  }

  async entriesAt(storedSeqs: number[]): Promise<Entry[]> {
    return (await this.rowsAt(storedSeqs)).map(entryOf)
  }

  #commit(bytes: number, isContent: boolean, stage: (batch: Batch) => void): Promise<void> {
    return this.#committer.commit({ bytes, isContent, mirror: this, stage })
  }

  /** `authorOf` gives what an entry's tombstone says, if it leaves one. */
  async #remove(
    entries: Entry[],
    authorOf: (entry: Entry) => string | undefined,
    also: Change[],
  ): Promise<void> {
    const tombstones = entries.filter(authorOf).length
    this.#hasTombstones ||= tombstones > 0
    await this.#commit(0, false, (batch) => {
      this.#entries.unstage(
        batch,
        entries.map(({ storedSeq }) => storedSeq),
      )
      for (const entry of entries) {
        const [{ envelope, storedSeq }, author] = [entry, authorOf(entry)]
        const key = keyOf(envelope.timestamp, entryIdentity(envelope))
        this.order.unstage(batch, key)
        if (author) this.order.stage(batch, key, { author })
        for (const tag of tagsOf(envelope)) this.tags.unstage(batch, tag, storedSeq)
        this.#openings.unstage(batch, this.name, envelope, storedSeq)
      }
      for (const change of also) change.stage(batch)
      this.#staged.holes += entries.length
      this.#staged.tombstones += tombstones
    })
  }

  #stageEntry(batch: Batch, entry: VerifiedEntry, storedSeq: number): void {
    const { envelope, identity, wire } = entry
    this.#entries.stage(batch, { storedSeq, wire })
    this.order.stage(batch, keyOf(envelope.timestamp, identity), {
      storedSeq,
      bytes: Buffer.byteLength(wire),
    })
    for (const tag of tagsOf(envelope)) this.tags.stage(batch, tag, storedSeq)
    this.#openings.stage(batch, this.name, envelope, storedSeq)
    this.#staged.entries.push(entry)
  }

  #absencesOnceWritten(): Absences {
    const { holes, tombstones } = this.#absences
    return { holes: holes + this.#staged.holes, tombstones: tombstones + this.#staged.tombstones }
  }
}

function wireLengthOf(entries: VerifiedEntry[]): number {
  return entries.reduce((sum, { wire }) => sum + wire.length, 0)
}

/** `tombstoned` holds identities, and `skipped` is the part of `holes` that lies past the tip. */
function nothingStaged(): Absences & { entries: VerifiedEntry[]; tombstoned: string[]; skipped: number } {
  return { entries: [], tombstoned: [], skipped: 0, holes: 0, tombstones: 0 }
}
