// Turns the paths that a model writes into the names of locks, and back. A lock's name starts at the top of the repository,
// so that it is the same for a client in a subfolder, in another worktree or on another machine.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, dirname, isAbsolute, join, relative, resolve, sep, win32 } from 'node:path'
import { fileURLToPath } from 'node:url'
import { folderOfPattern, lockName } from '../../features/locks/paths.js'
import { RookeryError } from '../../protocol/errors.js'
import { word } from './lines.js'

/** Several paths in one string, or a path with line numbers. */
const MORE_THAN_A_PATH = /[,;] |\n|[:#]L?\d+([-:]L?\d+)?$/

export class Project {
  /** Where a relative path starts. */
  readonly folder: string
  readonly #repository: string | undefined
  readonly #top: string

  constructor(folder: string) {
    this.folder = realPathOf(folder)
    this.#repository = repositoryOf(this.folder)
    this.#top = this.#repository ?? this.folder
  }

  /** The first folder among a client's roots, or else the one in which it started this server. */
  static among(roots: string[]): Project {
    const root = roots.find((url) => url.startsWith('file:///'))
    return new Project(root ? fileURLToPath(root) : process.cwd())
  }

  /** @throws {RookeryError} `invalid_input` for a pattern, or a path outside the project. */
  lockOn(typed: string): string {
    const text = typed.trim().replace(/^~(?=[/\\])/, homedir)
    const path = text.startsWith('file:///') ? fileURLToPath(text) : text.replaceAll('\\', '/')
    const absolute = resolve(this.folder, path)
    if (text === '' || (MORE_THAN_A_PATH.test(text) && !existsSync(absolute))) {
      const message = `${JSON.stringify(typed)} is not a path. Give each whole file or folder as a string of its own.`
      throw new RookeryError('invalid_input', message)
    }
    // A link may lead into the project, or out of it.
    const inside = [realPathOf(absolute), absolute].find((each) => staysInside(relative(this.#top, each)))
    const isOfAnotherSystem = win32.isAbsolute(path) && !isAbsolute(path)
    if (inside === undefined || isOfAnotherSystem) {
      const message = `${JSON.stringify(typed)} is outside your project, ${this.#top}. Give a path in it, relative to ${this.folder}.`
      throw new RookeryError('invalid_input', message)
    }
    // A client that was started above the repository must agree with one that was started in it.
    const name = lockName(relative(this.#repository ?? repositoryOf(inside) ?? this.#top, inside))
    const folder = folderOfPattern(name)
    if (folder === undefined) return name
    const message = `${JSON.stringify(typed)} is a pattern, and only files and folders can be reserved. Use ${JSON.stringify(this.pathOf(folder))} in its place, or list the files.`
    throw new RookeryError('invalid_input', message)
  }

  /** A lock's name, as this client would write it. */
  pathOf(lock: string): string {
    return relative(this.folder, join(this.#top, lock)).replaceAll(sep, '/') || '.'
  }

  /** The same for a sentence, in which a path of dots would be misread. */
  show(lock: string): string {
    return lock === '.' ? 'the whole project' : word(this.pathOf(lock).replace(/^[./]+$/, '$&/'))
  }
}

/** Whether the lock `inner` is `outer`, or lies below it. */
export function covers(outer: string, inner: string): boolean {
  return outer === '.' || inner === outer || inner.startsWith(`${outer}/`)
}

function staysInside(way: string): boolean {
  return !isAbsolute(way) && way.split(sep)[0] !== '..'
}

/** A file that is yet to be written has the real path of the folders that exist. */
function realPathOf(path: string): string {
  if (existsSync(path)) return realpathSync.native(path)
  return dirname(path) === path ? path : join(realPathOf(dirname(path)), basename(path))
}

/** The outermost one, so that a submodule is part of it, but a worktree stands for itself. A home folder that is kept in git is no project. */
function repositoryOf(folder: string): string | undefined {
  if (folder === homedir() || dirname(folder) === folder) return undefined
  const git = join(folder, '.git')
  if (!existsSync(git)) return repositoryOf(dirname(folder))
  const isWorktree = statSync(git).isFile() && /\/worktrees\/[^/]+$/.test(readFileSync(git, 'utf8'))
  return isWorktree ? folder : (repositoryOf(dirname(folder)) ?? folder)
}
