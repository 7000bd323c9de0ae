// Where a node's control socket is, and what passes over it: one JSON value a line.
import { lstat, realpath } from 'node:fs/promises'
import type { Socket } from 'node:net'
import { join } from 'node:path'
import { pathIn } from '../node/home/paths.js'
import { type ErrorReport, RookeryError } from '../protocol/errors.js'

/** The shortest limit among Unix systems is 104 bytes, with the closing NUL. */
const SOCKET_PATH_BYTES = 103

export type Request =
  { id: number; name: string; input: unknown; attach?: true } | { id: number; cancel: true }
/** Any number with a `notice` may come before the one that answers. */
export type Reply = { id: number; notice?: unknown; result?: unknown; error?: ErrorReport }

export interface SocketAddress {
  path: string
  /** The folder whose mode keeps other users out. A Windows pipe has none. */
  folder?: string
}

/** The socket of a home with a long path goes under /tmp, which, unlike `$TMPDIR`, is the same for every caller. */
export async function socketOf(home: string): Promise<SocketAddress> {
  const realHome = await realpath(home)
  const name = async (): Promise<string> =>
    (await import('../protocol/hash.js')).sha256Hex(realHome).slice(0, 32)
  if (process.platform === 'win32') return { path: `\\\\.\\pipe\\rookery-${await name()}` }

  const folder = pathIn(realHome, 'run')
  const path = join(folder, 'control.sock')
  if (Buffer.byteLength(path) <= SOCKET_PATH_BYTES) return { path, folder }
  const shared = `/tmp/rookery-${process.getuid?.()}`
  return { path: join(shared, `${await name()}.sock`), folder: shared }
}

/** Another user could have made the folder first, to listen in our place. */
export async function assertPrivate(folder: string): Promise<void> {
  const stats = await lstat(folder)
  if (!stats.isDirectory() || stats.uid !== process.getuid?.() || (stats.mode & 0o077) !== 0) {
    throw new RookeryError('file_error', `${folder} must be a folder that belongs to you, with mode 700.`)
  }
}

/** The lines of one turn leave in one write. */
export function sendLine(socket: Socket, line: string): void {
  if (!socket.writable) return
  if (socket.writableCorked === 0) {
    socket.cork()
    process.nextTick(() => socket.uncork())
  }
  socket.write(`${line}\n`)
}
