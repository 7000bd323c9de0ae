import { basename, dirname, join } from 'node:path'
import { RookeryError } from '../../protocol/errors.js'
import { MEMBER_NAME } from '../../protocol/team/names.js'
import { expandPath } from './expansion.js'

/**
 * The folder that was named, or else `$ROOKERY_HOME`, or else `~/.rookery`.
 * @throws {RookeryError} `invalid_input` if the name is empty, or cannot be expanded.
 */
export function resolveHome(home?: string): string {
  if (home !== undefined && home !== null) return expandPath(home, 'home')
  return expandPath(process.env.ROOKERY_HOME || '~/.rookery', 'ROOKERY_HOME')
}

/** The name of the member that holds the seat of a team on this machine, and of its home. */
export const OWNER = 'owner'

/**
 * A team's or a member's name, which is also that of its folder.
 * @throws {RookeryError} `invalid_input`.
 */
export function folderName(typed: string, flag: string): string {
  const name = typed.trim().toLowerCase().replace(/^@/, '')
  if (MEMBER_NAME.test(name)) return name
  throw new RookeryError(
    'invalid_input',
    `${flag}: expected up to 40 letters, digits, dashes and underscores, that do not begin with "-", "_" or "agent_", and got ${JSON.stringify(typed)}.`,
  )
}

/** Holds a folder for each team that `--team` has named on this machine. */
export function teamsFolder(): string {
  return join(resolveHome(), 'teams')
}

export function ownerHomeOf(team: string): string {
  return join(teamsFolder(), folderName(team, '--team'), OWNER)
}

/** The flag with which a command acts on this home. It is empty for the default one. */
export function flagsOfHome(home: string): string[] {
  try {
    const team = basename(dirname(home))
    if (home === join(teamsFolder(), team, OWNER)) return ['--team', team]
    return home === resolveHome() ? [] : ['--home', home]
  } catch {
    return ['--home', home]
  }
}

const NAMES = {
  key: 'key.json',
  config: 'config.json',
  console: 'console.json',
  prekeys: 'prekeys.json',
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
