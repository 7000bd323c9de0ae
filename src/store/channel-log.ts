import { LIMITS } from '../protocol/limits.js'
import { fingerprintOf, keyOf } from '../protocol/reconcile/keys.js'
import type { CheckedEntry, VerifiedEntry } from '../protocol/swarmrelay/entry.js'
import type { Entry } from '../protocol/swarmrelay/envelope.js'
import { tagsOf } from '../protocol/tags.js'
import type { Committer, Mirror } from './committer.js'
import { type Batch, type Database, seqKey, seqOf, TABLE } from './database.js'
import { OrderIndex } from './order-index.js'
import { TagIndex, type Walk } from './tag-index.js'
import { WordIndex } from './word-index.js'

const REMEMBERED_HEADS = 256

/** An entry as it is stored. */
export interface Row {
  storedSeq: number
  wire: string
}

export function entryOf({ storedSeq, wire }: Row): Entry {
  const { envelope, senderPublicKey } = JSON.parse(wire)
  return { envelope, senderPublicKey, storedSeq }
}

/** One channel's entries in order of arrival, and their indexes. Readers see only what is on disk. */
export class ChannelLog implements Mirror {
  readonly name: string
  readonly order: OrderIndex
  readonly tags: TagIndex
  readonly words: WordIndex
  readonly #db: Database
  readonly #committer: Committer
  readonly #entryPrefix: string
  readonly #authorPrefix: string
  /** The identities that are queued for writing. */
  readonly #unflushed = new Set<string>()
  /** The highest sequence of some recent authors, and of all who have an entry in the queue. */
  readonly #recentHeads = new Map<string, number>()
  readonly #listeners = new Set<(entries: VerifiedEntry[]) => void>()
  #staged: VerifiedEntry[] = []
  /** The last commit's entries, if they fit a page, for the followers that it wakes. They are dropped in the next turn. */
  #newest: VerifiedEntry[] = []

  constructor(db: Database, committer: Committer, name: string, number: number) {
    const channelKey = number.toString(16).padStart(8, '0')
    this.name = name
    this.order = new OrderIndex(db, channelKey)
    this.tags = new TagIndex(db, channelKey)
    this.words = new WordIndex(db, channelKey, this)
    this.#db = db
    this.#committer = committer
    this.#entryPrefix = TABLE.entries + channelKey
    this.#authorPrefix = TABLE.authors + channelKey
  }

  /** Also the newest storedSeq. */
  get count(): number {
    return this.order.summary.count
  }

  get digest(): string {
    return fingerprintOf(this.order.summary)
  }

  /** Whether the entry is stored or queued. */
  holds({ identity, envelope, senderPublicKey }: CheckedEntry): boolean {
    if (envelope.sequence > (this.#recentHeads.get(senderPublicKey) ?? Infinity)) return false
    return this.#unflushed.has(identity) || this.order.has(keyOf(envelope.timestamp, identity))
  }

  /** Undefined until it is on disk. */
  storedSeqOf({ identity, envelope }: CheckedEntry): number | undefined {
    return this.order.storedSeqOf(keyOf(envelope.timestamp, identity))
  }

  /** An author's highest sequence, stored or queued; -1 if there is none. */
  headOf(publicKey: string): number {
    return this.#recentHeads.get(publicKey) ?? Number(this.#db.getSync(this.#authorPrefix + publicKey) ?? -1)
  }

  /**
   * Queues distinct entries that the log does not hold. Resolves to the storedSeq of the first, once
   * they and all that was queued earlier are on disk.
   * @throws {RookeryError} at once if the store takes no more.
   */
  append(entries: VerifiedEntry[]): Promise<number> {
    const first = this.count + this.#unflushed.size + 1
    const flushed = this.#committer.commit({
      bytes: entries.reduce((bytes, entry) => bytes + entry.wire.length, 0),
      mirror: this,
      stage: () => this.#staged.push(...entries),
    })
    for (const { identity, senderPublicKey, envelope } of entries) {
      this.#unflushed.add(identity)
      this.#recentHeads.set(senderPublicKey, Math.max(this.headOf(senderPublicKey), envelope.sequence))
    }
    return flushed.then(() => first)
  }

  seal(batch: Batch): void {
    const heads = new Map<string, number>()
    for (const [index, { envelope, senderPublicKey, identity, wire }] of this.#staged.entries()) {
      const storedSeq = this.count + index + 1
      batch.put(this.#entryPrefix + seqKey(storedSeq), wire)
      this.order.stage(batch, keyOf(envelope.timestamp, identity), {
        storedSeq,
        bytes: Buffer.byteLength(wire),
      })
      for (const tag of tagsOf(envelope)) this.tags.stage(batch, tag, storedSeq)
      heads.set(senderPublicKey, Math.max(heads.get(senderPublicKey) ?? -1, envelope.sequence))
    }
    for (const [publicKey, head] of heads) {
      const key = this.#authorPrefix + publicKey
      if (head > Number(this.#db.getSync(key) ?? -1)) batch.put(key, String(head))
    }
    this.order.seal(batch)
  }

  publish(): void {
    if (this.#staged.length === 0) return
    this.order.publish()
    for (const { identity } of this.#staged) this.#unflushed.delete(identity)
    if (this.#unflushed.size === 0 && this.#recentHeads.size > REMEMBERED_HEADS) this.#recentHeads.clear()
    const entries = this.#staged
    this.#staged = []
    this.#newest =
      entries.reduce((bytes, { wire }) => bytes + wire.length, 0) <= LIMITS.pageBytes ? entries : []
    setImmediate(() => {
      if (this.#newest === entries) this.#newest = []
    })
    for (const listener of this.#listeners) listener(entries)
  }

  tidy(): Promise<void> {
    return this.order.tidy()
  }

  /** Calls `listener` after each commit that adds entries. Returns a function that stops it. */
  onGrowth(listener: (entries: VerifiedEntry[]) => void): () => void {
    this.#listeners.add(listener)
    return (): void => void this.#listeners.delete(listener)
  }

  /** One page of the rows after a storedSeq. Large entries make a page shorter than `limit`. */
  async rows(after: number, limit: number = LIMITS.pageEntries): Promise<Row[]> {
    const last = Math.min(after + limit, this.count)
    if (last <= after) return []
    const skipped = after - (this.count - this.#newest.length)
    if (skipped >= 0) {
      const newest = this.#newest.slice(skipped, skipped + limit)
      return newest.map(({ wire }, index) => ({ storedSeq: after + index + 1, wire }))
    }
    const iterator = this.#db.iterator({
      gt: this.#entryPrefix + seqKey(after),
      lte: this.#entryPrefix + seqKey(last),
      ...{ highWaterMarkBytes: LIMITS.pageBytes },
    })
    const rows = await iterator.nextv(last - after).finally(() => iterator.close())
    return rows.map(([key, wire]) => ({ storedSeq: seqOf(key), wire }))
  }

  async read(after: number, limit?: number): Promise<Entry[]> {
    return (await this.rows(after, limit)).map(entryOf)
  }

  /** The rows at storedSeqs that the log holds. */
  async rowsAt(storedSeqs: number[]): Promise<Row[]> {
    const wires = await this.#db.getMany(storedSeqs.map((storedSeq) => this.#entryPrefix + seqKey(storedSeq)))
    return wires.map((wire, index) => ({ storedSeq: storedSeqs[index] as number, wire }))
  }

  /** The rows under a tag, a page at a time. */
  async *tagged(tag: string, walk: Walk = {}): AsyncGenerator<Row[]> {
    for await (const storedSeqs of this.tags.pages(tag, walk)) yield this.rowsAt(storedSeqs)
  }

  /** The public keys of all who have posted. */
  async authors(): Promise<string[]> {
    const keys = await this.#db
      .keys({ gte: this.#authorPrefix, lt: this.#authorPrefix + 'ff'.repeat(33) })
      .all()
    return keys.map((key) => key.slice(this.#authorPrefix.length))
  }

  async entriesAt(storedSeqs: number[]): Promise<Entry[]> {
    return (await this.rowsAt(storedSeqs)).map(entryOf)
  }
}
