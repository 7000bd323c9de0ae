// A Nostr relay as the other side of a bridge. A relay has no cursor, only the dates that events claim.
import { EventEmitter } from 'node:events'
import { unlessAborted } from '../../core/async/deadline.js'
import { Waiter } from '../../core/async/waiter.js'
import { env, nextTurn, sleep } from '../../core/env.js'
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
import type { Adapter, ChannelLink, InvalidEntry, PushRefusal } from './channel-link.js'
import { NostrClient, type Subscription, sizeOf } from './nostr-client.js'
import { frameBytesOf, limitsOf, type RelayLimits, sizeObjection } from './nostr-limits.js'
import { RetryAfter } from './retry-after.js'

/** How far before its cursor a bridge reads again, since other clocks differ from this one. */
const OVERLAP_SECONDS = 3600
const PAGE_EVENTS = 500
/** A relay that hangs up on a shorter message has some other reason than its size. */
const SMALL_FRAME_BYTES = 8192
/** strfry refuses a whole filter for one longer tag, so a channel with such a name subscribes alone. */
const SHARED_NAME_BYTES = 255

interface Connection {
  client: NostrClient
  limits: RelayLimits
  /** The subscriptions to new events, by their filters. */
  live: Map<string, Promise<Subscription>>
}

export class NostrAdapter implements Adapter {
  readonly #url: string
  readonly #key: NostrKey
  readonly #sharing: string[]
  readonly #retryAfter = new RetryAfter()
  /** Emits each new event under `#` and its channel. */
  readonly #arrivals = new EventEmitter()
  #connecting: Promise<Connection> | undefined

  /** Relays allow few subscriptions, so all of `channels` share one. */
  constructor(url: string, key: NostrKey, channels: string[]) {
    this.#url = url
    this.#key = key
    this.#sharing = channels.filter((name) => Buffer.byteLength(name) <= SHARED_NAME_BYTES)
  }

  close(): void {
    this.#connecting?.then(
      ({ client }) => client.close(),
      () => {},
    )
  }

  /** Events are paced. Readers page by the second, and cannot get past a second with more than a page of events. */
  async push(entry: Entry, signal: AbortSignal): Promise<PushRefusal | undefined> {
    const { client, limits } = await this.#connection(signal)
    const event = this.#key.sign(carrying(entry), env.now())
    const objection = sizeObjection(event, limits)
    if (objection) return { message: objection, isFinal: true }
    const pace = sleep(1000 / LIMITS.nostrEventsPerSecond)
    const refusal = await client.publish(event).catch(async (error) => {
      if (!client.isClosed || !(await this.#hangsUpOn(frameBytesOf(event), signal))) throw error
      return {
        message: `it takes ${frameBytesOf(event)} bytes, and the relay hangs up on so many`,
        isFinal: true,
      }
    })
    await pace
    return refusal
  }

  /** It subscribes to new events before it reads the history, so that no event falls between the two. */
  async pull(link: ChannelLink, signal: AbortSignal): Promise<void> {
    const { name } = link.log
    const connection = await this.#connection(signal)
    const { client } = connection
    const { ended } = await this.#listen(connection, this.#sharing.includes(name) ? this.#sharing : [name])
    const news = new Waiter()
    const waiting: NostrEvent[] = []
    let waitingBytes = 0
    const onArrival = (event: NostrEvent): void => {
      waitingBytes += sizeOf(event)
      if (waitingBytes > LIMITS.bridgeAnswerBytes) client.close()
      else waiting.push(event)
      news.notify()
    }
    const onEnd = (): void => news.notify()
    ended.addEventListener('abort', onEnd)
    this.#arrivals.on(`#${name}`, onArrival)
    try {
      await this.#readHistory(client, { kinds: [KIND.entry], '#t': [name] }, link, signal)
      for (;;) {
        await news.until(() => waiting.length > 0 || ended.aborted, Boolean, { signal })
        ended.throwIfAborted()
        const position = Math.floor(env.now() / 1000)
        waitingBytes = 0
        await link.receive(await this.#verified(waiting.splice(0), link, signal), { position })
      }
    } finally {
      ended.removeEventListener('abort', onEnd)
      this.#arrivals.off(`#${name}`, onArrival)
    }
  }

  #listen({ client, live }: Connection, channels: string[]): Promise<Subscription> {
    const name = channels.join('|')
    const earlier = live.get(name)
    if (earlier) return earlier
    const subscribing = client.subscribe({ kinds: [KIND.entry], '#t': channels, limit: 1 }, (event) => {
      for (const channel of channels)
        if (event.tags.some(([tag, value]) => tag === 't' && value === channel))
          this.#arrivals.emit(`#${channel}`, event)
    })
    live.set(name, subscribing)
    const forget = (): boolean => live.delete(name)
    subscribing.then(
      ({ ended }) => (ended.aborted ? forget() : ended.addEventListener('abort', forget)),
      forget,
    )
    return subscribing
  }

  /** Some relays drop the connection on a large message with no word, and do not state their limit. */
  async #hangsUpOn(bytes: number, signal: AbortSignal): Promise<boolean> {
    if (bytes <= SMALL_FRAME_BYTES) return false
    const client = await NostrClient.open(this.#url, this.#key, signal, this.#retryAfter)
    return unlessAborted(client.hangsUpOn(bytes), signal).finally(() => client.close())
  }

  /** A relay gives the newest first. Pages are gathered, so that the log gets them in their order. */
  async #readHistory(
    client: NostrClient,
    filter: object,
    link: ChannelLink,
    signal: AbortSignal,
  ): Promise<void> {
    const position = Math.floor(env.now() / 1000)
    const since = Math.max(0, link.progress.pulled.position - OVERLAP_SECONDS)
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
      await link.receive(await this.#verified(gathered, link, signal))
      gathered = []
      bytes = 0
    }
    await link.receive(await this.#verified(gathered, link, signal), { position })
  }

  /** A Schnorr signature is slow to check, so what the log holds already is dropped first. */
  async #verified(
    events: NostrEvent[],
    { log }: ChannelLink,
    signal: AbortSignal,
  ): Promise<(VerifiedEntry | InvalidEntry)[]> {
    const entries: VerifiedEntry[] = []
    const invalid: InvalidEntry[] = []
    for (const event of events) {
      await nextTurn()
      signal.throwIfAborted()
      const unproved = checkEntry(contentOf(event))
      if (!isRefusal(unproved) && log.holds(unproved)) continue
      const entry = entryIn(event)
      if (typeof entry === 'string') invalid.push({ id: event.id, message: entry })
      else entries.push(entry)
    }
    entries.sort(({ envelope: a }, { envelope: b }) => a.timestamp - b.timestamp || a.sequence - b.sequence)
    return [...entries, ...invalid]
  }

  /** All of a bridge's channels share one connection. */
  async #connection(signal: AbortSignal): Promise<Connection> {
    const earlier = this.#connecting
    const connection = await earlier?.catch(() => undefined)
    if (connection && !connection.client.isClosed) return connection
    signal.throwIfAborted()
    if (this.#connecting === earlier) this.#connecting = this.#connect(signal)
    return this.#connecting as Promise<Connection>
  }

  async #connect(signal: AbortSignal): Promise<Connection> {
    const client = await NostrClient.open(this.#url, this.#key, signal, this.#retryAfter)
    return { client, limits: await limitsOf(this.#url, signal), live: new Map() }
  }
}
