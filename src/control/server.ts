import { once } from 'node:events'
import { chmod, mkdir, rm } from 'node:fs/promises'
import { createServer, type Server, type Socket } from 'node:net'
import type { Session } from '../node/streams/session.js'
import { reportOf } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { splitLines } from './lines.js'
import { assertPrivate, type Reply, type Request, sendLine, socketOf } from './socket.js'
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
  readonly #server: Server
  readonly #clients = new Set<Socket>()
  readonly #perform: Performer

  constructor(perform: Performer) {
    this.#perform = perform
    this.#server = createServer({ allowHalfOpen: true }, (socket) => void this.#serve(socket))
  }

  /** The caller holds the store's lock, so a socket that is already there is left over from a crash. */
  async listen(home: string): Promise<void> {
    const { path, folder } = await socketOf(home)
    if (folder) {
      await mkdir(folder, { recursive: true, mode: 0o700 })
      await assertPrivate(folder)
      await rm(path, { force: true })
    }
    await once(this.#server.listen(path), 'listening')
    if (folder) await chmod(path, 0o600)
  }

  /** Removes the socket. Clients that are connected can still be answered. */
  stopListening(): void {
    this.#server.close()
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
    socket.on('error', () => socket.destroy())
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
