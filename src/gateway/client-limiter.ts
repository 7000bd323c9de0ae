// How much one address, and all together, may ask of the gateway.
import { on } from 'node:events'
import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import { RateLimiter } from '../core/async/rate-limiter.js'
import { env } from '../core/env.js'
import { isPublic } from '../core/http/outbound.js'
import { badInput, Rejection } from '../features/hub/rejection.js'
import type { Client } from '../features/mail/http/endpoint.js'
import { LIMITS } from '../protocol/limits.js'

const MINUTE_MS = 60_000

export class ClientLimiter {
  readonly #isProxied: boolean
  readonly #connections = new Map<string, number>()
  readonly #bodyBytes = new Map<string, number>()
  readonly #requests = new RateLimiter(MINUTE_MS)
  #bufferedBytes = 0

  /** With `isProxied`, a neighbour on a private address is a proxy, and its `X-Forwarded-For` is believed. */
  constructor(isProxied: boolean) {
    this.#isProxied = isProxied
  }

  connect(socket: Socket): void {
    const address = addressOf(socket)
    if (this.#isProxy(address)) return
    socket.once('close', () => addTo(this.#connections, address, -1))
    if (addTo(this.#connections, address, 1) > LIMITS.connectionsPerAddress) socket.destroy()
  }

  clientOf({ socket, headers }: IncomingMessage): Client {
    const address = addressOf(socket)
    const forwarded = String(headers['x-forwarded-for'] ?? '')
      .split(',')
      .at(-1)
      ?.trim()
    if (this.#isProxy(address)) return { name: forwarded || address }
    return { name: address, address: forwarded || headers.forwarded || headers.origin ? undefined : address }
  }

  /** Counts a request. Gives the seconds to wait if it is one too many, and else 0. */
  delayFor({ name }: Client): number {
    const rate = { most: LIMITS.requestsPerMinute, perMs: MINUTE_MS }
    return Math.ceil(this.#requests.take(rate, env.monotonic(), name) / 1000)
  }

  /** Counts bytes that are buffered. A negative number releases them. Returns false if the total is too high. */
  hold(bytes: number): boolean {
    this.#bufferedBytes += bytes
    return this.#bufferedBytes <= LIMITS.inboundMailBytes
  }

  /** @throws {Rejection} as soon as the body is known to be of the wrong type, too large or too slow. */
  async withBody<Result>(
    request: IncomingMessage,
    { bytes, ms }: { bytes: number; ms: number },
    use: (body: Buffer) => Promise<Result>,
  ): Promise<Result> {
    const { headers } = request
    const isJson = /^application\/json\s*(?:;|$)/i.test(headers['content-type'] ?? '')
    if (!isJson || (headers['content-encoding'] ?? 'identity') !== 'identity') throw badInput(415)
    if (Number(headers['content-length']) > bytes) throw badInput(413)
    const { name } = this.clientOf(request)
    const signal = AbortSignal.timeout(ms)
    const chunks: Buffer[] = []
    let length = 0
    try {
      try {
        for await (const [chunk] of on(request, 'data', { close: ['end'], signal })) {
          length += chunk.length
          if (!this.#holdBody(name, chunk.length)) throw new Rejection(503, 'Too much is arriving at once')
          if (length > bytes) throw badInput(413)
          chunks.push(chunk)
        }
      } catch (error) {
        throw error instanceof Rejection ? error : badInput(408)
      }
      return await use(Buffer.concat(chunks.splice(0)))
    } finally {
      this.#holdBody(name, -length)
    }
  }

  /** Each address gets only a share of the buffer, so that its unfinished bodies cannot shut others out. */
  #holdBody(name: string, bytes: number): boolean {
    const held = addTo(this.#bodyBytes, name, bytes)
    return this.hold(bytes) && held <= LIMITS.bodyBytesPerAddress
  }

  #isProxy(address: string): boolean {
    return this.#isProxied && !isPublic(address)
  }
}

/** Returns the new total. A total of 0 is not kept. */
function addTo(totals: Map<string, number>, name: string, amount: number): number {
  const total = (totals.get(name) ?? 0) + amount
  if (total === 0) totals.delete(name)
  else totals.set(name, total)
  return total
}

function addressOf({ remoteAddress = '' }: Socket): string {
  return remoteAddress.replace(/^::ffff:(?=\d+\.)/, '')
}
