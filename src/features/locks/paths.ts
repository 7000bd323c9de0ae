import { posix } from 'node:path'

/** The end of a pattern that means everything in a folder. */
const WHOLE_FOLDER = /(?:^|\/)(?:\*\*\/)?\*\*?$/
/** Other brackets are common in real names, such as `pages/[id].tsx`. */
const WILDCARD = /[*?]|\{[^}]*,[^}]*\}|\[(?:[!^][^\]]+|(?:\w-\w)+)\]/

/** One spelling for a path: `./src//a.ts`, `/src/a.ts` and `src\a.ts` are all `src/a.ts`, and `src/**` is `src`. */
export function lockName(typed: string): string {
  const name = posix.join('.', typed.normalize().replaceAll('\\', '/'), '.')
  return name.replace(WHOLE_FOLDER, '') || '.'
}

/** If a lock's name is a pattern, the smallest folder that holds all that it matches. A lock on the pattern would protect nothing. */
export function folderOfPattern(name: string): string | undefined {
  const at = name.search(WILDCARD)
  return at === -1 ? undefined : name.slice(0, Math.max(0, name.lastIndexOf('/', at))) || '.'
}
