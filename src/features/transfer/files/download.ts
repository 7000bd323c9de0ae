// Gets one file onto the disk. It grows under a hidden name, and takes its own only once it is verified.

import { lstat, rename, rm } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { Backoff, retry } from '../../../core/async/retry.js'
import { env } from '../../../core/env.js'
import { codeOf, RookeryError } from '../../../protocol/errors.js'
import { sha256Hex } from '../../../protocol/hash.js'
import { LIMITS } from '../../../protocol/limits.js'
import { flushFolder } from '../../../store/durable-file.js'
import { measure } from './local-file.js'
import { PartialFile } from './partial-file.js'
import type { ReceivedFile, Watch } from './reports.js'
import { lengthOf, type Source } from './source.js'

const REDIAL_PAUSE_MS = 250

export interface DownloadRequest {
  digest: string
  /** The holder's DID. */
  from: string
  out: string
  overwrite: boolean
  maxBytes?: number
}

/** Opens the shared file for as long as `use` takes. It throws `unreachable` if the connection fails. */
export type WithSource = (use: (source: Source) => Promise<void>) => Promise<void>

/** `reader` is in the name, since two nodes may get one file into one folder. */
export function partialPathOf({ digest, out }: DownloadRequest, reader: string): string {
  return join(dirname(out), `.rookery-${sha256Hex(`${reader} ${digest} ${basename(out)}`).slice(0, 24)}.part`)
}

export class Download {
  readonly #request: DownloadRequest
  readonly #partialPath: string
  readonly #withSource: WithSource
  readonly #watch: Watch
  #transferred = 0

  constructor(request: DownloadRequest, partialPath: string, withSource: WithSource, watch: Watch) {
    this.#request = request
    this.#partialPath = partialPath
    this.#withSource = withSource
    this.#watch = watch
  }

  async run(): Promise<ReceivedFile> {
    const { digest, out } = this.#request
    const size = (await this.#sizeIfThere()) ?? (await this.#fetch())
    return { digest, size, path: out, transferred: this.#transferred }
  }

  /** The right file may be there already, as after a crash at the last moment. */
  async #sizeIfThere(): Promise<number | undefined> {
    const { digest, out, overwrite } = this.#request
    const stats = await lstat(out).catch(() => undefined)
    if (!stats) return undefined
    if (!stats.isFile() && !stats.isSymbolicLink())
      throw new RookeryError('file_error', `${out} is a folder or a device. Name the file to write.`)
    if (stats.isFile() && (await measure(out, this.#watch)).digest === digest) return stats.size
    if (overwrite) return undefined
    throw new RookeryError(
      'file_exists',
      `${out} exists, and is not this file. Choose another name, or replace it with --overwrite.`,
    )
  }

  async #fetch(): Promise<number> {
    const { digest, from, out } = this.#request
    const partial = await PartialFile.open(this.#partialPath)
    const isResumed = partial.length > 0
    let found: string | undefined
    try {
      await this.#fill(partial)
      found = await partial.finish(this.#watch)
    } finally {
      await partial.close(found !== undefined)
    }
    if (found !== digest) {
      await rm(partial.path)
      // The fault may be in what was there before, so the holder is blamed only for a whole file.
      if (isResumed) return this.#fetch()
      throw new RookeryError(
        'digest_mismatch',
        `What ${from} sent does not match ${digest}, and was discarded. Ask it to share the file again.`,
      )
    }
    // Something may have taken the name meanwhile.
    await this.#sizeIfThere()
    await rename(partial.path, out)
    await flushFolder(dirname(out))
    return partial.length
  }

  /** Once bytes have come, a link that fails is dialled again. */
  async #fill(partial: PartialFile): Promise<void> {
    const { signal } = this.#watch
    let [until, length] = [0, partial.length]
    const onFailure = (error: unknown): void => {
      if (codeOf(error) !== 'unreachable') throw error
      if (partial.length > length) until = env.now() + LIMITS.fileRedialMs
      if (env.now() >= until) throw withRemedy(error as RookeryError, partial)
      length = partial.length
    }
    const copy = (): Promise<void> => this.#withSource((source) => this.#copy(source, partial))
    await retry(copy, { backoff: new Backoff(REDIAL_PAUSE_MS, REDIAL_PAUSE_MS), signal, onFailure })
  }

  async #copy(source: Source, partial: PartialFile): Promise<void> {
    const { from, maxBytes = Infinity } = this.#request
    const { signal, onProgress } = this.#watch
    const { size } = source
    if (size > maxBytes)
      throw new RookeryError('too_large', `${from} offers ${size} bytes, and at most ${maxBytes} are wanted.`)
    await partial.demandRoomFor(size)
    for await (const piece of source.piecesFrom(partial.length)) {
      signal.throwIfAborted()
      await partial.append(piece)
      this.#transferred += lengthOf(piece)
      onProgress({ phase: 'receiving', bytes: partial.length, size })
    }
  }
}

function withRemedy(error: RookeryError, { length, path }: PartialFile): RookeryError {
  if (length === 0) return error
  return new RookeryError(
    error.code,
    `${error.message} Asking again resumes after the ${length} bytes in ${path}.`,
  )
}
