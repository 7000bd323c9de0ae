import { posix } from 'node:path'

/** One spelling for a path: `./src//a.ts`, `/src/a.ts` and `src\a.ts` are all `src/a.ts`. */
export function lockName(typed: string): string {
  return posix.join('.', typed.normalize().replaceAll('\\', '/'), '.')
}
