// The gateway's WebSockets: a channel's feed, and ALF mail.
import type { IncomingMessage } from 'node:http'
import { unescape as decoded } from 'node:querystring'
import type { Duplex } from 'node:stream'
import { promisify } from 'node:util'
import { type WebSocket, WebSocketServer } from 'ws'
import { keepAlive } from '../core/http/keep-alive.js'
import type { Client } from '../features/mail/http/endpoint.js'
import { SOCKET_OPTIONS } from '../features/mail/http/sockets.js'
import { CLOSE } from '../protocol/alf/handshake.js'
import { LIMITS } from '../protocol/limits.js'
import type { ClientLimiter } from './client-limiter.js'
import { type GatewayParts, wholeNumber } from './request.js'

const POLICY_VIOLATION = 1008
/** A feed's client only listens, so its frames can be small. */
const FEED_FRAME_BYTES = 4096

export class Upgrades {
  readonly #parts: GatewayParts
  readonly #limiter: ClientLimiter
  readonly #feeds = new WebSocketServer({ noServer: true, maxPayload: FEED_FRAME_BYTES })
  readonly #mail = new WebSocketServer({ noServer: true, ...SOCKET_OPTIONS })

  constructor(parts: GatewayParts, limiter: ClientLimiter) {
    this.#parts = parts
    this.#limiter = limiter
  }

  handle(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    const [, kind, name = '', query] =
      /^\/(agents|v1\/channels)\/([^/?]+)\/ws(\?.*)?$/.exec(request.url ?? '') ?? []
    const client = this.#limiter.clientOf(request)
    const isMail = kind === 'agents' && this.#parts.mailEndpoint.answersTo(decoded(name))
    const server = isMail ? this.#mail : this.#feeds
    server.handleUpgrade(request, stream, head, (socket) => {
      socket.on('error', () => {})
      if (this.#limiter.delayFor(client)) socket.close(CLOSE.tryLater, 'too many requests')
      else if (isMail) this.#takeMail(socket, stream, client)
      else if (kind !== 'v1/channels') socket.close(CLOSE.noRoute, 'no such route')
      else {
        const after = new URLSearchParams(query).get('after')
        this.#feed(socket, decoded(name).toLowerCase(), after).catch(() => socket.close(POLICY_VIOLATION))
      }
    })
  }

  /** The close code tells clients to reconnect. Their answers are not awaited. */
  close(): void {
    for (const socket of [...this.#feeds.clients, ...this.#mail.clients]) {
      socket.close(CLOSE.restarting)
      setImmediate(() => socket.terminate())
    }
  }

  /** Each frame counts as a request, and a partly read frame counts as buffered bytes. */
  #takeMail(socket: WebSocket, stream: Duplex, client: Client): void {
    let unread = 0
    const release = (): void => {
      this.#limiter.hold(-unread)
      unread = 0
    }
    stream.prependListener('data', ({ length }: Buffer) => {
      unread += length
      if (!this.#limiter.hold(length)) socket.terminate()
    })
    const count = (): void => {
      if (this.#limiter.delayFor(client)) socket.terminate()
    }
    socket.on('message', release).on('message', count).on('ping', count).once('close', release)
    this.#parts.mailEndpoint.accept(socket, client)
  }

  /** The record is read only as fast as the client receives it, so a slow client costs no memory. */
  async #feed(socket: WebSocket, channel: string, given: string | null): Promise<void> {
    const { hub } = this.#parts
    const { record } = hub
    let after = wholeNumber('after', given) ?? record.tipOf(channel)
    const send = promisify((event: object, done: (error?: Error) => void) =>
      socket.send(JSON.stringify(event), done),
    )
    const gone = new AbortController()
    keepAlive(socket.once('close', () => gone.abort()))

    await send({ event: 'connected', channel })
    await hub.fetchIfPrivate(channel)
    while (!gone.signal.aborted) {
      for (const data of await record.page(channel, after, LIMITS.hubStreamEntries)) {
        await send({ event: 'message', channel, data })
        after = data.storedSeq
      }
      await record.untilBeyond(channel, after, { signal: gone.signal })
    }
  }
}
