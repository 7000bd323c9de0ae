import type { Socket } from 'node:net'
import type { Session } from '../features/transfer/streams/session.js'
import { reportOf } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { sendLine, splitLines } from './lines.js'
import { ControlListener } from './listener.js'
import { type Reply, type Request, socketOf } from './socket.js'
import { splice } from './splice.js'

/** How long a client has to take its last replies when the node stops. */
const PARTING_MS = 1000

type Call = Extract<Request, { name: string }>

export type Performer = (
  name: string,
  input: unknown,
  signal: AbortSignal,
  notify?: (notice: unknown) => void,
) => Promise<unknown>

/** Serves a node's operations on its control socket. */
export class ControlServer {
  readonly #clients = new Set<Socket>()
  readonly #perform: Performer
  #listener: ControlListener | undefined

  constructor(perform: Performer) {
    this.#perform = perform
  }

  /** The caller holds the store's lock. `warn` hears when the socket has to be made again. */
  async listen(home: string, warn: (message: string) => void = () => {}): Promise<void> {
    this.#listener = new ControlListener(await socketOf(home), (socket) => void this.#serve(socket), warn)
    await this.#listener.open()
  }

  /** Removes the socket. Clients that are connected can still be answered. */
  stopListening(): void {
    this.#listener?.close()
  }

  disconnectClients(): void {
    for (const socket of this.#clients) {
      socket.destroySoon()
      setTimeout(() => socket.destroy(), PARTING_MS).unref()
    }
  }

  async #serve(socket: Socket): Promise<void> {
    const running = new Map<number, { abort: AbortController; answered: Promise<void> }>()
    let attaching: Call | undefined
    this.#clients.add(socket)
    try {
      for await (const lines of splitLines(
        socket.iterator({ destroyOnReturn: false }),
        LIMITS.controlRequestBytes,
      )) {
        for (const line of lines) {
          const request: Request = JSON.parse(String(line))
          if ('cancel' in request) {
            running.get(request.id)?.abort.abort()
            continue
          }
          if (request.attach) {
            attaching = request
            break
          }
          const abort = new AbortController()
          const answered = this.#answer(socket, request, abort.signal).finally(() =>
            running.delete(request.id),
          )
          running.set(request.id, { abort, answered })
        }
        if (attaching) break
      }
    } catch {
      // A client that resets or sends no JSON is simply dropped.
    }
    // The client has finished asking. Its waits end now, and its writes are still answered.
    for (const { abort } of running.values()) abort.abort()
    await Promise.all([...running.values()].map(({ answered }) => answered))
    if (attaching) {
      const { name, input } = attaching
      await splice(socket, (signal) => this.#perform(name, input, signal) as Promise<Session>)
    }
    socket.destroySoon()
    this.#clients.delete(socket)
  }

  async #answer(socket: Socket, { id, name, input }: Call, signal: AbortSignal): Promise<void> {
    const notify = (notice: unknown): void => sendLine(socket, JSON.stringify({ id, notice }))
    const reply: Reply = await this.#perform(name, input, signal, notify).then(
      (result) => ({ id, result }),
      (error) => ({ id, error: reportOf(error) }),
    )
    sendLine(socket, JSON.stringify(reply))
  }
}
