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

export interface BodyLimits {
  bytes: number
  ms: number
}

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
    const count = (this.#connections.get(address) ?? 0) + 1
    if (count > LIMITS.connectionsPerAddress) {
      socket.destroy()
      return
    }
    this.#connections.set(address, count)
    socket.once('close', () => {
      const left = (this.#connections.get(address) as number) - 1
      if (left === 0) this.#connections.delete(address)
      else this.#connections.set(address, left)
    })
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

  /** Counts bytes that are read and not yet dealt with, or with a minus, gives them back. False if they are too many. */
  hold(bytes: number): boolean {
    this.#bufferedBytes += bytes
    return this.#bufferedBytes <= LIMITS.inboundMailBytes
  }

  /** @throws {Rejection} as soon as the body is known to be of the wrong type, too large or too slow. */
  async withBody<Result>(
    request: IncomingMessage,
    { bytes, ms }: BodyLimits,
    use: (body: Buffer) => Promise<Result>,
  ): Promise<Result> {
    const {
      'content-type': type = '',
      'content-length': declared,
      'content-encoding': encoding,
    } = request.headers
    if (!/^application\/json\s*(?:;|$)/i.test(type) || (encoding ?? 'identity') !== 'identity')
      throw badInput(415)
    if (Number(declared) > bytes) throw badInput(413)
    const { name } = this.clientOf(request)
    const chunks: Buffer[] = []
    let length = 0
    try {
      try {
        for await (const [chunk] of on(request, 'data', {
          close: ['end'],
          signal: AbortSignal.timeout(ms),
        })) {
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

  /** One address gets only a share, or its unfinished bodies would have every other refused. */
  #holdBody(name: string, bytes: number): boolean {
    const held = (this.#bodyBytes.get(name) ?? 0) + bytes
    if (held === 0) this.#bodyBytes.delete(name)
    else this.#bodyBytes.set(name, held)
    return this.hold(bytes) && held <= LIMITS.bodyBytesPerAddress
  }

  #isProxy(address: string): boolean {
    return this.#isProxied && !isPublic(address)
  }
}

function addressOf({ remoteAddress = '' }: Socket): string {
  return remoteAddress.replace(/^::ffff:(?=\d+\.)/, '')
}
