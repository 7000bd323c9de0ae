// A hub's record: the entries that it has accepted, numbered without gaps. It stores pointers into the node's logs.
import { type Wait, Waiter } from '../../core/async/waiter.js'
import { LIMITS } from '../../protocol/limits.js'
import { entryIdentity } from '../../protocol/swarmrelay/entry.js'
import type { Entry, Envelope } from '../../protocol/swarmrelay/envelope.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { numberKey } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { Catalog } from './catalog.js'
import type { Placeholders } from './placeholders.js'
import type { StagedTable, Transactions } from './transactions.js'

/** An envelope as a hub gives it. */
export type HubEnvelope = Envelope & { storedSeq: number; encrypted: boolean }

export interface Position {
  channel: string
  /** `storedSeq` is the envelope's number in the hub's record, and `logSeq` its number in the node's log. */
  storedSeq: number
  logSeq: number
}

/** Consecutive numbers of one channel, and the envelopes that the node still holds among them. */
interface Span {
  numbers: number[]
  held: HubEnvelope[]
}

export function numbered(envelope: Envelope, storedSeq: number): HubEnvelope {
  return { ...envelope, storedSeq, encrypted: envelope.encrypted === true }
}

export class RecordIndex {
  readonly #store: Store
  readonly #catalog: Catalog
  readonly #placeholders: Placeholders
  readonly #byNumber: StagedTable<[logSeq: number, bytes: number]>
  /** `mark` is the stored name of the envelope's fingerprint. */
  readonly #byId: StagedTable<Position & { mark: string }>
  /** For each channel, the number up to which every envelope is known to be deleted. */
  readonly #deletedUpTo = new Map<string, number>()
  readonly #growth = new Waiter()

  constructor(transactions: Transactions, store: Store, catalog: Catalog, placeholders: Placeholders) {
    this.#store = store
    this.#catalog = catalog
    this.#placeholders = placeholders
    this.#byNumber = transactions.open('hubLines')
    this.#byId = transactions.open('hubIds')
  }

  /** In a record, an id names one envelope in all channels. */
  positionOf(id: string): Position | undefined {
    return this.#byId.get(id)
  }

  /** Gives an entry the channel's next number. Call it in a transaction. */
  append({ envelope, storedSeq: logSeq }: Entry, now: number): Position {
    const channel = this.#catalog.staged(envelope.channel)
    const position = { channel: channel.name, storedSeq: channel.messageCount + 1, logSeq }
    this.#catalog.save({ ...channel, messageCount: position.storedSeq, lastMessageAt: now })
    return this.#save(envelope, position)
  }

  /** Gives an envelope its old number, if it was deleted and has been fetched again. Call it in a transaction. */
  relocate({ envelope, storedSeq: logSeq }: Entry): Position | undefined {
    const old = this.#byId.get(envelope.id)
    if (old?.mark !== fingerprintOf(envelope) || old.logSeq >= logSeq) return undefined
    this.#deletedUpTo.delete(old.channel)
    return this.#save(envelope, { channel: old.channel, storedSeq: old.storedSeq, logSeq })
  }

  #save(envelope: Envelope, position: Position): Position {
    const { channel, storedSeq, logSeq } = position
    this.#byNumber.set(rowName(channel, storedSeq), [logSeq, JSON.stringify(envelope).length])
    this.#byId.set(envelope.id, { ...position, mark: fingerprintOf(envelope) })
    return position
  }

  /** Call it once what was appended is on disk. */
  notifyReaders(channel: string): void {
    this.#growth.notify(channel)
  }

  tipOf(channel: string): number {
    return this.#catalog.find(channel)?.messageCount ?? 0
  }

  /** It rises whenever entries leave the channel's log. */
  deletionsIn(channel: string): number {
    const log = this.#store.log(channel)
    return log ? log.tip - log.count : 0
  }

  /** Resolves when a higher number than `storedSeq` has been given out, the time is up, or the signal aborts. */
  async untilBeyond(channel: string, storedSeq: number, wait: Wait): Promise<void> {
    const isBeyond = (): boolean => this.tipOf(channel) > storedSeq
    await this.#growth.until(isBeyond, Boolean, { ...wait, key: channel }).catch((error) => {
      if (!wait.signal?.aborted) throw error
    })
  }

  /**
   * Consecutive numbers, oldest first, with a placeholder for each envelope that has gone. Without
   * `after`, the newest. Large envelopes make the page shorter.
   */
  async page(channel: string, after: number | undefined, limit: number): Promise<HubEnvelope[]> {
    const { numbers, held } = await this.#span(channel, after, limit)
    const byNumber = new Map(held.map((envelope) => [envelope.storedSeq, envelope]))
    return numbers.map((n) => byNumber.get(n) ?? numbered(this.#placeholders.at(channel, n), n))
  }

  /** As `page`, but it leaves out what has gone. With `after`, it is empty only at the end. */
  async heldPage(channel: string, after: number | undefined, limit: number): Promise<HubEnvelope[]> {
    if (after === undefined) return (await this.#span(channel, undefined, limit)).held
    const gone = this.#deletedUpTo.get(channel) ?? 0
    for (let start = Math.max(after, gone), size = limit; ; size = LIMITS.pageEntries) {
      const { numbers, held } = await this.#span(channel, start, size)
      if (numbers.length === 0 || held.length > 0) return held.slice(0, limit)
      start += numbers.length
      if (after <= gone) this.#deletedUpTo.set(channel, start)
    }
  }

  async #span(channel: string, after: number | undefined, limit: number): Promise<Span> {
    const tip = this.tipOf(channel)
    const length = Math.min(limit, tip - (after ?? 0))
    if (length <= 0) return { numbers: [], held: [] }
    // The newest are listed backwards, so that a full page is cut at its old end.
    const wanted = Array.from({ length }, (_, index) =>
      after === undefined ? tip - index : after + 1 + index,
    )
    const rows = await this.#byNumber.saved.getMany(wanted.map((storedSeq) => rowName(channel, storedSeq)))
    let room: number = LIMITS.pageBytes
    const fitting = wanted
      // A repair may have dropped a row.
      .map((storedSeq, index) => ({ storedSeq, row: rows[index] }))
      .filter(({ row }) => {
        room -= row?.[1] ?? 0
        return room >= 0
      })
      .sort((a, b) => a.storedSeq - b.storedSeq)
    const positions = fitting.flatMap(({ storedSeq, row }) => (row ? { storedSeq, logSeq: row[0] } : []))
    return { numbers: fitting.map(({ storedSeq }) => storedSeq), held: await this.read(channel, positions) }
  }

  async read(channel: string, positions: Omit<Position, 'channel'>[]): Promise<HubEnvelope[]> {
    const log = this.#store.log(channel) as ChannelLog
    const entries = await log.entriesAt(positions.map(({ logSeq }) => logSeq))
    const numbers = new Map(positions.map(({ logSeq, storedSeq }) => [logSeq, storedSeq]))
    return entries.map(({ envelope, storedSeq }) => numbered(envelope, numbers.get(storedSeq) as number))
  }

  /** Undefined if it has left the log. */
  async at(position: Position): Promise<HubEnvelope | undefined> {
    return (await this.read(position.channel, [position]))[0]
  }
}

/** Tells an envelope from another that took its id. */
function fingerprintOf(envelope: Envelope): string {
  return entryIdentity(envelope).slice(0, 32)
}

function rowName(channel: string, storedSeq: number): string {
  return `${channel}|${numberKey(storedSeq)}`
}
