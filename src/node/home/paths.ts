import { homedir } from 'node:os'
import { join, resolve } from 'node:path'

/** The folder that was named, or else `$ROOKERY_HOME`, or else `~/.rookery`. An MCP client expands no `~`, so this does. */
export function resolveHome(home?: string): string {
  return resolve((home || process.env.ROOKERY_HOME || '~/.rookery').replace(/^~(?=[/\\]|$)/, homedir))
}

const NAMES = {
  key: 'key.json',
  config: 'config.json',
  store: 'store',
  run: 'run',
  log: 'node.log',
  attachments: 'attachments',
  copies: 'copies',
  shareable: 'shareable',
} as const

export function pathIn(home: string, what: keyof typeof NAMES): string {
  return join(home, NAMES[what])
}
