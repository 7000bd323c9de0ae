import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { connectTo } from '../control/client.js'
import { DevnetFolder } from '../control/devnet-folder.js'
import { nodeOver } from '../control/library.js'
import { expandPath } from '../core/home/expansion.js'
import type { StartOptions } from '../node/options.js'
import { RookeryError } from '../protocol/errors.js'
import { channelAmong } from '../protocol/swarmrelay/names.js'
import { type NamesOf, OptionChecker } from '../protocol/unknown-options.js'
import type { Rookery } from '../runtime/rookery.js'
import { runNode } from '../runtime/run.js'
import { NodeProcess } from '../runtime/spawn.js'
import type { ConvergedOptions, DevnetOptions, RunningDevnet } from './interface.js'
import { launchAll, waitUntilNoObstacle } from './launch.js'

const START_OPTIONS: NamesOf<DevnetOptions> = {
  size: true,
  join: true,
  dir: true,
  processes: true,
  team: true,
}
const CONVERGED_OPTIONS: NamesOf<ConvergedOptions> = { nodes: true, timeoutMs: true }

/** A devnet whose nodes live no longer than this process. */
export class LocalDevnet implements RunningDevnet {
  readonly dir: string
  readonly nodes: Rookery[] = []
  readonly #folder: DevnetFolder
  readonly #options: DevnetOptions
  readonly #processes: NodeProcess[] = []
  readonly #checker = new OptionChecker()

  private constructor(folder: DevnetFolder, options: DevnetOptions) {
    this.dir = folder.dir
    this.#folder = folder
    this.#options = options
  }

  static async start(options: DevnetOptions): Promise<LocalDevnet> {
    new OptionChecker().check('Devnet.start', options, START_OPTIONS)
    const dir =
      options.dir === undefined ? await mkdtemp(join(tmpdir(), 'rookery-')) : expandPath(options.dir, 'dir')
    let devnet: LocalDevnet | undefined
    try {
      const started = new LocalDevnet(await DevnetFolder.create(dir, options.size), options)
      devnet = started
      await launchAll(
        started.#folder,
        options,
        async (index, each) => (await started.#launch(index, each)).addresses,
      )
      return started
    } catch (error) {
      await (devnet ? devnet.close() : removeIfTemporary(dir, options))
      throw error
    }
  }

  node(index: number): Rookery {
    this.#folder.homeOf(index)
    return this.nodes[index] as Rookery
  }

  partition(...groups: number[][]): Promise<void> {
    return this.#folder.partition(groups)
  }

  heal(): Promise<void> {
    return this.#folder.heal()
  }

  async stop(index: number): Promise<void> {
    await this.node(index).close()
    await this.#processes[index]?.end('SIGTERM')
  }

  async kill(index: number): Promise<void> {
    const node = this.node(index)
    const nodeProcess = this.#processes[index]
    if (!nodeProcess)
      throw new RookeryError('invalid_input', 'Only a devnet started with "processes: true" can kill a node.')
    await nodeProcess.end('SIGKILL')
    await node.close()
  }

  async restart(index: number): Promise<Rookery> {
    await this.stop(index)
    return this.#launch(index, {})
  }

  converged(channel: string, options: ConvergedOptions = {}): Promise<void> {
    this.#checker.check('converged', options, CONVERGED_OPTIONS)
    const { nodes, timeoutMs = 60_000 } = options
    return waitUntilNoObstacle(timeoutMs, async () => {
      const view = await this.#folder.view()
      const silent = view.findIndex(({ isSilent }, index) => isSilent && (nodes?.includes(index) ?? true))
      if (silent !== -1) return `node ${silent} is not answering`
      const known = view.flatMap(({ status }) => status?.channels.map(({ name }) => name) ?? [])
      const name = channelAmong(known, channel)
      const copies = view.map(({ status }) => status?.channels.find((joined) => joined.name === name))
      const compared = nodes ?? [...copies.keys()].filter((index) => copies[index])
      const absent = compared.find((index) => !copies[index])
      if (compared.length === 0 || absent !== undefined) {
        throw new RookeryError(
          'unknown_channel',
          `${absent === undefined ? 'No node is' : `Node ${absent} is not`} running and in #${name}.`,
        )
      }
      if (new Set(compared.map((index) => copies[index]?.digest)).size === 1) return undefined
      return `#${name} still differs: ${compared.map((index) => `node ${index} holds ${copies[index]?.count}`).join(', ')}`
    })
  }

  async close(): Promise<void> {
    await Promise.all(
      [...this.nodes.keys()].filter((index) => this.nodes[index]).map((index) => this.stop(index)),
    )
    await removeIfTemporary(this.dir, this.#options)
  }

  /** Nodes come and go here on purpose, so a warning that one is unreachable would be noise. */
  async #launch(index: number, options: StartOptions): Promise<Rookery> {
    const home = this.#folder.homeOf(index)
    if (this.#options.processes) {
      this.#processes[index] = new NodeProcess(home)
      await this.#processes[index].start(home, options)
    }
    const link = await (this.#options.processes
      ? connectTo(home)
      : runNode(home, { ...options, onWarning: () => {} }))
    const node = await nodeOver(link)
    this.nodes[index] = node
    return node
  }
}

async function removeIfTemporary(dir: string, options: DevnetOptions): Promise<void> {
  if (options.dir === undefined) await rm(dir, { recursive: true, force: true })
}
