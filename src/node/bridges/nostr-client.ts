// One connection to a Nostr relay, as NIP-01 has it.
import { randomUUID } from 'node:crypto'
import { EventEmitter, once, setMaxListeners } from 'node:events'
import type { WebSocket } from 'ws'
import { jsonIn } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { eventSchema, type NostrEvent } from '../../protocol/swarmrelay/nostr.js'
import { keepAlive } from '../keep-alive.js'
import { Turns } from '../turns.js'
import { within } from '../within.js'

const MESSAGE_TOO_BIG = 1009
/** NIP-01's prefixes for what may pass, and the usual words of a notice to slow down. */
const PASSING = /^(?:rate-limited|error|auth-required|restricted):|\brate\b|too fast|slow down/i

export interface Subscription {
  /** Resolves when the stored events have all come. */
  stored: Promise<void>
  /** Rejects when the relay ends it, or goes away. */
  ended: Promise<never>
  close(): void
}

export class NostrClient {
  readonly #socket: WebSocket
  /** Each message is emitted by its type and its first member. */
  readonly #heard = new EventEmitter()
  readonly #gone = new AbortController()
  readonly #publishing = new Turns()
  #notice: string | undefined
  #closeCode: number | undefined

  private constructor(socket: WebSocket) {
    this.#socket = socket
    setMaxListeners(0, this.#gone.signal)
    keepAlive(socket)
    socket.on('message', (data) => this.#hear(data as Buffer))
    socket.once('close', (code) => {
      this.#closeCode = code
      this.#gone.abort(new Error(`the relay closed the connection with ${code}`))
    })
  }

  static async open(url: string, signal: AbortSignal): Promise<NostrClient> {
    const { WebSocket } = await import('ws')
    const socket = new WebSocket(url, { maxPayload: LIMITS.pageBytes }).on('error', () => {})
    try {
      await within(LIMITS.handshakeMs, signal, (inTime) => once(socket, 'open', { signal: inTime }))
      return new NostrClient(socket)
    } catch (error) {
      socket.terminate()
      throw error
    }
  }

  get isClosed(): boolean {
    return this.#gone.signal.aborted
  }

  close(): void {
    this.#socket.terminate()
  }

  /**
   * Resolves to the reason if the event is refused for good. One is sent at a time, since a notice or
   * a hang-up does not say which event it is about.
   */
  publish(event: NostrEvent): Promise<string | undefined> {
    return this.#publishing.take(async () => {
      this.#gone.signal.throwIfAborted()
      this.#notice = undefined
      this.#send('EVENT', event)
      const [isTaken, said] = await this.#next(`OK ${event.id}`, LIMITS.stepMs).catch((error) => {
        const cause = this.#closeCode === MESSAGE_TOO_BIG ? 'it is too large for the relay' : this.#notice
        if (cause === undefined || (this.isClosed && this.#closeCode !== MESSAGE_TOO_BIG)) throw error
        return [false, cause]
      })
      const message = typeof said === 'string' ? said : ''
      if (isTaken === true || message.startsWith('duplicate:')) return undefined
      if (PASSING.test(message)) throw new Error(`the relay says: ${message}`)
      return `the relay says: ${message}`
    })
  }

  /** What has not the form of an event is passed over. */
  subscribe(filter: object, onEvent: (event: NostrEvent) => void): Subscription {
    const id = randomUUID()
    const ending = new AbortController()
    this.#heard.on(`EVENT ${id}`, (value) => {
      const event = eventSchema.safeParse(value).data
      if (event) onEvent(event)
    })
    const ended = new Promise<never>((_, reject) => {
      const { signal } = this.#gone
      if (signal.aborted) reject(signal.reason)
      signal.addEventListener('abort', () => reject(signal.reason), { signal: ending.signal })
      this.#heard.once(`CLOSED ${id}`, (said) => reject(new Error(`the relay says: ${JSON.stringify(said)}`)))
    })
    const stored = Promise.race([ended, this.#next(`EOSE ${id}`, LIMITS.streamSilenceMs)]).then(() => {})
    stored.catch(() => {})
    this.#send('REQ', id, filter)
    const close = (): void => {
      ending.abort()
      for (const type of ['EVENT', 'CLOSED']) this.#heard.removeAllListeners(`${type} ${id}`)
      this.#send('CLOSE', id)
    }
    return { stored, ended, close }
  }

  /** The stored events that match. A relay gives the newest, and as many as it likes. */
  async query(filter: object): Promise<NostrEvent[]> {
    const events: NostrEvent[] = []
    let bytes = 0
    const subscription = this.subscribe(filter, (event) => {
      bytes += sizeOf(event)
      if (bytes <= LIMITS.bridgeAnswerBytes) events.push(event)
    })
    await subscription.stored.finally(subscription.close)
    return events
  }

  #next(name: string, ms: number): Promise<unknown[]> {
    return within(ms, this.#gone.signal, (signal) => once(this.#heard, name, { signal }))
  }

  #send(...message: unknown[]): void {
    this.#socket.send(JSON.stringify(message))
  }

  #hear(data: Buffer): void {
    const json = jsonIn(data)
    const [type, name, first, second] = Array.isArray(json) ? json : []
    if (typeof type !== 'string' || typeof name !== 'string') return
    if (type === 'NOTICE') this.#notice = name
    else this.#heard.emit(`${type} ${name}`, first, second)
  }
}

export function sizeOf(event: NostrEvent): number {
  return JSON.stringify(event).length
}
