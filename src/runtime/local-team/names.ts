// Gives a client its name, which it holds for as long as its process lives.
import { existsSync } from 'node:fs'
import { mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { randomBelow } from '../../core/env.js'
import { pathIn } from '../../core/home/paths.js'
import { RookeryError } from '../../protocol/errors.js'
import { tryLock } from '../../store/process-lock.js'
import type { LocalTeam } from './team.js'

const BIRDS =
  `avocet bittern bunting condor crane curlew dipper dove dunlin eagle egret eider falcon finch fulmar gannet goose grebe
  grouse harrier hawk heron hoopoe ibis jackdaw jay kestrel kite lapwing lark linnet magpie mallard martin merlin oriole osprey owl
  parrot pelican petrel pipit plover puffin quail raven robin siskin sparrow starling stork swan tern thrush toucan wagtail wren`.split(
    /\s+/,
  )
/** There are more of these than a team can have members. */
const NAMES = ['', '-2', '-3'].map((suffix) => BIRDS.map((bird) => bird + suffix))

/** A client that restarts its server may start the new one before the old one has ended. */
const HANDOVER_MS = 5000
const RETRY_MS = 50

export interface Claim {
  name: string
  release(): Promise<void>
}

/** Undefined if another process still has the lock after `ms`. */
export async function claim(team: LocalTeam, name: string, ms: number): Promise<Claim | undefined> {
  for (const until = Date.now() + ms; ; await delay(RETRY_MS)) {
    const release = await tryLock(team.lockOf(name))
    if (release || Date.now() >= until) return release && { name, release }
  }
}

/** @throws {RookeryError} `name_taken`. */
export async function claimChosenName(team: LocalTeam, name: string): Promise<Claim> {
  const claimed = await claim(team, name, HANDOVER_MS)
  if (!claimed) {
    const message = `Another client is running as ${name} in the team ${team.name}. Close that one, or give this one another --as, or none.`
    throw new RookeryError('name_taken', message)
  }
  await mkdir(team.homeOf(name), { recursive: true, mode: 0o700 })
  await writeFile(chosenFileOf(team, name), '')
  return claimed
}

/** Names are used again, so that a team does not grow with every start. One that `--as` chose is kept for its client. */
export async function claimFreeName(team: LocalTeam, taken: string[]): Promise<Claim> {
  const used = team.agents
  const hasJoined = (name: string): boolean => existsSync(pathIn(team.homeOf(name), 'team'))
  // Each machine starts elsewhere in the list, so that two seldom try the same name.
  const start = randomBelow(BIRDS.length)
  const unused = NAMES.flatMap((names) => [...names.slice(start), ...names.slice(0, start)])
  for (const name of new Set([...used.filter(hasJoined), ...used, ...unused])) {
    const isFree = !taken.includes(name) && !existsSync(chosenFileOf(team, name))
    const claimed = isFree && (await claim(team, name, 0))
    if (claimed) return claimed
  }
  throw new RookeryError('name_taken', `The team ${team.name} has no free name left. Choose one with --as.`)
}

function chosenFileOf(team: LocalTeam, name: string): string {
  return join(team.homeOf(name), 'chosen-name')
}
