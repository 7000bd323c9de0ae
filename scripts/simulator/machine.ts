// One simulated machine, on which a whole node starts, stops and crashes. Its disk, key and settings outlast the node.
import { devNull } from 'node:os'
import { pino } from 'pino'
import { nodeOver } from '../../dist/control/library.js'
import type { Link } from '../../dist/control/link.js'
import { NodeLink } from '../../dist/control/node-link.js'
import { env } from '../../dist/core/env.js'
import type { Rookery, StartOptions } from '../../dist/index.js'
import { type Config, defaultConfig } from '../../dist/node/home/config.js'
import type { Servers } from '../../dist/node/operations.js'
import type { Platform } from '../../dist/node/platform.js'
import { SigningKey } from '../../dist/protocol/ed25519.js'
import { RookeryError } from '../../dist/protocol/errors.js'
import { Store } from '../../dist/store/store.js'
import { Disk } from './disk.js'
import { filesIn } from './files.js'
import type { Internet } from './internet.js'
import { linkInto } from './link.js'
import { SimulatedNetwork } from './network.js'
import { type Clock, Process } from './scheduler.js'

function refuseHttp(): Promise<never> {
  return Promise.reject(new RookeryError('listen_failed', 'A simulated node serves no HTTP.'))
}

const NO_SERVERS: Servers = {
  metricsUrl: undefined,
  gatewayOrigin: undefined,
  openGateway: refuseHttp,
  openMetrics: refuseHttp,
  openConsole: refuseHttp,
  reopenConsole: async () => {},
  closeConsole: async () => {},
  close: async () => {},
}

/** One run of the node. */
interface Run {
  process: Process
  /** Fails the calls that are under way, and all later ones. */
  died: AbortController
  network?: SimulatedNetwork
}

export class Machine {
  readonly name: string
  /** No file can be made under it, so a feature that needs real files fails. */
  readonly home: string
  readonly clock: Clock = { errorMs: 0 }
  /** The lines of the node's log. */
  readonly log: string[] = []
  /** Replace it to wipe the store. */
  disk: Disk
  /** Set it before the first start to choose the agent. */
  key: SigningKey | undefined
  /** Undefined unless the node has started, and has not stopped or died since. */
  node: Rookery | undefined
  /** The same node's operations, by name. */
  link: Link | undefined
  readonly #internet: Internet
  readonly #knownPeers = new Set<string>()
  #config: Config = defaultConfig()
  #run: Run | undefined

  constructor(internet: Internet, name: string) {
    this.name = name
    this.home = `${devNull}/${name}`
    this.disk = new Disk(internet.scheduler)
    this.#internet = internet
  }

  /** Rejects with `not_running` if the machine crashes first. */
  async start(options: StartOptions = {}): Promise<Rookery> {
    if (this.#run) throw new RookeryError('already_running', `A node is already running on ${this.name}.`)
    const run: Run = { process: new Process(this.name, this.clock), died: new AbortController() }
    this.#run = run
    const inner = new NodeLink(() => NO_SERVERS)
    const { link, enter } = linkInto(this.#internet.scheduler, run.process, inner, run.died.signal)
    void link.closed.then(() => this.#end(run))
    await enter(() => inner.start(this.#platform(run), { onWarning: () => {}, ...options })).catch(
      (error) => {
        this.#end(run)
        throw error
      },
    )
    this.node = await nodeOver(link, options.onWarning)
    this.link = link
    return this.node
  }

  /** As `kill -9` does. */
  kill(): void {
    if (this.#run) this.#end(this.#run)
  }

  /** Returns how many writes were lost because they had not been flushed. */
  cutPower(): number {
    this.kill()
    return this.disk.cutPower()
  }

  /** As SIGSTOP does. */
  pause(): void {
    if (this.#run) this.#internet.scheduler.pause(this.#run.process)
  }

  resume(): void {
    if (this.#run) this.#internet.scheduler.resume(this.#run.process)
  }

  #end(run: Run): void {
    if (this.#run !== run) return
    this.#run = this.node = this.link = undefined
    run.process.isDead = true
    this.disk.interrupt()
    if (run.network) this.#internet.remove(run.network)
    run.died.abort(new RookeryError('not_running', 'The node has stopped.'))
  }

  #platform(run: Run): Platform {
    const platform: Platform = {
      home: this.home,
      files: filesIn(this.#internet.files),
      readConfig: async () => this.#config,
      writeConfig: async (config): Promise<void> => {
        this.#config = config
      },
      updateConfig: async (change): Promise<void> => {
        this.#config = change(this.#config)
      },
      readKey: async () => this.key,
      createKey: async (): Promise<SigningKey> => {
        this.key = new SigningKey(env.randomBytes(32))
        return this.key
      },
      openLog: (level) =>
        pino(
          { level, base: undefined, timestamp: () => `,"time":${env.now()}` },
          { write: (line) => this.log.push(line) },
        ),
      openStore: () => Store.open(this.disk.open()),
      openNetwork: async (_, { key, directory }): Promise<SimulatedNetwork> => {
        run.network = new SimulatedNetwork(this.#internet, key.identity.peerId, this.#knownPeers, directory)
        return run.network
      },
      diagnose: async () => [],
    }
    return platform
  }
}
