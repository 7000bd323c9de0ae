// The large messages of the outbox, each in a file. LevelDB would hold several copies of one in memory.
// A file is flushed before the row that names it is written, and removed after that row. So a crash can leave only
// files that no row names, and the next start removes those.
import { createReadStream, existsSync, readdirSync, rmSync } from 'node:fs'
import { readFile, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { crc32 } from 'node:zlib'
import { env } from '../../core/env.js'
import { pathIn } from '../../core/home/paths.js'
import { codeOf } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { replaceFile } from '../../store/durable-file.js'
import { piecesOf } from '../../store/file-pieces.js'
import type { Quota } from '../../store/quota.js'
import { MAIL_PROTOCOL } from './batch.js'
import { preparePath } from './incoming-attachments.js'

/** It is among the attachments, which a backup copies and the quota counts. */
const FOLDER = 'outgoing'

export interface WireFile {
  name: string
  bytes: number
  /** A CRC-32, as every row of the store has. */
  checksum: number
}

export class WireFiles {
  readonly #home: string
  readonly #folder: string
  readonly #quota: Quota

  constructor(home: string, quota: Quota) {
    this.#home = home
    this.#folder = join(pathIn(home, 'attachments'), FOLDER)
    this.#quota = quota
  }

  /** Call it at the start, with the files that rows name. It removes all others. */
  resume(files: WireFile[]): void {
    for (const { bytes } of files) this.#quota.attachmentBytes += bytes
    const names = new Set(files.map(({ name }) => name))
    for (const name of existsSync(this.#folder) ? readdirSync(this.#folder) : [])
      if (!names.has(name)) rmSync(join(this.#folder, name), { recursive: true })
  }

  /** Whether a message of this size belongs in a file. */
  takes(bytes: number): boolean {
    return bytes > LIMITS.mailBatchBytes
  }

  /**
   * The store checks for room at a commit, which comes after the file is written. So call this first.
   * @throws {RookeryError} `disk_full` or `quota_exceeded`.
   */
  demandRoom(bytes: number): void {
    const shortage = this.takes(bytes) && this.#quota.shortage(bytes)
    if (shortage) throw shortage
  }

  /** Resolves once it is on disk. */
  async write(wire: Buffer): Promise<WireFile> {
    const file = { name: env.randomUUID(), bytes: wire.length, checksum: crc32(wire) }
    this.#quota.attachmentBytes += file.bytes
    try {
      await replaceFile(await preparePath(this.#home, join(FOLDER, file.name)), wire)
      return file
    } catch (error) {
      await this.remove(file)
      throw error
    }
  }

  /** False if it is missing, or fails its checksum. */
  async isSound(file: WireFile): Promise<boolean> {
    let checksum = 0
    try {
      for await (const piece of piecesOf(this.#pathOf(file))) checksum = crc32(piece, checksum)
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return false
      throw error
    }
    return checksum === file.checksum
  }

  read(file: WireFile): Promise<string> {
    return readFile(this.#pathOf(file), 'utf8')
  }

  /** It opens the file only once the first piece is asked for. */
  async *stream(file: WireFile): AsyncGenerator<Buffer> {
    yield* createReadStream(this.#pathOf(file), { highWaterMark: MAIL_PROTOCOL.frameBytes })
  }

  async remove(file: WireFile): Promise<void> {
    this.#quota.attachmentBytes -= file.bytes
    await rm(this.#pathOf(file), { force: true })
  }

  #pathOf({ name }: WireFile): string {
    return join(this.#folder, name)
  }
}
