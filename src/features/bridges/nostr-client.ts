// One connection to a Nostr relay, following NIP-01, with NIP-42's authentication.
import { EventEmitter, once, setMaxListeners } from 'node:events'
import type { WebSocket } from 'ws'
import { within } from '../../core/async/deadline.js'
import { Mutex } from '../../core/async/mutex.js'
import { env } from '../../core/env.js'
import { keepAlive } from '../../core/http/keep-alive.js'
import { troubleOf } from '../../core/http/outbound.js'
import { jsonIn } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import {
  authenticating,
  eventSchema,
  KIND,
  type NostrEvent,
  type NostrKey,
} from '../../protocol/swarmrelay/nostr.js'
import type { PushRefusal } from './channel-link.js'
import { pauseNote, RetryAfter } from './retry-after.js'

const MESSAGE_TOO_BIG = 1009
/** NIP-01's prefixes for what is not about one event, and the usual words of a notice to slow down. */
const TEMPORARY =
  /^(?:rate-limited|auth-required|pow):|^error:(?!.*too (?:large|big))|\brate\b|too fast|slow down/i
/** The ways in which relays say that an event is too large. With these two prefixes, it may be a key's quota. */
const ABOUT_SIZE = /^(?!blocked:|restricted:).*(?:too (?:large|big)|longer than|\b(?:size|length|chars)\b)/i

export interface Subscription {
  /** Aborts when it is closed, or the relay ends it or goes away. */
  ended: AbortSignal
  close(): void
}

/** A relay's challenge, and how far this connection has come in answering it. */
interface Login {
  challenge: string
  answering?: Promise<void>
  isAccepted?: true
}

export class NostrClient {
  readonly #socket: WebSocket
  readonly #key: NostrKey
  /** Each message is emitted by its type and its first member. */
  readonly #messages = new EventEmitter()
  readonly #closed = new AbortController()
  readonly #publishing = new Mutex()
  readonly #querying = new Mutex()
  #login: Login | undefined
  #notice: string | undefined
  #closeCode: number | undefined

  private constructor(socket: WebSocket, key: NostrKey) {
    this.#socket = socket
    this.#key = key
    setMaxListeners(0, this.#closed.signal)
    socket.once('open', () => keepAlive(socket))
    socket.on('message', (data) => this.#onMessage(data as Buffer))
    socket.once('close', (code) => {
      this.#closeCode = code
      this.#closed.abort(new Error(`the relay closed the connection with ${code}`))
    })
  }

  /** `key` answers the relay's challenge, if the relay refuses something without that. */
  static async open(
    url: string,
    key: NostrKey,
    signal: AbortSignal,
    retryAfter = new RetryAfter(),
  ): Promise<NostrClient> {
    const { WebSocket } = await import('ws')
    await retryAfter.wait(signal)
    const socket = new WebSocket(url, { maxPayload: LIMITS.pageBytes }).on('error', () => {})
    socket.once('unexpected-response', (_, { statusCode, headers }) => {
      const pauseMs = retryAfter.note(headers['retry-after'], headers.date)
      socket.emit('error', new Error(`it answered ${statusCode}${pauseNote(pauseMs)}`))
    })
    // It listens from the start, since a challenge can come in one packet with the handshake.
    const client = new NostrClient(socket, key)
    try {
      await within(LIMITS.handshakeMs, signal, (inTime) => once(socket, 'open', { signal: inTime }))
      return client
    } catch (error) {
      socket.terminate()
      throw error
    }
  }

  get isClosed(): boolean {
    return this.#closed.signal.aborted
  }

  close(): void {
    this.#socket.terminate()
  }

  /** One event is sent at a time, since a notice or a hang-up does not say which event it is about. */
  publish(event: NostrEvent): Promise<PushRefusal | undefined> {
    return this.#publishing.run(async () => {
      const wasLoggedIn = this.#login?.isAccepted
      let said = await this.#submit(event)
      if (said !== undefined && this.#login && !wasLoggedIn && !ABOUT_SIZE.test(said)) {
        const failure = await this.#logIn(this.#login)
        said = failure ? `${said}; ${failure}` : await this.#submit(event)
      }
      if (said === undefined) return undefined
      const message = `the relay says: ${said}`
      if (TEMPORARY.test(said)) throw new Error(message)
      return { message, isFinal: ABOUT_SIZE.test(said) }
    })
  }

  /** Resolves when the stored events have all come. Malformed events are ignored. */
  async subscribe(filter: object, onEvent: (event: NostrEvent) => void): Promise<Subscription> {
    const wasLoggedIn = this.#login?.isAccepted
    return this.#request(filter, onEvent).catch(async (error) => {
      if (!this.#login || wasLoggedIn || this.isClosed) throw error
      const failure = await this.#logIn(this.#login)
      if (failure) throw new Error(`${troubleOf(error)}; ${failure}`)
      return this.#request(filter, onEvent)
    })
  }

  /**
   * The stored events that match. A relay gives the newest, and as many as it likes. One query runs at a
   * time, since relays allow few subscriptions.
   */
  query(filter: object): Promise<NostrEvent[]> {
    return this.#querying.run(async () => {
      const events: NostrEvent[] = []
      let bytes = 0
      const subscription = await this.subscribe(filter, (event) => {
        bytes += sizeOf(event)
        if (bytes <= LIMITS.bridgeAnswerBytes) events.push(event)
      })
      subscription.close()
      return events
    })
  }

  /** Rejects unless the other end speaks Nostr. */
  async probe(): Promise<void> {
    await this.query({ kinds: [KIND.link], limit: 1 })
  }

  /** Whether the relay answers a short message, and hangs up on a harmless one of this size. */
  async hangsUpOn(bytes: number): Promise<boolean> {
    const sendOf = (length: number): Promise<void> => {
      this.#socket.send('["CLOSE","none"]'.padEnd(length), { compress: false })
      return this.probe()
    }
    await sendOf(0)
    await sendOf(bytes).catch(() => {})
    return this.isClosed
  }

  /** Resolves to the relay's reason for refusing the event, or to undefined if it was accepted. */
  async #submit(event: NostrEvent): Promise<string | undefined> {
    this.#closed.signal.throwIfAborted()
    this.#notice = undefined
    this.#send('EVENT', event)
    const [isTaken, said] = await this.#next(`OK ${event.id}`, LIMITS.stepMs).catch((error) => {
      if (this.#closeCode === MESSAGE_TOO_BIG) return [false, 'it is too large']
      if (this.#notice === undefined || this.isClosed) throw error
      return [false, this.#notice]
    })
    const reason = reasonIn(said)
    return isTaken === true || reason.startsWith('duplicate:') ? undefined : reason
  }

  async #request(filter: object, onEvent: (event: NostrEvent) => void): Promise<Subscription> {
    this.#closed.signal.throwIfAborted()
    const id = env.randomUUID()
    const ending = new AbortController()
    this.#messages.on(`EVENT ${id}`, (value) => {
      const event = eventSchema.safeParse(value).data
      if (event) onEvent(event)
    })
    const ended = ending.signal
    const end = (reason?: unknown): void => {
      ending.abort(reason)
      for (const type of ['EVENT', 'CLOSED']) this.#messages.removeAllListeners(`${type} ${id}`)
    }
    const close = (): void => {
      if (!ended.aborted) this.#send('CLOSE', id)
      end()
    }
    setMaxListeners(0, ended)
    this.#closed.signal.addEventListener('abort', () => end(this.#closed.signal.reason), { signal: ended })
    this.#messages.once(`CLOSED ${id}`, (said) => end(new Error(`the relay says: ${reasonIn(said)}`)))
    this.#send('REQ', id, filter)
    await this.#next(`EOSE ${id}`, LIMITS.streamSilenceMs, ended).catch((error) => {
      close()
      throw error
    })
    return { ended, close }
  }

  /**
   * Answers the challenge, and resolves to what went wrong, if anything. It is called after any refusal,
   * since not all relays say `auth-required:` when they mean it.
   */
  #logIn(login: Login): Promise<string | undefined> {
    login.answering ??= this.#answer(login)
    return login.answering.then(
      () => undefined,
      (error) => {
        login.answering = undefined
        return `authentication failed: ${troubleOf(error)}`
      },
    )
  }

  async #answer(login: Login): Promise<void> {
    const event = this.#key.sign(authenticating(this.#socket.url, login.challenge), env.now())
    this.#send('AUTH', event)
    const [isAccepted, said] = await this.#next(`OK ${event.id}`, LIMITS.stepMs)
    if (isAccepted !== true) throw new Error(reasonIn(said))
    login.isAccepted = true
  }

  #next(name: string, ms: number, ended: AbortSignal = this.#closed.signal): Promise<unknown[]> {
    return within(ms, ended, (signal) => once(this.#messages, name, { signal }))
  }

  #send(...message: unknown[]): void {
    this.#socket.send(JSON.stringify(message))
  }

  #onMessage(data: Buffer): void {
    const json = jsonIn(data)
    const [type, name, first, second] = Array.isArray(json) ? json : []
    if (typeof type !== 'string' || typeof name !== 'string') return
    if (type === 'NOTICE') this.#notice = name
    else if (type !== 'AUTH') this.#messages.emit(`${type} ${name}`, first, second)
    else if (name !== this.#login?.challenge) this.#login = { challenge: name }
  }
}

function reasonIn(said: unknown): string {
  return typeof said === 'string' ? said.slice(0, LIMITS.idLength) : ''
}

export function sizeOf(event: NostrEvent): number {
  return JSON.stringify(event).length
}
