import { constants, type FileHandle, open, rm, statfs } from 'node:fs/promises'
import { dirname } from 'node:path'
import { codeOf, messageOf, RookeryError } from '../../../protocol/errors.js'
import { freeBytesOf } from '../../../store/volume.js'
import { Hasher } from './hasher.js'
import type { Watch } from './reports.js'
import { lengthOf } from './source.js'

/** Flushing as it goes keeps the disk busy meanwhile, and bounds what a power cut costs. */
const FLUSH_EVERY_BYTES = 32 * 1024 * 1024

/** What has arrived of a file. Its length is all the state that a resume needs. */
export class PartialFile {
  readonly path: string
  length: number
  readonly #handle: FileHandle
  readonly #hasher: Hasher
  #unflushed = 0
  #flushing: Promise<void> = Promise.resolve()

  private constructor(path: string, handle: FileHandle, length: number) {
    this.path = path
    this.#handle = handle
    this.length = length
    this.#hasher = new Hasher(handle.fd)
    this.#hasher.advanceTo(length)
  }

  /** Goes on from what an earlier attempt left there, if anything. */
  static async open(path: string): Promise<PartialFile> {
    const { O_RDWR, O_CREAT, O_NOFOLLOW } = constants
    const handle = await open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0o600).catch(cannotWrite(path))
    return new PartialFile(path, handle, (await handle.stat()).size)
  }

  /** @throws {RookeryError} `file_error` if the disk cannot hold the rest. */
  async demandRoomFor(size: number): Promise<void> {
    const free = freeBytesOf(await statfs(this.path).catch(cannotWrite(this.path)))
    if (size - this.length <= free) return
    throw new RookeryError(
      'file_error',
      `The file has ${size} bytes, and ${dirname(this.path)} has room for ${free}. Make room, or choose another place.`,
    )
  }

  async append(piece: Uint8Array[]): Promise<void> {
    const { bytesWritten } = await this.#handle.writev(piece, this.length).catch(cannotWrite(this.path))
    this.length += bytesWritten
    if (bytesWritten < lengthOf(piece)) cannotWrite(this.path)('the disk is full')
    this.#hasher.advanceTo(this.length)
    this.#unflushed += bytesWritten
    if (this.#unflushed < FLUSH_EVERY_BYTES) return
    await this.#flushing
    this.#unflushed = 0
    this.#flushing = this.#handle.datasync().catch(cannotWrite(this.path))
    // Its failure is thrown where it is next awaited.
    this.#flushing.catch(() => {})
  }

  /** Flushes it, and gives the digest of what the disk holds. */
  async finish(watch: Watch): Promise<string> {
    const flushing = this.#flushing.then(() => this.#handle.sync())
    const [digest] = await Promise.all([this.#hasher.digestOf(this.length, watch), flushing]).catch(
      (error) => {
        watch.signal.throwIfAborted()
        throw error instanceof RookeryError ? error : cannotWrite(this.path)(error)
      },
    )
    return digest
  }

  /** Closes the file, and removes it if it is empty and incomplete. */
  async close(isComplete: boolean): Promise<void> {
    await this.#hasher.stop()
    await this.#handle.close()
    if (this.length === 0 && !isComplete) await rm(this.path, { force: true })
  }
}

function cannotWrite(path: string): (error: unknown) => never {
  return (error) => {
    const cause = codeOf(error) === 'ENOENT' ? 'there is no such folder' : messageOf(error)
    throw new RookeryError('file_error', `Cannot write in ${dirname(path)}: ${cause}.`)
  }
}
