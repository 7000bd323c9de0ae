// A hub's own numbering of the entries that passed its gate. It points into the node's logs, and never changes.
import { EventEmitter, once } from 'node:events'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry, Envelope } from '../../protocol/swarmrelay/envelope.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { numberKey } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { Book, Books } from './books.js'
import type { Catalog } from './catalog.js'

/** An envelope as a hub gives it. */
export type HubEnvelope = Envelope & { storedSeq: number; encrypted: boolean }

export interface Place {
  channel: string
  /** In the hub's record, and in the node's log. */
  storedSeq: number
  logSeq: number
}

export function numbered(envelope: Envelope, storedSeq: number): HubEnvelope {
  return { ...envelope, storedSeq, encrypted: envelope.encrypted === true }
}

export class HubRecord {
  readonly #store: Store
  readonly #catalog: Catalog
  readonly #lines: Book<[logSeq: number, bytes: number]>
  readonly #places: Book<Place>
  readonly #growth = new EventEmitter().setMaxListeners(0)

  constructor(books: Books, store: Store, catalog: Catalog) {
    this.#store = store
    this.#catalog = catalog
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
    this.#lines.set(lineName(channel.name, place.storedSeq), [logSeq, JSON.stringify(envelope).length])
    this.#places.set(envelope.id, place)
    return place
  }

  /** Call it once what was appended is on disk. */
  announce(channel: string): void {
    this.#growth.emit(`#${channel}`)
  }

  tipOf(channel: string): number {
    return this.#catalog.find(channel)?.messageCount ?? 0
  }

  /** Resolves when there is something after `storedSeq`, or when `signal` aborts. */
  async untilBeyond(channel: string, storedSeq: number, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && this.tipOf(channel) <= storedSeq)
      await once(this.#growth, `#${channel}`, { signal }).catch(() => {})
  }

  /** Oldest first. Without `after`, the newest. Large envelopes make the page shorter. */
  async page(channel: string, after: number | undefined, limit: number): Promise<HubEnvelope[]> {
    const tip = this.tipOf(channel)
    const start = after ?? Math.max(0, tip - limit)
    if (start >= tip) return []
    const rows = await this.#lines.saved.after(lineName(channel, start), Math.min(limit, tip - start))
    const lines = rows.map(([, [logSeq, bytes]], index) => ({ logSeq, bytes, storedSeq: start + index + 1 }))
    let room: number = LIMITS.pageBytes
    const kept = (after === undefined ? lines.reverse() : lines).filter(({ bytes }) => {
      room -= bytes
      return room >= 0
    })
    return this.read(channel, after === undefined ? kept.reverse() : kept)
  }

  async read(channel: string, places: Omit<Place, 'channel'>[]): Promise<HubEnvelope[]> {
    const log = this.#store.log(channel) as ChannelLog
    const entries = await log.entriesAt(places.map(({ logSeq }) => logSeq))
    return places.map(({ storedSeq }, index) => numbered((entries[index] as Entry).envelope, storedSeq))
  }

  async at(place: Place): Promise<HubEnvelope> {
    return (await this.read(place.channel, [place]))[0] as HubEnvelope
  }
}

function lineName(channel: string, storedSeq: number): string {
  return `${channel}|${numberKey(storedSeq)}`
}
