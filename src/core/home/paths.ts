import { join } from 'node:path'
import { expandPath } from './expansion.js'

/**
 * The folder that was named, or else `$ROOKERY_HOME`, or else `~/.rookery`.
 * @throws {RookeryError} `invalid_input` if the name is empty, or cannot be expanded.
 */
export function resolveHome(home?: string): string {
  if (home !== undefined && home !== null) return expandPath(home, 'home')
  return expandPath(process.env.ROOKERY_HOME || '~/.rookery', 'ROOKERY_HOME')
}

/** Whether a command with no `--home` acts on this one. */
export function isDefaultHome(home: string): boolean {
  try {
    return home === resolveHome()
  } catch {
    return false
  }
}

const NAMES = {
  key: 'key.json',
  config: 'config.json',
  store: 'store',
  team: 'team.json',
  run: 'run',
  log: 'node.log',
  attachments: 'attachments',
  copies: 'copies',
  shareable: 'shareable',
} as const

export function pathIn(home: string, what: keyof typeof NAMES): string {
  return join(home, NAMES[what])
}
