import type { Socket } from 'node:net'
import { commandOn } from '../core/home/suggestion.js'
import type { Attached, StreamOperation } from '../features/transfer/streams/attach.js'
import type { InputOf, OperationName, ResultOf } from '../node/operations.js'
import type { Status } from '../node/reports.js'
import { cancelled, RookeryError, stopped } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { dial } from './dial.js'
import { sendLine, splitLines } from './lines.js'
import type { Link } from './link.js'
import type { Reply, Request } from './socket.js'

/**
 * Undefined if no node is running in `home`.
 * @throws {RookeryError} `unreachable` or `file_error`.
 */
export async function tryConnect(home: string): Promise<Link | undefined> {
  const socket = await dial(home)
  return socket && new SocketLink(socket, home)
}

/** @throws {RookeryError} `not_running`, `unreachable` or `file_error`. */
export async function connectTo(home: string): Promise<Link> {
  const link = await tryConnect(home)
  if (link) return link
  throw new RookeryError(
    'not_running',
    `No node is running in ${home}. Start one with ${commandOn(home, 'up --detach')}.`,
  )
}

/** Stops the node and closes the link. Resolves to the status that the node had. */
export async function stopNodeAt(link: Link): Promise<Status> {
  try {
    const status = await link.call('status', {})
    await link.call('stop', {})
    return status
  } finally {
    await link.close()
  }
}

class SocketLink implements Link {
  readonly closed: Promise<void>
  readonly #socket: Socket
  readonly #home: string
  readonly #waiting = new Map<number, (reply: Reply) => void>()
  #lastId = 0

  constructor(socket: Socket, home: string) {
    this.#home = home
    this.#socket = socket
    this.closed = this.#readReplies()
  }

  call<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
    onNotice?: (notice: unknown) => void,
  ): Promise<ResultOf<Name>> {
    return new Promise((resolve, reject) => {
      if (signal?.aborted) throw cancelled()
      this.#demandOpen()
      const id = ++this.#lastId
      const cancel = (): void => this.#send({ id, cancel: true })
      this.#send({ id, name, input })
      signal?.addEventListener('abort', cancel)
      this.#waiting.set(id, ({ notice, result, error }) => {
        if (notice !== undefined) return onNotice?.(notice)
        this.#waiting.delete(id)
        signal?.removeEventListener('abort', cancel)
        if (error) reject(new RookeryError(error.code, error.message))
        else resolve(result as ResultOf<Name>)
      })
    })
  }

  async attach(name: StreamOperation, input: object, signal?: AbortSignal): Promise<Attached> {
    const { attachTo } = await import('./splice.js')
    this.#demandOpen()
    const socket = await dial(this.#home, true)
    // The link may have ended meanwhile.
    if (!this.#socket.writable) socket?.destroy()
    this.#demandOpen()
    if (!socket) throw stopped()
    const id = ++this.#lastId
    // If the link ends first, this closes the new connection too.
    this.#waiting.set(id, () => socket.destroy())
    return attachTo(socket, { id, name, input, attach: true }, signal).finally(() => this.#waiting.delete(id))
  }

  async close(): Promise<void> {
    this.#socket.end()
    await this.closed
  }

  #demandOpen(): void {
    if (!this.#socket.writable) throw new RookeryError('not_running', 'The connection to the node has ended.')
  }

  #send(request: Request): void {
    const line = JSON.stringify(request)
    if (Buffer.byteLength(line) > LIMITS.controlRequestBytes) {
      throw new RookeryError(
        'too_large',
        `A request to the node can have ${LIMITS.controlRequestBytes} bytes.`,
      )
    }
    sendLine(this.#socket, line)
  }

  async #readReplies(): Promise<void> {
    try {
      for await (const lines of splitLines(this.#socket, Infinity)) {
        for (const line of lines) {
          const reply: Reply = JSON.parse(String(line))
          this.#waiting.get(reply.id)?.(reply)
        }
      }
    } catch {
      // A reset, or half a line, means what a clean end means: the node has gone.
    }
    for (const [id, settle] of this.#waiting) {
      settle({ id, error: { code: 'not_running', message: 'The node stopped before it answered.' } })
    }
  }
}
