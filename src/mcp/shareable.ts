// The only files that a model can send: those that its owner has put in one folder. Peer text can ask a
// model for any path, so the model's word opens nothing else.
import { mkdir, readdir, realpath } from 'node:fs/promises'
import { isAbsolute, join, relative, sep } from 'node:path'
import { pathIn } from '../core/home/paths.js'
import { RookeryError } from '../protocol/errors.js'

export async function shareableFolder(home: string): Promise<string> {
  const folder = pathIn(home, 'shareable')
  await mkdir(folder, { recursive: true, mode: 0o700 })
  return folder
}

/** The files at the folder's top. */
export async function shareableNames(home: string): Promise<string[]> {
  const entries = await readdir(await shareableFolder(home), { withFileTypes: true })
  return entries.flatMap((entry) => (entry.isFile() && !isHidden(entry.name) ? entry.name : [])).sort()
}

/**
 * The real path of a file in the folder. The folder may be a link, even to one that holds the home, so the
 * home's own files and hidden ones are refused as well. A refusal does not say whether the file exists.
 * @throws {RookeryError} `not_allowed`.
 */
export async function shareablePath(home: string, name: string): Promise<string> {
  const folder = await shareableFolder(home)
  const [realHome, root] = await Promise.all([realpath(home), realpath(folder)])
  const path = await realpath(isAbsolute(name) ? name : join(root, name)).catch(() => undefined)
  if (path && isInside(root, path) && !relative(root, path).split(sep).some(isHidden)) {
    if (isInside(pathIn(realHome, 'shareable'), path) || !isInside(realHome, path)) return path
  }
  throw new RookeryError(
    'not_allowed',
    `There is no such file to send. Only those that your owner has put in ${folder} can be sent, and list_files names them.`,
  )
}

function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return way !== '' && !isAbsolute(way) && way.split(sep)[0] !== '..'
}

function isHidden(name: string): boolean {
  return name.startsWith('.')
}
