// `rookery/devnet`: a local network of real nodes, for tests.
import type { DevnetOptions, RunningDevnet } from './interface.js'
import { Network } from './network.js'

export type { DevnetOptions }
export type Devnet = RunningDevnet

export const Devnet = {
  /** Resolves once every node has a peer. */
  start(options: DevnetOptions): Promise<Devnet> {
    return Network.start(options)
  },
}
