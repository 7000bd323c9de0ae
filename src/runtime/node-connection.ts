import { connectTo, tryConnect } from '../control/client.js'
import type { Link } from '../control/link.js'
import { refuseIfOutsideSwarm } from '../control/swarm-check.js'
import { warnIfOlder } from '../control/version-check.js'
import { Backoff, retry } from '../core/async/retry.js'
import type { LaunchOptions } from '../node/options.js'
import { codeOf, messageOf } from '../protocol/errors.js'
import { NodeProcess } from './spawn.js'

/** How long another client's node may take to finish starting or stopping. */
const HANDOVER_MS = 20_000
const RETRY_MS = 200

/** The way to a node that may stop, and is then started again. */
export interface Connection {
  link(): Promise<Link>
  close(): Promise<void>
}

/**
 * Keeps a link to a home's node, starting one whenever there is none. That runs in a child process, where nothing
 * that it prints can reach this one's output. It ends with this process, unless it `staysRunning`.
 */
export class NodeConnection implements Connection {
  readonly #home: string
  readonly #options: LaunchOptions
  readonly #staysRunning: boolean
  #link: Promise<Link> | undefined
  #child: NodeProcess | undefined

  constructor(home: string, options: LaunchOptions, { staysRunning = false } = {}) {
    this.#home = home
    this.#options = options
    this.#staysRunning = staysRunning
  }

  link(): Promise<Link> {
    const detach = (): void => {
      this.#link = undefined
    }
    if (!this.#link) {
      this.#link = this.#attach()
      this.#link.then(({ closed }) => closed).then(detach, detach)
    }
    return this.#link
  }

  async close(): Promise<void> {
    await (await this.#link?.catch(() => undefined))?.close()
    await this.#child?.end('SIGTERM')
  }

  #attach(): Promise<Link> {
    const until = Date.now() + HANDOVER_MS
    const attempt = async (): Promise<Link> => {
      const link = await tryConnect(this.#home)
      return link ? this.#adopt(link) : this.#start()
    }
    const onFailure = (error: unknown): void => {
      const isHandover = codeOf(error) === 'already_running' || codeOf(error) === 'not_running'
      if (!isHandover || Date.now() > until) throw error
    }
    return retry(attempt, { backoff: new Backoff(RETRY_MS, RETRY_MS), onFailure })
  }

  async #start(): Promise<Link> {
    const child = new NodeProcess(this.#home)
    await child.start(this.#home, this.#options)
    if (this.#staysRunning) await child.detach()
    else this.#child = child
    return connectTo(this.#home)
  }

  /** A running node keeps its settings, but can still join and dial. */
  async #adopt(link: Link): Promise<Link> {
    const { join = [], peers = [], swarmKey, onWarning } = this.#options
    const close = async (error: unknown): Promise<never> => {
      await link.close()
      throw error
    }
    if (onWarning) void warnIfOlder(link, this.#home, onWarning)
    if (swarmKey) await refuseIfOutsideSwarm(link, swarmKey).catch(close)
    for (const address of peers)
      link.call('peers.connect', { address }).catch((error) => onWarning?.(messageOf(error)))
    await Promise.all(join.map((channel) => link.call('channels.join', { channel }))).catch(close)
    return link
  }
}
