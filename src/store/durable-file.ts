import { chmod, link, open, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { env } from '../core/env.js'
import { codeOf } from '../protocol/errors.js'

/** Undefined if there is no such file. */
export async function readIfPresent(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path)
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined
    throw error
  }
}

/** Writes a whole file or none of it, for its owner only. Fails with `EEXIST` if it is there. */
export function createFile(path: string, text: string | AsyncIterable<string>): Promise<void> {
  return writeThen(link, path, text)
}

/** As `createFile`, but over any file that is there. */
export function replaceFile(path: string, text: string | Uint8Array): Promise<void> {
  return writeThen(rename, path, text)
}

async function writeThen(
  place: typeof rename,
  path: string,
  text: Parameters<typeof writeFile>[1],
): Promise<void> {
  const draft = join(dirname(path), `.${env.randomUUID()}.tmp`)
  try {
    await writeFile(draft, text, { mode: 0o600, flag: 'wx', flush: true })
    await place(draft, path)
  } finally {
    await rm(draft, { force: true })
  }
  await flushFolder(dirname(path))
}

/** Makes the names in a folder survive a power cut. Windows cannot open a folder to do so. */
export async function flushFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return
  const folder = await open(path)
  await folder.sync().finally(() => folder.close())
}

/** The same for all that is in a folder. */
export async function flushTree(path: string): Promise<void> {
  for (const entry of await readdir(path, { withFileTypes: true })) {
    if (entry.isDirectory()) await flushTree(join(path, entry.name))
    if (entry.isFile()) await flushFile(join(path, entry.name))
  }
  await flushFolder(path)
}

/** Windows flushes only a file that is open for writing, so a read-only one is made writable to open it. */
async function flushFile(path: string): Promise<void> {
  const { mode } = await stat(path)
  const isReadOnly = (mode & 0o200) === 0
  if (isReadOnly) await chmod(path, mode | 0o200)
  const file = await open(path, 'r+')
  try {
    if (isReadOnly) await file.chmod(mode)
    await file.sync()
  } finally {
    await file.close()
  }
}
