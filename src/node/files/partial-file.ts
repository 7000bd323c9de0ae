import type { Hash } from 'node:crypto'
import { constants, type FileHandle, open, rm, statfs } from 'node:fs/promises'
import { dirname } from 'node:path'
import { codeOf, messageOf, RookeryError } from '../../protocol/errors.js'
import { digestOf, LocalFile } from './local-file.js'
import type { Watch } from './reports.js'

/** Flushing as it goes keeps the disk busy meanwhile, and bounds what a power cut costs. */
const FLUSH_EVERY_BYTES = 32 * 1024 * 1024

/** What has arrived of a file, with its running hash. Its length is all the state that a resume needs. */
export class PartialFile {
  readonly path: string
  length: number
  readonly #handle: FileHandle
  readonly #hash: Hash
  #unflushed = 0
  #flushing: Promise<void> = Promise.resolve()

  private constructor(path: string, handle: FileHandle, length: number, hash: Hash) {
    this.path = path
    this.#handle = handle
    this.length = length
    this.#hash = hash
  }

  /** Hashes what an earlier attempt left there, if anything. */
  static async open(path: string, watch: Watch): Promise<PartialFile> {
    const { O_WRONLY, O_CREAT, O_APPEND, O_NOFOLLOW, O_NONBLOCK } = constants
    const handle = await open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK, 0o600).catch(
      cannotWrite(path),
    )
    try {
      return await LocalFile.with(
        path,
        async (file) => new PartialFile(path, handle, file.size, await file.hash(watch)),
      )
    } catch (error) {
      await handle.close()
      throw error
    }
  }

  get digest(): string {
    return digestOf(this.#hash.copy())
  }

  /** @throws {RookeryError} `file_error` if the disk cannot hold the rest. */
  async demandRoomFor(size: number): Promise<void> {
    const { bavail, bsize, blocks } = await statfs(this.path).catch(cannotWrite(this.path))
    // Some network file systems report no size at all.
    if (blocks === 0 || size - this.length <= bavail * bsize) return
    throw new RookeryError(
      'file_error',
      `The file has ${size} bytes, and ${dirname(this.path)} has room for ${bavail * bsize}. Make room, or choose another place.`,
    )
  }

  async append(piece: Buffer): Promise<void> {
    const writing = this.#handle.appendFile(piece)
    this.#hash.update(piece)
    await writing.catch(cannotWrite(this.path))
    this.length += piece.length
    this.#unflushed += piece.length
    if (this.#unflushed < FLUSH_EVERY_BYTES) return
    await this.#flushing
    this.#unflushed = 0
    this.#flushing = this.#handle.datasync().catch(cannotWrite(this.path))
    // Its failure is thrown where it is next awaited.
    this.#flushing.catch(() => {})
  }

  async flush(): Promise<void> {
    await this.#flushing
    await this.#handle.sync().catch(cannotWrite(this.path))
  }

  /** An empty one is not worth keeping, unless it is the whole file. */
  async close(isComplete: boolean): Promise<void> {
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
