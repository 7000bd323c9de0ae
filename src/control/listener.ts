import { once } from 'node:events'
import { chmodSync, existsSync, lstatSync, mkdirSync, rmdirSync, rmSync, writeFileSync } from 'node:fs'
import { createServer, type Server, type Socket } from 'node:net'
import { pathIn } from '../core/home/paths.js'
import { codeOf, messageOf, RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { authenticateClient, newSecret } from './pipe-handshake.js'
import { forgetProcess, lockIn, recordProcess } from './process-file.js'
import { makePrivate, notYours, type SocketAddress } from './socket.js'

/**
 * Listens on a home's control socket, and restores it whenever it is removed, replaced, linked into
 * a copy of the home or given another owner or mode. Files are changed synchronously, so that
 * `close` never comes between two steps.
 */
export class ControlListener {
  readonly #address: SocketAddress
  readonly #server: Server
  readonly #warn: (message: string) => void
  readonly #secret = newSecret()
  readonly #lockInode: bigint | undefined
  /** Two fingerprints of the socket as it was made: of the file alone, and of the file with its and its folder's modes. */
  #made: string | undefined
  #expected: string | undefined
  #lastWarning: string | undefined
  #timer: NodeJS.Timeout | undefined

  constructor(address: SocketAddress, accept: (socket: Socket) => void, warn: (message: string) => void) {
    this.#address = address
    this.#warn = warn
    this.#lockInode = inodeOf(lockIn(address.home))
    const pipe = { path: address.path, secret: this.#secret }
    this.#server = createServer({ allowHalfOpen: true }, async (socket) => {
      socket.on('error', () => socket.destroy())
      if (!address.secretFile || (await authenticateClient(socket, pipe))) accept(socket)
    })
  }

  /** The caller holds the store's lock, so a socket that is already there is no other node's. */
  async open(): Promise<void> {
    this.#timer = setInterval(() => void this.#check(), LIMITS.controlCheckMs).unref()
    // An earlier record may be a hard link that another home shares, so it is not overwritten.
    forgetProcess(this.#address.home)
    await this.#repair()
  }

  /** Removes the socket. Connections that are open stay so. */
  close(): void {
    clearInterval(this.#timer)
    if (this.#ownsHome()) forgetProcess(this.#address.home)
    this.#server.close()
  }

  async #check(): Promise<void> {
    if (this.#state().all === this.#expected || !this.#ownsHome()) return
    try {
      await this.#repair()
      this.#lastWarning = undefined
      this.#warn(`The control socket ${this.#address.path} was removed or changed, and has been restored.`)
    } catch (error) {
      const warning = `The control socket cannot be restored: ${messageOf(error)}`
      if (warning !== this.#lastWarning) this.#warn(warning)
      this.#lastWarning = warning
    }
  }

  /** False once the home has been moved or removed, when another node may be running at its path. */
  #ownsHome(): boolean {
    return inodeOf(lockIn(this.#address.home)) === this.#lockInode
  }

  async #repair(): Promise<void> {
    const { home, path, folder, secretFile } = this.#address
    recordProcess(home)
    if (secretFile) {
      mkdirSync(folder, { recursive: true })
      rmSync(secretFile, { force: true })
      writeFileSync(secretFile, this.#secret, { mode: 0o600, flag: 'wx' })
    } else {
      claimFolder(this.#address)
      // A socket whose mode alone has changed stays, since clients may be connecting to it.
      if (this.#state().file !== this.#made) {
        this.#made = undefined
        // Closing removes whatever is at the path, so it comes before the new socket is made.
        this.#server.close()
        rmSync(path, { force: true })
      }
    }
    // With `exclusive`, the socket is bound or has failed when `listen` returns, even in a cluster's worker.
    if (!this.#server.listening && !this.#server.listen({ path, exclusive: true }).listening)
      await once(this.#server, 'listening').catch(explainBusyPath(path))
    if (!secretFile) chmodSync(path, 0o600)
    const { file, all } = this.#state()
    // If it has been removed again already, the next check must not take that for the right state.
    this.#made = file === 'missing' ? undefined : file
    this.#expected = this.#made && all
  }

  #state(): { file: string; all: string } {
    const { path, folder, secretFile } = this.#address
    try {
      const { ino, uid, nlink, mode } = lstatSync(secretFile ?? path)
      const parent = lstatSync(folder)
      const file = [ino, uid, nlink].join()
      return { file, all: [file, mode, parent.uid, parent.mode].join() }
    } catch {
      return { file: 'missing', all: 'missing' }
    }
  }
}

/** Leaves the socket's folder in place, owned by this user and closed to all others. */
function claimFolder({ home, path, folder }: SocketAddress): void {
  if (!existsSync(folder)) mkdirSync(folder, { recursive: true, mode: 0o700 })
  if (makePrivate(folder)) return
  // Under /tmp, a folder that another user owns is left alone. In the home, such a folder is a leftover of `chown -R`.
  if (folder !== pathIn(home, 'run') || !lstatSync(folder).isDirectory()) throw notYours(folder)
  try {
    if (existsSync(path)) rmSync(path)
    rmdirSync(folder)
  } catch {
    throw notYours(folder)
  }
  mkdirSync(folder, { mode: 0o700 })
}

function inodeOf(path: string): bigint | undefined {
  return existsSync(path) ? lstatSync(path, { bigint: true, throwIfNoEntry: false })?.ino : undefined
}

function explainBusyPath(path: string): (error: unknown) => never {
  return (error) => {
    if (codeOf(error) !== 'EADDRINUSE') throw error
    throw new RookeryError('listen_failed', `Another program listens on ${path}. End it, or move the home.`)
  }
}
