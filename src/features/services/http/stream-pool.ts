import { Waiter } from '../../../core/async/waiter.js'
import { env } from '../../../core/env.js'
import { RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { Session } from '../../transfer/streams/session.js'
import { StreamSocket } from './stream-socket.js'

export type OpenStream = (signal: AbortSignal) => Promise<Session>

/** The streams of one forward. Each carries one request at a time, and is kept a short while for the next. */
export class StreamPool {
  readonly #openStream: OpenStream
  readonly #all = new Set<StreamSocket>()
  /** The idle streams, each with the function that ends its idleness. */
  readonly #idle = new Map<StreamSocket, () => void>()
  readonly #changes = new Waiter()
  #opening = 0

  constructor(openStream: OpenStream) {
    this.#openStream = openStream
  }

  /** @throws {RookeryError} `busy` if every stream is still in use when the signal aborts. */
  async take(signal: AbortSignal): Promise<StreamSocket> {
    const hasRoom = (): boolean => this.#all.size + this.#opening < LIMITS.forwardStreams
    for (;;) {
      const [idle, wake] = [...this.#idle].at(-1) ?? []
      wake?.()
      if (idle && !idle.destroyed) return idle
      if (hasRoom()) return this.#open(signal)
      await this.#changes
        .until(() => this.#idle.size > 0 || hasRoom(), Boolean, { signal })
        .catch(() => {
          throw new RookeryError(
            'busy',
            `This forward has ${LIMITS.forwardStreams} requests under way. Try again later.`,
          )
        })
    }
  }

  close(): void {
    for (const socket of this.#all) socket.destroy()
  }

  async #open(signal: AbortSignal): Promise<StreamSocket> {
    this.#opening++
    try {
      const socket = new StreamSocket(await this.#openStream(signal))
      this.#all.add(socket)
      // `node:http` emits `free` once a request and its answer are complete.
      socket.on('free', () => this.#keep(socket))
      return socket.once('close', () => {
        this.#idle.get(socket)?.()
        this.#all.delete(socket)
        this.#changes.notify()
      })
    } finally {
      this.#opening--
      this.#changes.notify()
    }
  }

  #keep(socket: StreamSocket): void {
    if (socket.destroyed) return
    const drop = (): void => void socket.destroy()
    const timer = env.setTimeout(drop, LIMITS.forwardIdleMs)
    socket.on('data', drop).on('end', drop).resume()
    this.#idle.set(socket, () => {
      env.clearTimer(timer)
      socket.off('data', drop).off('end', drop)
      this.#idle.delete(socket)
    })
    this.#changes.notify()
  }
}
