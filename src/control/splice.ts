// A stream crosses the control socket on a connection of its own. After the line that asks for it, that
// connection carries the stream's frames, and the first of them holds the reply.
import type { Socket } from 'node:net'
import type { Attached } from '../features/transfer/streams/attach.js'
import type { Session } from '../features/transfer/streams/session.js'
import { FRAME, frame, Wire } from '../features/transfer/streams/wire.js'
import { cancelled, RookeryError, reportOf } from '../protocol/errors.js'
import { sendLine } from './lines.js'
import type { Reply, Request } from './socket.js'

type Greeting = { peer: string } | Required<Pick<Reply, 'error'>>

/** The node's side. It passes frames both ways until either end has gone. */
export async function splice(socket: Socket, open: (signal: AbortSignal) => Promise<Session>): Promise<void> {
  const wire = new Wire(socket)
  const left = new AbortController()
  const opening = open(left.signal)
  const greet = (greeting: Greeting): Promise<void> =>
    wire.send(frame(FRAME.greeting, JSON.stringify(greeting)))

  async function toClient(session: Session): Promise<void> {
    await greet({ peer: session.peer })
    for (let next = await session.read(); next; next = await session.read()) await wire.send(next)
  }

  async function fromClient(): Promise<void> {
    // The client sends nothing before it has the reply, so this first read only detects that it has given up.
    let next = await wire.read()
    left.abort()
    const session = await opening.catch(() => undefined)
    for (; next; next = await wire.read()) await session?.send(next)
    session?.close()
  }

  const answering = opening.then(toClient, (error) => greet({ error: reportOf(error) }))
  await Promise.all([answering.then(() => wire.close()), fromClient()])
}

/** The client's side. */
export async function attachTo(socket: Socket, request: Request, signal?: AbortSignal): Promise<Attached> {
  const wire = new Wire(socket)
  const giveUp = (): void => void socket.destroy()
  if (signal?.aborted) giveUp()
  signal?.addEventListener('abort', giveUp)
  sendLine(socket, JSON.stringify(request))
  const first = await wire.read()
  signal?.removeEventListener('abort', giveUp)
  const greeting: Greeting | undefined = first && JSON.parse(String(first.body))
  if (greeting && 'peer' in greeting) return { transport: wire, peer: greeting.peer }
  socket.destroy()
  if (greeting) throw new RookeryError(greeting.error.code, greeting.error.message)
  throw signal?.aborted
    ? cancelled()
    : new RookeryError('not_running', 'The node stopped before it answered.')
}
