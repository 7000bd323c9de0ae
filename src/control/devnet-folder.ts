// A devnet is a folder of homes. It has no supervisor: whoever has the folder can act on its nodes.
import { existsSync } from 'node:fs'
import { mkdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { commandOnDevnet } from '../core/home/suggestion.js'
import { readKey } from '../node/home/key-file.js'
import { encodePartition, partitionPath } from '../node/home/partition-file.js'
import type { Status } from '../node/reports.js'
import { RookeryError } from '../protocol/errors.js'
import type { Identity } from '../protocol/identity.js'
import { jsonIn } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { readIfPresent, replaceFile } from '../store/durable-file.js'
import { ask, tell } from './ask.js'
import { runningProcess } from './process-file.js'

/** How long a node that answers may take to stop, or to dial another. */
const SLOW_WORK_MS = 60_000

/** For each node, the side of the partition that it is on. All are 0 in a whole network. */
const manifestSchema = z.object({ sides: z.array(z.int().min(0)).min(1).max(LIMITS.devnetNodes) })

export interface NodeView {
  home: string
  side: number
  /** Undefined while the node is not running, or not answering. */
  status: Status | undefined
  /** It runs, but did not answer in time, as when its process is paused. */
  isSilent: boolean
}

export class DevnetFolder {
  readonly dir: string
  #sides: number[]

  private constructor(dir: string, sides: number[]) {
    this.dir = dir
    this.#sides = sides
  }

  /** Homes that an earlier devnet left in `dir` are used again, with their keys and history. */
  static async create(dir: string, size: number): Promise<DevnetFolder> {
    if (!Number.isInteger(size) || size < 1 || size > LIMITS.devnetNodes) {
      throw new RookeryError('invalid_input', `A devnet has 1 to ${LIMITS.devnetNodes} nodes.`)
    }
    const earlier = await DevnetFolder.read(dir)
    if ((await earlier?.view())?.some(({ status, isSilent }) => status || isSilent)) {
      throw new RookeryError(
        'already_running',
        `A devnet is running in ${dir}. Stop it with ${commandOnDevnet(dir, 'devnet down')}, or choose another --dir.`,
      )
    }
    await mkdir(dir, { recursive: true, mode: 0o700 })
    const folder = new DevnetFolder(dir, new Array(size).fill(0))
    // An earlier devnet may have been larger, and partitioned when it stopped.
    for (const home of new Set([...(earlier?.homes ?? []), ...folder.homes])) await savePartition(home, [])
    await folder.#save()
    return folder
  }

  static async open(dir: string): Promise<DevnetFolder> {
    const folder = await DevnetFolder.read(dir)
    if (!folder)
      throw new RookeryError(
        'not_running',
        `There is no devnet in ${dir}. Start one with ${commandOnDevnet(dir, 'devnet up 3')}.`,
      )
    return folder
  }

  /** Undefined if no devnet was ever started there. */
  static async read(dir: string): Promise<DevnetFolder | undefined> {
    const path = manifestPath(dir)
    const bytes = await readIfPresent(path)
    if (!bytes) return undefined
    const manifest = manifestSchema.safeParse(jsonIn(bytes)).data
    if (!manifest) throw new RookeryError('invalid_config', `${path} is not a devnet's manifest.`)
    return new DevnetFolder(dir, manifest.sides)
  }

  get homes(): string[] {
    return this.#sides.map((_, index) => this.homeOf(index))
  }

  homeOf(index: number): string {
    if (this.#sides[index] === undefined) {
      throw new RookeryError(
        'invalid_input',
        `There is no node ${index}. This devnet has nodes 0 to ${this.#sides.length - 1}.`,
      )
    }
    return join(this.dir, `node-${index}`)
  }

  /** It waits up to `waitMs` for the nodes to answer. */
  view(waitMs: number = LIMITS.controlWaitMs): Promise<NodeView[]> {
    const views = this.#sides.map(async (side, index) => {
      const home = this.homeOf(index)
      const { result: status, isSilent } = await ask(home, 'status', {}, waitMs)
      return { home, side, status, isSilent }
    })
    return Promise.all(views)
  }

  /** Those of stopped nodes too. Undefined for one that has never run. */
  identities(): Promise<(Identity | undefined)[]> {
    return Promise.all(this.homes.map(async (home) => (await readKey(home))?.identity))
  }

  /** For each node, the peer ids of those that it is connected to. */
  async links(waitMs: number): Promise<string[][]> {
    const answers = await Promise.all(this.homes.map((home) => ask(home, 'peers.list', {}, waitMs)))
    return answers.map(({ result: peers = [] }) =>
      peers.flatMap(({ peerId, connected }) => (connected && peerId) || []),
    )
  }

  /** Nodes in no group make one more. With no groups, the network is cut in half. */
  async partition(groups: number[][]): Promise<void> {
    const half = [...this.#sides.keys()].slice(0, Math.ceil(this.#sides.length / 2))
    const chosen = groups.length > 0 ? groups : [half]
    const named = chosen.flat()
    for (const index of named) this.homeOf(index)
    if (new Set(named).size < named.length)
      throw new RookeryError('invalid_input', 'A node can be in only one group.')

    const sides = this.#sides.map((_, index) => chosen.findIndex((group) => group.includes(index)))
    if (new Set(sides).size < 2)
      throw new RookeryError('invalid_input', 'A partition needs nodes on at least two sides.')
    await this.#divide(sides.map((side) => (side === -1 ? chosen.length : side)))
  }

  heal(): Promise<void> {
    return this.#divide(this.#sides.map(() => 0))
  }

  /** @throws {RookeryError} `unreachable` if a node does not answer. The others have stopped by then. */
  async stopAll(): Promise<void> {
    // This finds the silent nodes, which are then not waited for.
    await this.view()
    const answers = await Promise.all(this.homes.map((home) => tell(home, 'stop', {}, SLOW_WORK_MS)))
    const silent = this.homes.filter((_, index) => answers[index]?.isSilent)
    if (silent.length > 0) throw await notAnswering(silent)
  }

  /** The homes are written first, so that a node which starts meanwhile knows its side. */
  async #divide(sides: number[]): Promise<void> {
    const peerIds = (await this.identities()).map((identity) => identity?.peerId)
    const nodes = sides.map((side, index) => ({
      home: this.homeOf(index),
      across: peerIds.flatMap((peerId, other) => (peerId && sides[other] !== side ? peerId : [])),
    }))
    await Promise.all(nodes.map(({ home, across }) => savePartition(home, across)))
    this.#sides = sides
    await this.#save()
    await Promise.all(
      nodes.map(({ home, across }) => tell(home, 'peers.cutOff', { peerIds: across }, LIMITS.controlWaitMs)),
    )
    if (new Set(sides).size > 1) await this.#linkSides()
  }

  /** The nodes of one side may have known each other only through a node that is now cut off. */
  async #linkSides(): Promise<void> {
    const answering = (await this.view()).filter(({ status }) => status)
    const dials = answering.map(({ home, side }, index) => {
      const address = answering.slice(0, index).findLast((earlier) => earlier.side === side)?.status
        ?.addresses[0]
      return address && tell(home, 'peers.connect', { address }, SLOW_WORK_MS)
    })
    await Promise.all(dials)
  }

  #save(): Promise<void> {
    return replaceFile(manifestPath(this.dir), `${JSON.stringify({ sides: this.#sides })}\n`)
  }
}

/** Says what to do about the silent nodes in these homes. */
export async function notAnswering(homes: string[]): Promise<RookeryError> {
  const lines = homes.map(async (home) => {
    const pid = (await runningProcess(home))?.pid
    const advice = pid
      ? ` If it is paused, "kill -CONT ${pid}" lets it go on. "kill -KILL ${pid}" ends its process.`
      : ''
    return `The node in ${home} is not answering.${advice}`
  })
  return new RookeryError('unreachable', (await Promise.all(lines)).join('\n'))
}

async function savePartition(home: string, across: string[]): Promise<void> {
  if (across.length === 0) await rm(partitionPath(home), { force: true })
  else if (existsSync(home)) await replaceFile(partitionPath(home), encodePartition(across))
}

function manifestPath(dir: string): string {
  return join(dir, 'devnet.json')
}
