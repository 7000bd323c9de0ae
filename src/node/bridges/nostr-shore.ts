// A Nostr relay as the other side of a bridge. A relay has no cursor, only the dates that events claim.
import { EventEmitter, once } from 'node:events'
import { setTimeout as delay, setImmediate } from 'node:timers/promises'
import { isRefusal } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { checkEntry, type VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import {
  carrying,
  contentOf,
  entryIn,
  KIND,
  type NostrEvent,
  type NostrKey,
} from '../../protocol/swarmrelay/nostr.js'
import type { Lane, Shore, Unfit } from './lane.js'
import { NostrClient, sizeOf } from './nostr-client.js'

/** How far before its cursor a bridge reads again, since other clocks differ from this one. */
const OVERLAP_SECONDS = 3600
const PAGE_EVENTS = 500

export class NostrShore implements Shore {
  readonly #url: string
  readonly #key: NostrKey
  #connecting: Promise<NostrClient> | undefined

  constructor(url: string, key: NostrKey) {
    this.#url = url
    this.#key = key
  }

  close(): void {
    this.#connecting?.then(
      (client) => client.close(),
      () => {},
    )
  }

  /** Paced, because a reader pages by the second, and cannot get past one that holds more than a page. */
  async push(entry: Entry, signal: AbortSignal): Promise<string | undefined> {
    const client = await this.#client(signal)
    const pace = delay(1000 / LIMITS.nostrEventsPerSecond)
    const refusal = await client.publish(this.#key.sign(carrying(entry), Date.now()))
    await pace
    return refusal
  }

  /** It listens before it reads the past, so that nothing falls between the two. */
  async pull(lane: Lane, signal: AbortSignal): Promise<void> {
    const client = await this.#client(signal)
    const filter = { kinds: [KIND.entry], '#t': [lane.log.name] }
    const news = new EventEmitter()
    const waiting: NostrEvent[] = []
    let waitingBytes = 0
    const live = client.subscribe({ ...filter, limit: 1 }, (event) => {
      waitingBytes += sizeOf(event)
      if (waitingBytes > LIMITS.bridgeAnswerBytes) client.close()
      else waiting.push(event)
      news.emit('event')
    })
    let end: unknown
    live.ended.catch((error) => {
      end = error
      news.emit('event')
    })
    try {
      await live.stored
      // What came so far is stored, and is found again with the past.
      waiting.length = waitingBytes = 0
      await this.#readPast(client, filter, lane, signal)
      for (;;) {
        if (waiting.length === 0 && !end) await once(news, 'event', { signal })
        if (end) throw end
        const position = Math.floor(Date.now() / 1000)
        waitingBytes = 0
        await lane.receive(await this.#proved(waiting.splice(0), lane, signal), { position })
      }
    } finally {
      live.close()
    }
  }

  /** A relay gives the newest first. Pages are gathered, so that the log gets them in their order. */
  async #readPast(client: NostrClient, filter: object, lane: Lane, signal: AbortSignal): Promise<void> {
    const position = Math.floor(Date.now() / 1000)
    const since = Math.max(0, lane.progress.pulled.position - OVERLAP_SECONDS)
    let gathered: NostrEvent[] = []
    let bytes = 0
    let seen = new Set<string>()
    for (let until: number | undefined; until === undefined || until >= since; ) {
      const page = (await client.query({ ...filter, since, until, limit: PAGE_EVENTS })).filter(
        ({ created_at }) => created_at <= (until ?? Infinity),
      )
      if (page.length === 0) break
      const oldest = page.reduce((least, { created_at }) => Math.min(least, created_at), Infinity)
      for (const event of page.filter(({ id }) => !seen.has(id))) {
        gathered.push(event)
        bytes += sizeOf(event)
      }
      // The oldest second is asked for again, since the page may have ended inside it.
      until = oldest === until ? oldest - 1 : oldest
      seen = new Set(page.map(({ id }) => id))
      if (bytes <= LIMITS.bridgeAnswerBytes) continue
      await lane.receive(await this.#proved(gathered, lane, signal))
      gathered = []
      bytes = 0
    }
    await lane.receive(await this.#proved(gathered, lane, signal), { position })
  }

  /** A Schnorr signature is slow to check, so what the log holds already is dropped first. */
  async #proved(
    events: NostrEvent[],
    { log }: Lane,
    signal: AbortSignal,
  ): Promise<(VerifiedEntry | Unfit)[]> {
    const entries: VerifiedEntry[] = []
    const unfit: Unfit[] = []
    for (const event of events) {
      await setImmediate(undefined, { signal })
      const unproved = checkEntry(contentOf(event))
      if (!isRefusal(unproved) && log.holds(unproved)) continue
      const entry = entryIn(event)
      if (typeof entry === 'string') unfit.push({ id: event.id, message: entry })
      else entries.push(entry)
    }
    entries.sort(({ envelope: a }, { envelope: b }) => a.timestamp - b.timestamp || a.sequence - b.sequence)
    return [...entries, ...unfit]
  }

  /** All of a bridge's channels share one connection. */
  async #client(signal: AbortSignal): Promise<NostrClient> {
    const earlier = this.#connecting
    const client = await earlier?.catch(() => undefined)
    if (client && !client.isClosed) return client
    signal.throwIfAborted()
    if (this.#connecting === earlier) this.#connecting = NostrClient.open(this.#url, signal)
    return this.#connecting as Promise<NostrClient>
  }
}
