import { resolve } from 'node:path'
import { connectTo } from '../control/client.js'
import { nodeOver } from '../control/facade.js'
import type { RookeryNode } from '../control/interface.js'
import { resolveHome } from '../node/home/paths.js'
import type { HomeOptions, StartOptions } from '../node/options.js'
import type { Backup, Repair } from '../node/reports.js'
import { asRookeryError } from '../protocol/errors.js'

export type Rookery = RookeryNode

export const Rookery = {
  /**
   * Runs a node in this process, making a key if the home has none. Other processes can connect to it.
   * @throws {RookeryError} `already_running` if the home has a node.
   */
  async start(options: StartOptions = {}): Promise<Rookery> {
    // Loaded only now, so that a program which just connects does not wait for libp2p.
    const { runNode } = await import('./run.js')
    return nodeOver(await runNode(resolveHome(options.home), options))
  },

  /**
   * Reaches the node that is running in a home.
   * @throws {RookeryError} `not_running` if there is none.
   */
  async connect(options: HomeOptions = {}): Promise<Rookery> {
    return nodeOver(await connectTo(resolveHome(options.home)))
  },

  /**
   * Makes a home from what `backup` wrote.
   * @throws {RookeryError} `file_exists` unless the home is new or empty.
   */
  async restore(folder: string, options: HomeOptions = {}): Promise<Backup> {
    const { restore } = await import('../node/home/backup.js')
    return restore(resolve(folder), resolveHome(options.home)).catch(rethrow)
  },

  /**
   * Checks a stopped node's store. If it is damaged, rebuilds it, and runs the node for long enough to fetch what was lost.
   * @throws {RookeryError} `already_running` if the home has a node.
   */
  async repair(options: Pick<StartOptions, 'home' | 'onWarning'> = {}): Promise<Repair> {
    const { repairHome } = await import('./repair.js')
    return repairHome(resolveHome(options.home), options.onWarning).catch(rethrow)
  },
}

function rethrow(error: unknown): never {
  throw asRookeryError(error)
}
