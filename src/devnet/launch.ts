import { existsSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { setTimeout as delay } from 'node:timers/promises'
import type { DevnetFolder } from '../control/devnet-folder.js'
import { pathIn } from '../core/home/paths.js'
import type { StartOptions } from '../node/options.js'
import { RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import type { DevnetOptions } from './interface.js'
import { formTeam, obstacleToTeam } from './team.js'

const POLL_MS = 50
const READY_MS = 120_000

/** Starts one node, and resolves to its addresses. */
export type Launcher = (index: number, options: StartOptions) => Promise<string[]>

/**
 * Every node is given only the first one's address, or a ticket, and finds the rest as it would in the wild. Homes that an
 * earlier run made a team stay one, and new ones join it.
 */
export async function launchAll(
  folder: DevnetFolder,
  { join = [], team = false }: Pick<DevnetOptions, 'join' | 'team'>,
  launch: Launcher,
): Promise<void> {
  const { homes } = folder
  const wereInTeam = homes.map((home) => existsSync(pathIn(home, 'team')))
  const isTeam = team !== false || wereInTeam.includes(true)
  if (isTeam && homes.length > LIMITS.teamMembers)
    throw new RookeryError('invalid_input', `A team has at most ${LIMITS.teamMembers} members.`)
  const options: StartOptions = { join, listen: [], lan: false }
  const peers = await launch(0, { ...options, peers: [] })
  const waiting = [...homes.keys()].slice(1)
  const workers = Array.from({ length: availableParallelism() }, async () => {
    for (let index = waiting.shift(); index !== undefined; index = waiting.shift()) {
      await launch(index, { ...options, peers: isTeam && !wereInTeam[index] ? [] : peers }).catch((error) => {
        waiting.length = 0
        throw error
      })
    }
  })
  // Every worker ends before a failure is reported, so that the caller can stop all that was started.
  await Promise.allSettled(workers)
  await Promise.all(workers)
  if (isTeam) {
    await formTeam(homes, typeof team === 'string' ? team : undefined)
    return waitUntilNoObstacle(READY_MS, () => obstacleToTeam(homes))
  }
  if (homes.length === 1) return

  await waitUntilNoObstacle(READY_MS, async () => {
    const alone = (await folder.view()).find(({ status }) => !status?.peers)
    return alone && `${alone.home} ${alone.isSilent ? 'is not answering' : 'has no peer'}`
  })
}

/** @throws {RookeryError} `timeout`, with the last obstacle. */
export async function waitUntilNoObstacle(
  timeoutMs: number,
  findObstacle: () => Promise<string | undefined>,
): Promise<void> {
  const deadline = Date.now() + timeoutMs
  for (let obstacle = await findObstacle(); obstacle; obstacle = await findObstacle()) {
    if (Date.now() >= deadline) throw new RookeryError('timeout', `After ${timeoutMs} ms, ${obstacle}.`)
    await delay(POLL_MS)
  }
}
