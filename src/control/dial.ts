// Opens a connection to the node of one home, and to nothing else that may be listening in its place.

import { once } from 'node:events'
import { lstat, readFile } from 'node:fs/promises'
import { connect, type Socket } from 'node:net'
import { setTimeout as delay } from 'node:timers/promises'
import { pathIn } from '../core/home/paths.js'
import { asRookeryError, codeOf, messageOf, RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { sendLine, splitLines } from './lines.js'
import { runningProcess } from './process-file.js'
import { makePrivate, notYours, type SocketAddress, socketOf } from './socket.js'

const RETRY_MS = 50

/** The errors that mean that the socket is missing, or that nothing listens on it any more. */
const ABSENT: unknown[] = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE']

/**
 * Undefined if no node is running in `home`.
 * @throws {RookeryError} `unreachable` if one is and its socket stays away, or `file_error`.
 */
export async function dial(home: string, allowHalfOpen = false): Promise<Socket | undefined> {
  for (const until = Date.now() + LIMITS.controlWaitMs; ; await delay(RETRY_MS)) {
    let failure: RookeryError | undefined
    try {
      const address = await socketOf(home)
      const { secretFile } = address
      const socket = await (secretFile
        ? dialPipe(address.path, secretFile, allowHalfOpen)
        : dialSocket(address, allowHalfOpen))
      if (socket) return socket
    } catch (error) {
      if (!ABSENT.includes(codeOf(error))) failure = asRookeryError(error)
    }

    const running = await runningProcess(home)
    if (!running && failure) throw failure
    if (!running) return undefined
    const node = `A node is running in ${home}, pid ${running.pid},`
    if (running.uid !== process.getuid?.())
      throw new RookeryError('unreachable', `${node} as user ${running.uid}. Run the command as that user.`)
    if (Date.now() > until) {
      const cause = failure ? messageOf(failure) : `It may be paused, or ${pathIn(home, 'log')} may say why.`
      throw new RookeryError(
        'unreachable',
        `${node} but its control socket does not answer. ${cause} "kill ${running.pid}" stops the node.`,
      )
    }
  }
}

async function open(path: string, allowHalfOpen: boolean): Promise<Socket> {
  const socket = connect({ path, allowHalfOpen })
  await once(socket, 'connect')
  // A reset can come before the caller reads, and the caller then finds the socket closed.
  return socket.on('error', () => {})
}

async function dialSocket(address: SocketAddress, allowHalfOpen: boolean): Promise<Socket | undefined> {
  const { path, folder } = address
  const isPrivate = makePrivate(folder)
  const stats = await lstat(path).catch((error) => {
    throw codeOf(error) === 'EACCES' && !isPrivate ? notYours(folder) : error
  })
  if (!stats.isSocket()) return undefined
  if (!isPrivate || stats.uid !== process.getuid?.()) {
    // Nothing is sent. This only finds out whether the socket is a dead one, which `chown -R` left.
    const socket = await open(path, false)
    socket.destroy()
    throw notYours(isPrivate ? path : folder)
  }
  // A node that has recorded its process is about to replace a socket that was linked elsewhere.
  if (stats.nlink > 1 && ((await runningProcess(address.home)) || !(await servesHome(address))))
    return undefined
  return open(path, allowHalfOpen)
}

/** After `cp -al`, two homes share one socket, and only the node can say which of them it runs in. */
async function servesHome({ home, path }: SocketAddress): Promise<boolean> {
  const socket = await open(path, false)
  sendLine(socket, JSON.stringify({ id: 1, name: 'status', input: {} }))
  for await (const [line] of splitLines(socket, Infinity)) {
    const served: string | undefined = line ? JSON.parse(String(line)).result?.home : undefined
    if (line) return served !== undefined && (await socketOf(served)).home === home
  }
  return false
}

async function dialPipe(path: string, secretFile: string, allowHalfOpen: boolean): Promise<Socket> {
  const { authenticateNode } = await import('./pipe-handshake.js')
  const secret = await readFile(secretFile)
  const socket = await open(path, allowHalfOpen)
  if (await authenticateNode(socket, { path, secret })) return socket
  throw new RookeryError(
    'file_error',
    `The program that listens on ${path} does not know the secret in ${secretFile}, so it is not trusted.`,
  )
}
