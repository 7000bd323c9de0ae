import { connectTo } from '../control/client.js'
import { nodeOver } from '../control/facade.js'
import type { RookeryNode } from '../control/interface.js'
import { resolveHome } from '../node/home/paths.js'
import type { HomeOptions, StartOptions } from '../node/options.js'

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
}
