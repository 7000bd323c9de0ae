// How soon `rookery up` is ready, and how much memory its empty node holds, beside the first release.
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { promisify } from 'node:util'
import { alternate, type Figure, median, now } from './figures.js'
import { COMMAND } from './history.js'
import { inScratch, withChildren } from './stage.js'

const FIRST_RELEASE = '26f250e'
const STARTS = 7
/** For the work that follows a start to end. */
const SETTLE_MS = 1500
const TIMEOUT_MS = 60_000

interface Start {
  ms: number
  megabytes: number
}

const execute = promisify(execFile)

/** Builds it from this repository's history, with the packages that its lock file names. Returns its command. */
async function buildFirstRelease(folder: string): Promise<string> {
  const archive = `${folder}.tar`
  await mkdir(folder)
  await execute('git', ['archive', '--output', archive, FIRST_RELEASE], {
    cwd: join(import.meta.dirname, '../..'),
  })
  await execute('tar', ['-xf', archive], { cwd: folder })
  await execute(process.execPath, ['scripts/build.mjs'], { cwd: folder })
  return join(folder, 'dist/cli/main.js')
}

/** `up` prints the node's status once it is ready. */
function startOnce(command: string, home: string): Promise<Start> {
  return withChildren(async (adopt) => {
    const startedAt = now()
    const child = spawn(process.execPath, [command, '--home', home, '--json', 'up'], {
      stdio: ['ignore', 'pipe', 'inherit'],
    })
    adopt(child)
    const [output] = await once(child.stdout, 'data', { signal: AbortSignal.timeout(TIMEOUT_MS) })
    const ms = now() - startedAt
    if (JSON.parse(output).pid !== child.pid) throw new Error(String(output))
    await delay(SETTLE_MS)
    const { stdout: kibibytes } = await execute('ps', ['-o', 'rss=', '-p', String(child.pid)])
    return { ms, megabytes: (Number(kibibytes) * 1024) / 1e6 }
  })
}

export function start(): Promise<Figure[]> {
  return inScratch(async (folder) => {
    const firstCommand = await buildFirstRelease(join(folder, 'first-release'))
    let homes = 0
    const inNewHome = (command: string): Promise<Start> => startOnce(command, join(folder, `home-${homes++}`))
    const [ours, theirs] = await alternate(
      () => inNewHome(COMMAND),
      () => inNewHome(firstCommand),
      STARTS,
    )
    const compare = (name: keyof Start): Pick<Figure, 'value' | 'against' | 'baseline'> => ({
      value: median(ours.map((each) => each[name])),
      against: 'the first release',
      baseline: median(theirs.map((each) => each[name])),
    })
    return [
      { measure: '`up`, until ready', unit: 'ms', ...compare('ms'), target: { atMost: 0.75 } },
      { measure: 'Memory of an empty node', unit: 'MB', ...compare('megabytes'), target: { atMost: 0.85 } },
    ]
  })
}
