// Where a node's control socket is, and what passes over it: one JSON value a line.
import { chmodSync, lstatSync } from 'node:fs'
import { realpath } from 'node:fs/promises'
import { join } from 'node:path'
import { pathIn } from '../core/home/paths.js'
import { type ErrorReport, RookeryError } from '../protocol/errors.js'

/** The shortest limit among Unix systems is 104 bytes, with the closing NUL. */
const SOCKET_PATH_BYTES = 103

export type Request =
  { id: number; name: string; input: unknown; attach?: true } | { id: number; cancel: true }
/** Replies that carry a `notice`, such as progress, may come before the one with the result or error. */
export type Reply = { id: number; notice?: unknown; result?: unknown; error?: ErrorReport }

export interface SocketAddress {
  /** The home, with symbolic links resolved. */
  home: string
  path: string
  /** The folder that keeps other users away from the socket, or from a pipe's secret. */
  folder: string
  /** A Windows pipe is in no folder, so both ends prove that they can read this file. */
  secretFile?: string
}

/** The socket of a home with a long path goes under /tmp, which, unlike `$TMPDIR`, is the same for every caller. */
export async function socketOf(givenHome: string): Promise<SocketAddress> {
  const home = await realpath(givenHome)
  const folder = pathIn(home, 'run')
  const name = async (): Promise<string> => (await import('../protocol/hash.js')).sha256Hex(home).slice(0, 32)
  if (process.platform === 'win32') {
    const path = `\\\\.\\pipe\\rookery-${await name()}`
    return { home, path, folder, secretFile: join(folder, 'control.key') }
  }

  const path = join(folder, 'control.sock')
  if (Buffer.byteLength(path) <= SOCKET_PATH_BYTES) return { home, path, folder }
  const shared = `/tmp/rookery-${process.getuid?.()}`
  return { home, path: join(shared, `${await name()}.sock`), folder: shared }
}

/** Gives the folder mode 700 if it belongs to this user, and returns whether it does. */
export function makePrivate(folder: string): boolean {
  const stats = lstatSync(folder)
  if (!stats.isDirectory() || stats.uid !== process.getuid?.()) return false
  if ((stats.mode & 0o777) !== 0o700) chmodSync(folder, 0o700)
  return true
}

/** Another user could have made the folder or the socket first, to listen in our place. */
export function notYours(path: string): RookeryError {
  return new RookeryError(
    'file_error',
    `${path} belongs to another user, or is a link or a plain file, so it is not trusted. Run the command as the user who runs the node, or remove it.`,
  )
}
