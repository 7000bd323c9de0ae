// Asks a node one thing, without depending on it to answer. A paused process still takes connections, and a `Link` to it would never close.
import type { InputOf, OperationName, ResultOf } from '../node/operations.js'
import { codeOf, RookeryError } from '../protocol/errors.js'
import { dial } from './dial.js'
import { sendLine, splitLines } from './lines.js'
import type { Reply } from './socket.js'

/** A node that is not running, or stops meanwhile, has no result and is not silent. */
export interface Answer<Result> {
  result?: Result
  isSilent: boolean
}

/** The homes whose nodes have let a request's time pass, and have still not answered it. */
const silent = new Set<string>()

/** As `tell`, but a node that is known to be silent is not asked again. So a page that polls neither waits nor piles up connections. */
export async function ask<Name extends OperationName>(
  ...request: Parameters<typeof tell<Name>>
): Promise<Answer<ResultOf<Name>>> {
  return silent.has(request[0]) ? { isSilent: true } : tell(...request)
}

/** Waits up to `waitMs`, or not at all for a node that is known to be silent. That one acts on the request when it goes on. */
export async function tell<Name extends OperationName>(
  home: string,
  name: Name,
  input: InputOf<Name>,
  waitMs: number,
): Promise<Answer<ResultOf<Name>>> {
  const answering = exchange(home, name, input)
  let timer: NodeJS.Timeout | undefined
  const late = new Promise<Answer<never>>((resolve) => {
    const giveUp = (): void => {
      const forget = (): boolean => silent.delete(home)
      silent.add(home)
      answering.then(forget, forget)
      resolve({ isSilent: true })
    }
    timer = setTimeout(giveUp, silent.has(home) ? 0 : waitMs)
  })
  return Promise.race([answering, late]).finally(() => clearTimeout(timer))
}

/** Its connection keeps no process alive. */
async function exchange<Name extends OperationName>(
  home: string,
  name: Name,
  input: InputOf<Name>,
): Promise<Answer<ResultOf<Name>>> {
  const socket = await dial(home).catch((error) => {
    if (codeOf(error) !== 'unreachable') throw error
    return null
  })
  if (!socket) return { isSilent: socket === null }
  sendLine(socket.unref(), JSON.stringify({ id: 1, name, input }))
  let reply: Reply | undefined
  try {
    for await (const [line] of splitLines(socket, Infinity)) {
      reply = JSON.parse(String(line))
      socket.end()
    }
  } catch {
    // A reset means what a clean end means: the node has gone.
  }
  if (reply?.error && reply.error.code !== 'not_running')
    throw new RookeryError(reply.error.code, reply.error.message)
  return { result: reply?.result as ResultOf<Name> | undefined, isSilent: false }
}
