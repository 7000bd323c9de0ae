// A running node records its process in the home. A client that finds no socket reads that record,
// to tell a node whose socket was removed from a home in which no node runs.
import { rmSync, writeFileSync } from 'node:fs'
import { readdir, readFile, readlink, realpath, stat } from 'node:fs/promises'
import { uptime } from 'node:os'
import { join } from 'node:path'
import { pathIn } from '../core/home/paths.js'

export interface ProcessRecord {
  pid: number
  uid?: number
  /** Differs from the folder that holds the record if that is a copy. */
  home: string
}

const recordIn = (home: string): string => join(home, 'process.json')

/** The file that LevelDB keeps open and locked for as long as a node runs. */
export function lockIn(home: string): string {
  return join(pathIn(home, 'store'), 'LOCK')
}

/** Leaves a record that is already there as it is. */
export function recordProcess(home: string): void {
  const record: ProcessRecord = { pid: process.pid, uid: process.getuid?.(), home }
  try {
    writeFileSync(recordIn(home), `${JSON.stringify(record)}\n`, { mode: 0o600, flag: 'wx' })
  } catch {
    // A node must also start on a full disk, and its socket works without the record.
  }
}

export function forgetProcess(home: string): void {
  try {
    rmSync(recordIn(home))
  } catch {
    // A record that stays behind is recognised as stale, like the one that a crash leaves.
  }
}

/** The process that runs a node in `home`, or undefined if none can be found. */
export async function runningProcess(givenHome: string): Promise<ProcessRecord | undefined> {
  try {
    const home = await realpath(givenHome)
    const record: ProcessRecord = JSON.parse(await readFile(recordIn(home), 'utf8'))
    if (record.home !== home || !(record.pid > 0)) return undefined
    // Signal 0 sends nothing, and throws if this user has no such process.
    process.kill(record.pid, 0)
    return (await isSameProcess(record)) ? record : undefined
  } catch {
    return undefined
  }
}

/** Process ids are used again after a reboot, and at every start of a container. */
async function isSameProcess({ pid, home }: ProcessRecord): Promise<boolean> {
  if (process.platform !== 'linux') return (await stat(recordIn(home))).mtimeMs > Date.now() - uptime() * 1000
  const folder = `/proc/${pid}/fd`
  const openFiles = (await readdir(folder)).map((name) => readlink(join(folder, name)).catch(() => ''))
  return (await Promise.all(openFiles)).includes(await realpath(lockIn(home)))
}
