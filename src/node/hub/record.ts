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
  readonly #places: Book<Place & { mark: string }>
  /** By channel, the line up to which all is known to have left the log. */
  readonly #goneUpTo = new Map<string, number>()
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

  /** Resolves when there is something after `storedSeq`, or when `signal` aborts. */
  async untilBeyond(channel: string, storedSeq: number, signal: AbortSignal): Promise<void> {
    for (let seen = storedSeq; !signal.aborted; ) {
      const tip = this.tipOf(channel)
      if (tip <= seen) await once(this.#growth, `#${channel}`, { signal }).catch(() => {})
      else if ((await this.page(channel, seen, 1)).length > 0) return
      else seen = tip
    }
  }

  /** Oldest first. Without `after`, the newest. Large envelopes make the page shorter, and so do those that have gone. */
  async page(channel: string, after: number | undefined, limit: number): Promise<HubEnvelope[]> {
    if (after === undefined) return (await this.#among(channel, undefined, limit)).found
    const gone = this.#goneUpTo.get(channel) ?? 0
    for (
      let start = Math.max(after, gone), size = limit;
      start < this.tipOf(channel);
      size = LIMITS.pageEntries
    ) {
      const { found, end } = await this.#among(channel, start, size)
      if (found.length > 0) return found.slice(0, limit)
      if (after <= gone) this.#goneUpTo.set(channel, end)
      start = end
    }
    return []
  }

  /** What is left of up to `limit` lines. `end` is the last of those. */
  async #among(
    channel: string,
    after: number | undefined,
    limit: number,
  ): Promise<{ found: HubEnvelope[]; end: number }> {
    const tip = this.tipOf(channel)
    const start = after ?? Math.max(0, tip - limit)
    const rows =
      start < tip ? await this.#lines.saved.after(lineName(channel, start), Math.min(limit, tip - start)) : []
    const lines = rows
      .filter(([name]) => name.startsWith(`${channel}|`))
      .map(([name, [logSeq, bytes]]) => ({
        logSeq,
        bytes,
        storedSeq: Number(name.slice(channel.length + 1)),
      }))
    let room: number = LIMITS.pageBytes
    const kept = (after === undefined ? lines.reverse() : lines).filter(({ bytes }) => {
      room -= bytes
      return room >= 0
    })
    const found = await this.read(channel, after === undefined ? kept.reverse() : kept)
    return { found, end: kept.at(-1)?.storedSeq ?? tip }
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
