import { rm, stat } from 'node:fs/promises'
import type { Logger } from 'pino'
import { pathIn } from '../core/home/paths.js'
import type { Network } from '../core/network.js'
import type { HomeFiles, NodeParts } from '../core/parts.js'
import type { Finding } from '../core/reports.js'
import type { SigningKey } from '../protocol/ed25519.js'
import { codeOf, RookeryError } from '../protocol/errors.js'
import { createFile, readIfPresent, replaceFile } from '../store/durable-file.js'
import { Store } from '../store/store.js'
import { type Config, readConfig, updateConfig, writeConfig } from './home/config.js'
import { createKey, readKey } from './home/key-file.js'
import { openLog } from './home/log-file.js'
import type { LogLevel } from './options.js'
import { meshFor } from './reach.js'

/** What a node takes from the machine that it runs on. The simulator has its own, in memory. */
export interface Platform {
  readonly home: string
  readonly files: HomeFiles
  readConfig(): Promise<Config>
  writeConfig(config: Config): Promise<void>
  /** For a node that runs. One change is made at a time, so that none undoes another. */
  updateConfig(change: (config: Config) => Config): Promise<void>
  readKey(): Promise<SigningKey | undefined>
  createKey(): Promise<SigningKey>
  /** `file` is a path, or `-` for standard output. By default it is the home's log. */
  openLog(level: LogLevel, file?: string): Logger
  openStore(): Promise<Store>
  /** It does not listen yet. */
  openNetwork(
    config: Config,
    parts: Pick<NodeParts, 'key' | 'store' | 'directory' | 'warn'>,
    isPublic: boolean,
  ): Promise<Network>
  /** Checks that no other user can read the node's secrets. */
  diagnose(): Promise<Finding[]>
}

const SYSTEM_FILES: HomeFiles = {
  isOnDisk: true,
  read: readIfPresent,
  create: (path, text) =>
    createFile(path, text).catch((error) => {
      if (codeOf(error) !== 'EEXIST') throw error
      throw new RookeryError('file_exists', `${path} exists, and is not overwritten. Choose another path.`)
    }),
  write: replaceFile,
  remove: (path) => rm(path, { force: true }),
}

/** A folder on this machine, and libp2p. */
export function systemPlatform(home: string): Platform {
  return {
    home,
    files: SYSTEM_FILES,
    readConfig: () => readConfig(home),
    writeConfig: (config) => writeConfig(home, config),
    updateConfig: (change) => updateConfig(home, change),
    readKey: () => readKey(home),
    createKey: () => createKey(home),
    openLog: (level, file) => openLog(home, level, file),
    openStore: () => Store.open(pathIn(home, 'store')),
    openNetwork: meshFor,
    diagnose: async () => [await checkKey(home), ...(await checkSwarmKey(home))],
  }
}

async function isShared(path: string): Promise<boolean> {
  return process.platform !== 'win32' && ((await stat(path)).mode & 0o077) !== 0
}

async function checkKey(home: string): Promise<Finding> {
  const path = pathIn(home, 'key')
  return (await isShared(path))
    ? { check: 'key', level: 'problem', message: `Other users can read ${path}. Set its mode to 600.` }
    : { check: 'key', level: 'ok', message: 'Only its owner can read the key.' }
}

/** Settings or a key that cannot be read are reported from outside, where no node need run. */
async function checkSwarmKey(home: string): Promise<Finding[]> {
  const path = (await readConfig(home).catch(() => undefined))?.swarmKey
  if (!path || !(await isShared(path).catch(() => false))) return []
  return [{ check: 'swarm', level: 'warning', message: `Other users can read ${path}. Set its mode to 600.` }]
}
