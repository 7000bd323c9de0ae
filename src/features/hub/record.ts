// A hub's own numbering of the entries that passed its gate. It points into the node's logs.
import { EventEmitter, once } from 'node:events'
import { LIMITS } from '../../protocol/limits.js'
import { entryIdentity } from '../../protocol/swarmrelay/entry.js'
import type { Entry, Envelope } from '../../protocol/swarmrelay/envelope.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { numberKey } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { Book, Books } from './books.js'
import type { Catalog } from './catalog.js'
import type { Placeholders } from './placeholders.js'

/** An envelope as a hub gives it. */
export type HubEnvelope = Envelope & { storedSeq: number; encrypted: boolean }

export interface Place {
  channel: string
  /** In the hub's record, and in the node's log. */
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

export class HubRecord {
  readonly #store: Store
  readonly #catalog: Catalog
  readonly #placeholders: Placeholders
  readonly #lines: Book<[logSeq: number, bytes: number]>
  readonly #places: Book<Place & { mark: string }>
  /** By channel, the line up to which all is known to have left the log. */
  readonly #goneUpTo = new Map<string, number>()
  readonly #growth = new EventEmitter().setMaxListeners(0)

  constructor(books: Books, store: Store, catalog: Catalog, placeholders: Placeholders) {
    this.#store = store
    this.#catalog = catalog
    this.#placeholders = placeholders
    this.#lines = books.open('hubLines')
    this.#places = books.open('hubIds')
  }

  /** In a record, an id names one envelope in all channels. */
  placeOf(id: string): Place | undefined {
    return this.#places.get(id)
  }

  /** Within `Books.write`. */
  append({ envelope, storedSeq: logSeq }: Entry, now: number): Place {
    const channel = this.#catalog.draft(envelope.channel)
    const place = { channel: channel.name, storedSeq: channel.messageCount + 1, logSeq }
    this.#catalog.save({ ...channel, messageCount: place.storedSeq, lastMessageAt: now })
    return this.#file(envelope, place)
  }

  /** Within `Books.write`. Gives an envelope its old number, if it had left the log and has been fetched again. */
  relocate({ envelope, storedSeq: logSeq }: Entry): Place | undefined {
    const old = this.#places.get(envelope.id)
    if (old?.mark !== markOf(envelope) || old.logSeq >= logSeq) return undefined
    this.#goneUpTo.delete(old.channel)
    return this.#file(envelope, { channel: old.channel, storedSeq: old.storedSeq, logSeq })
  }

  #file(envelope: Envelope, place: Place): Place {
    this.#lines.set(lineName(place.channel, place.storedSeq), [place.logSeq, JSON.stringify(envelope).length])
    this.#places.set(envelope.id, { ...place, mark: markOf(envelope) })
    return place
  }

  /** Call it once what was appended is on disk. */
  announce(channel: string): void {
    this.#growth.emit(`#${channel}`)
  }

  tipOf(channel: string): number {
    return this.#catalog.find(channel)?.messageCount ?? 0
  }

  /** It rises whenever entries leave the channel's log. */
  deletionsIn(channel: string): number {
    const log = this.#store.log(channel)
    return log ? log.tip - log.count : 0
  }

  /** Resolves when a higher number than `storedSeq` has been given out, or when `signal` aborts. */
  async untilBeyond(channel: string, storedSeq: number, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && this.tipOf(channel) <= storedSeq)
      await once(this.#growth, `#${channel}`, { signal }).catch(() => {})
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
    const gone = this.#goneUpTo.get(channel) ?? 0
    for (let start = Math.max(after, gone), size = limit; ; size = LIMITS.pageEntries) {
      const { numbers, held } = await this.#span(channel, start, size)
      if (numbers.length === 0 || held.length > 0) return held.slice(0, limit)
      start += numbers.length
      if (after <= gone) this.#goneUpTo.set(channel, start)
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
    const lines = await this.#lines.saved.getMany(wanted.map((storedSeq) => lineName(channel, storedSeq)))
    let room: number = LIMITS.pageBytes
    const fitting = wanted
      // A repair may have dropped a line.
      .map((storedSeq, index) => ({ storedSeq, line: lines[index] }))
      .filter(({ line }) => {
        room -= line?.[1] ?? 0
        return room >= 0
      })
      .sort((a, b) => a.storedSeq - b.storedSeq)
    const places = fitting.flatMap(({ storedSeq, line }) => (line ? { storedSeq, logSeq: line[0] } : []))
    return { numbers: fitting.map(({ storedSeq }) => storedSeq), held: await this.read(channel, places) }
  }

  async read(channel: string, places: Omit<Place, 'channel'>[]): Promise<HubEnvelope[]> {
    const log = this.#store.log(channel) as ChannelLog
    const entries = await log.entriesAt(places.map(({ logSeq }) => logSeq))
    const numbers = new Map(places.map(({ logSeq, storedSeq }) => [logSeq, storedSeq]))
    return entries.map(({ envelope, storedSeq }) => numbered(envelope, numbers.get(storedSeq) as number))
  }

  /** Undefined if it has left the log. */
  async at(place: Place): Promise<HubEnvelope | undefined> {
    return (await this.read(place.channel, [place]))[0]
  }
}

/** Tells an envelope from another that took its id. */
function markOf(envelope: Envelope): string {
  return entryIdentity(envelope).slice(0, 32)
}

function lineName(channel: string, storedSeq: number): string {
  return `${channel}|${numberKey(storedSeq)}`
}
