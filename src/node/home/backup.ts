// A backup is a home of its own. It is built in a hidden folder, and its key takes its place last.
import { existsSync } from 'node:fs'
import { chmod, cp, lstat, mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises'
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path'
import { env } from '../../core/env.js'
import { pathIn } from '../../core/home/paths.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { writeCopy } from '../../store/backup.js'
import { flushFolder, flushTree } from '../../store/durable-file.js'
import { rewoundAt } from '../../store/folder.js'
import type { Store } from '../../store/store.js'
import type { Backup } from '../reports.js'
import { demandKey } from './key-file.js'

/** All but the store, the socket, the log, and the prekeys, whose secrets must not outlive their time. */
const FILES = ['config', 'team', 'attachments', 'copies', 'shareable', 'key'] as const

/** @throws {RookeryError} `file_exists`, `store_damaged` or `file_error`. */
export async function backUp(
  home: string,
  store: Store,
  folder: string,
  signal: AbortSignal,
): Promise<Backup> {
  const takenAt = env.now()
  await fill(folder, home, (draft) => writeCopy(store.snapshot(), pathIn(draft, 'store'), takenAt, signal))
  return { agentId: (await demandKey(folder)).identity.agentId, folder, takenAt }
}

/** @throws {RookeryError} `not_found`, `invalid_key`, `file_exists` or `file_error`. */
export async function restore(folder: string, home: string): Promise<Backup> {
  const store = pathIn(folder, 'store')
  const takenAt = existsSync(join(store, 'CURRENT')) ? await rewoundAt(store) : undefined
  if (takenAt === undefined)
    throw new RookeryError('not_found', `${folder} holds no backup. "rookery backup FOLDER" makes one.`)
  const { agentId } = (await demandKey(folder)).identity
  await fill(home, folder, (draft) => cp(store, pathIn(draft, 'store'), { recursive: true }))
  return { agentId, folder, takenAt }
}

/** Whether a file is still being written. A sender may name an attachment `x.tmp`, but no attachment's name starts with a dot. */
function isUnfinished(within: (typeof FILES)[number], path: string): boolean {
  if (within === 'attachments') return basename(path).startsWith('.')
  return within === 'copies' && path.endsWith('.tmp')
}

/** On Windows no relative path leads to another drive, and `relative` gives an absolute one. */
function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return !isAbsolute(way) && way.split(sep)[0] !== '..'
}

/** Passes over what is not there, since a running node may remove a file at any moment, as when it has delivered a mail. */
async function copyTree(from: string, to: string, isWanted: (path: string) => boolean): Promise<void> {
  try {
    if (!(await lstat(from)).isDirectory()) return await cp(from, to, { preserveTimestamps: true })
    await mkdir(to, { mode: 0o700 })
    for (const name of await readdir(from))
      if (isWanted(join(from, name))) await copyTree(join(from, name), join(to, name), isWanted)
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || existsSync(from)) throw error
  }
}

/** Makes a home out of the files of another, and the store that `addStore` puts there. */
async function fill(
  target: string,
  source: string,
  addStore: (draft: string) => Promise<void>,
): Promise<void> {
  if (isWithin(source, target))
    throw new RookeryError('invalid_input', `${target} is inside ${source}. Choose a folder outside it.`)
  if (existsSync(target) && (await readdir(target)).some((name) => name !== 'lost+found'))
    throw new RookeryError(
      'file_exists',
      `${target} is not empty, and nothing is overwritten. Choose a new folder.`,
    )
  // The draft goes inside the target, since that may be a mount point.
  await mkdir(target, { recursive: true, mode: 0o700 })
  await chmod(target, 0o700)
  const draft = await mkdtemp(join(target, '.unfinished-'))
  try {
    await addStore(draft)
    // After the store, so that every file which it names is there.
    for (const name of FILES)
      await copyTree(pathIn(source, name), pathIn(draft, name), (path) => !isUnfinished(name, path))
    await flushTree(draft)
    for (const name of (['store', ...FILES] as const).filter((each) => existsSync(pathIn(draft, each))))
      await rename(pathIn(draft, name), pathIn(target, name))
  } finally {
    await rm(draft, { recursive: true, force: true })
  }
  for (const folder of [target, dirname(target)]) await flushFolder(folder)
}
