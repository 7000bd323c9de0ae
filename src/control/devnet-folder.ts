// A devnet is a folder of homes. It has no supervisor: whoever has the folder can act on its nodes.
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { commandOnDevnet } from '../core/home/suggestion.js'
import { readKey } from '../node/home/key-file.js'
import type { Status } from '../node/reports.js'
import { codeOf, RookeryError } from '../protocol/errors.js'
import type { Identity } from '../protocol/identity.js'
import { jsonIn } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { readIfPresent, replaceFile } from '../store/durable-file.js'
import { tryConnect } from './client.js'
import type { Link } from './link.js'

/** For each node, the side of the partition that it is on. All are 0 in a whole network. */
const manifestSchema = z.object({ sides: z.array(z.int().min(0)).min(1).max(LIMITS.devnetNodes) })

export interface NodeView {
  home: string
  side: number
  /** Undefined while the node is not running. */
  status: Status | undefined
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
    if ((await earlier?.view())?.some(({ status }) => status)) {
      throw new RookeryError(
        'already_running',
        `A devnet is running in ${dir}. Stop it with ${commandOnDevnet(dir, 'devnet down')}, or choose another --dir.`,
      )
    }
    await mkdir(dir, { recursive: true, mode: 0o700 })
    const folder = new DevnetFolder(dir, new Array(size).fill(0))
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

  async view(): Promise<NodeView[]> {
    const statuses = await this.#onEach((link) => link.call('status', {}))
    return this.#sides.map((side, index) => ({ home: this.homeOf(index), side, status: statuses[index] }))
  }

  /** Those of stopped nodes too. Undefined for one that has never run. */
  identities(): Promise<(Identity | undefined)[]> {
    return Promise.all(this.homes.map(async (home) => (await readKey(home))?.identity))
  }

  /** For each node, the peer ids of those that it is connected to. */
  async links(): Promise<string[][]> {
    const peerLists = await this.#onEach((link) => link.call('peers.list', {}))
    return peerLists.map((peers = []) =>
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

  /** Tells each running node whom to refuse. A node forgets that when it restarts. */
  async enforceSides(): Promise<void> {
    const peerIds = (await this.identities()).map((identity) => identity?.peerId)
    await this.#onEach((link, index) => {
      const others = peerIds.flatMap((peerId, other) =>
        peerId && this.#sides[other] !== this.#sides[index] ? peerId : [],
      )
      return link.call('peers.cutOff', { peerIds: others })
    })
  }

  async stopAll(): Promise<void> {
    await this.#onEach((link) => link.call('stop', {}))
  }

  async #divide(sides: number[]): Promise<void> {
    this.#sides = sides
    await this.#save()
    await this.enforceSides()
    if (new Set(sides).size > 1) await this.#linkSides()
  }

  /** The nodes of one side may have known each other only through a node that is now cut off. */
  async #linkSides(): Promise<void> {
    const view = await this.view()
    await this.#onEach(async (link, index) => {
      const earlier = view
        .slice(0, index)
        .findLast(({ side, status }) => status && side === this.#sides[index])
      const address = earlier?.status?.addresses[0]
      if (address) await link.call('peers.connect', { address })
    })
  }

  #save(): Promise<void> {
    return replaceFile(manifestPath(this.dir), `${JSON.stringify({ sides: this.#sides })}\n`)
  }

  /** A node that is down, or goes down meanwhile, gives undefined. */
  #onEach<Result>(act: (link: Link, index: number) => Promise<Result>): Promise<(Result | undefined)[]> {
    const results = this.homes.map(async (home, index) => {
      const link = await tryConnect(home)
      try {
        return link && (await act(link, index))
      } catch (error) {
        if (codeOf(error) === 'not_running') return undefined
        throw error
      } finally {
        await link?.close()
      }
    })
    return Promise.all(results)
  }
}

function manifestPath(dir: string): string {
  return join(dir, 'devnet.json')
}
