// Which service belongs to a home, and what it runs.
import { existsSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { expandPath } from '../../core/home/expansion.js'
import { OWNER } from '../../core/home/paths.js'
import { RookeryError } from '../../protocol/errors.js'
import { sha256Hex } from '../../protocol/hash.js'
import { LaunchdAgent } from './launchd.js'
import type { Program, ServiceManager } from './manager.js'
import { SystemdUnit } from './systemd.js'

/** The folders into which npx, pnpm dlx and bunx unpack a package. */
const TEMPORARY_INSTALL = /\/(?:_npx|dlx|bunx-[^/]+)\//
/** The variables that a node reads. Each holds a path. A service inherits nothing from the shell. */
const PASSED_ON = ['ROOKERY_BOOTSTRAP', 'NODE_EXTRA_CA_CERTS']

/** @throws {RookeryError} `unsupported_platform`. */
export function serviceOf(home: string): ServiceManager {
  if (process.platform === 'linux') return new SystemdUnit(nameOf(home))
  if (process.platform === 'darwin') return new LaunchdAgent(nameOf(home))
  throw new RookeryError(
    'unsupported_platform',
    'Rookery installs a service only with systemd on Linux, or launchd on macOS. Here, have your supervisor run "rookery up --log-file -".',
  )
}

/**
 * `rookery up` with these flags. `script` is the absolute path of the command.
 * @throws {RookeryError} `invalid_input`.
 */
export function programOf(script: string, home: string, flags: string[]): Program {
  if (TEMPORARY_INSTALL.test(script))
    throw new RookeryError(
      'invalid_input',
      `This command runs from a temporary cache, which may be emptied: ${script}. Install Rookery with "npm install -g", and run that copy.`,
    )
  const command: Program['command'] = [process.execPath, script, 'up', '--home', home, ...flags]
  const environment = Object.fromEntries(
    PASSED_ON.filter((name) => process.env[name]).map((name) => [
      name,
      expandPath(process.env[name] as string, name),
    ]),
  )
  const unsafe = [...command, ...Object.values(environment)].find((word) => /\p{Cc}/u.test(word))
  if (unsafe !== undefined)
    throw new RookeryError(
      'invalid_input',
      `A service cannot be given ${JSON.stringify(unsafe)}, which has a line break or another control character.`,
    )
  return { command, environment }
}

/** It depends on the folder alone, however that was named. */
function nameOf(givenHome: string): string {
  const home = resolveLinks(givenHome)
  if (home === resolveLinks(join(homedir(), '.rookery'))) return 'rookery'
  const folder = basename(basename(home) === OWNER ? dirname(home) : home)
  const words =
    folder
      .toLowerCase()
      .slice(0, 40)
      .match(/[a-z0-9]+/g) ?? []
  return ['rookery', ...words, sha256Hex(home).slice(0, 8)].join('-')
}

/** The end of the path need not exist yet. */
function resolveLinks(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(resolveLinks(dirname(path)), basename(path))
}
