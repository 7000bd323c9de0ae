// The version of the store's format.
import { mkdir, readFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { RookeryError } from '../protocol/errors.js'
import { decodeText } from '../protocol/json.js'
import { flushFolder, readIfPresent, replaceFile } from './durable-file.js'

/** Format 2 has another word index than format 1, which `word-index.ts` builds again after the store has opened. It also fills BIRTH. */
const FORMAT_VERSION = 2

/**
 * Checks the store's format, or marks a new store with ours. The version has a file of its own
 * because opening LevelDB rewrites its files, and a newer store must be left as it is.
 */
export async function checkFormat(folder: string): Promise<void> {
  const path = join(folder, 'FORMAT')
  const bytes = await readIfPresent(path)
  if (bytes === undefined) {
    await mkdir(folder, { recursive: true, mode: 0o700 })
    await replaceFile(path, `${FORMAT_VERSION}\n`)
    await flushFolder(dirname(folder))
    return
  }
  const version = Number(decodeText(bytes))
  if (version > FORMAT_VERSION) {
    throw new RookeryError(
      'store_too_new',
      `The store in ${folder} has format ${version}, and this Rookery reads format ${FORMAT_VERSION}. Upgrade Rookery.`,
    )
  }
  if (!Number.isInteger(version) || version < 1) {
    throw new RookeryError('store_failed', `${path} is damaged: it should hold the store's format version.`)
  }
}

/** Marks an older store with our format, so that an older Rookery refuses it. The caller holds the store's lock. */
export async function raiseFormat(folder: string): Promise<void> {
  const path = join(folder, 'FORMAT')
  if (Number(await readFile(path, 'utf8')) < FORMAT_VERSION) await replaceFile(path, `${FORMAT_VERSION}\n`)
}
