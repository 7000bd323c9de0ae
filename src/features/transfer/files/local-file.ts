import { createHash } from 'node:crypto'
import { constants, type FileHandle, open } from 'node:fs/promises'
import { codeOf, messageOf, RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { Watch } from './reports.js'

/** A regular file that is open for reading. */
export class LocalFile {
  readonly size: number
  /** Differs once the file has been written to or replaced. */
  readonly stamp: string
  readonly #handle: FileHandle

  private constructor(handle: FileHandle, size: number, stamp: string) {
    this.#handle = handle
    this.size = size
    this.stamp = stamp
  }

  /** @throws {RookeryError} `file_error`. */
  static async open(path: string): Promise<LocalFile> {
    // Without the flag, opening a named pipe would wait for a writer.
    const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error) => {
      const cause = codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error)
      throw new RookeryError('file_error', `Cannot read ${path}: ${cause}.`)
    })
    const stats = await handle.stat()
    if (stats.isFile()) return new LocalFile(handle, stats.size, stampOf(stats))
    await handle.close()
    throw new RookeryError(
      'file_error',
      `${path} is not a regular file. Pack a folder into an archive first.`,
    )
  }

  /** Keeps the file open for as long as `use` takes. */
  static async with<Result>(path: string, use: (file: LocalFile) => Promise<Result>): Promise<Result> {
    const file = await LocalFile.open(path)
    return use(file).finally(() => file.close())
  }

  /** Reads into `buffer`, and gives the part that it filled. Undefined if the file has changed since it was opened. */
  async read(offset: number, buffer: Buffer): Promise<Buffer | undefined> {
    const { bytesRead } = await this.#handle.read(buffer, 0, buffer.length, offset)
    const isSame = stampOf(await this.#handle.stat()) === this.stamp
    return isSame && bytesRead > 0 ? buffer.subarray(0, bytesRead) : undefined
  }

  close(): Promise<void> {
    return this.#handle.close()
  }
}

function stampOf({ ino, size, mtimeMs }: { ino: number; size: number; mtimeMs: number }): string {
  return `${ino} ${size} ${mtimeMs}`
}

/** @throws {RookeryError} `file_error` or `file_changed`. */
export function measure(
  path: string,
  { signal, onProgress }: Watch,
): Promise<{ digest: string; size: number; stamp: string }> {
  return LocalFile.with(path, async (file) => {
    const { size, stamp } = file
    const hash = createHash('sha256')
    const buffer = Buffer.allocUnsafe(LIMITS.filePieceBytes)
    for (let bytes = 0; bytes < size; ) {
      signal.throwIfAborted()
      const piece = await file.read(bytes, buffer)
      if (!piece)
        throw new RookeryError(
          'file_changed',
          `${path} changed while it was read. Try again when it is complete.`,
        )
      hash.update(piece)
      bytes += piece.length
      onProgress({ phase: 'hashing', bytes, size })
    }
    return { digest: `sha256:${hash.digest('hex')}`, size, stamp }
  })
}
