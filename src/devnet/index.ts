// `rookery/devnet`: a local network of real nodes, for tests.
import type { DevnetOptions, RunningDevnet } from './interface.js'
import { LocalDevnet } from './local-devnet.js'

export type { DevnetOptions }
export type Devnet = RunningDevnet

export const Devnet = {
  /** Resolves once every node has a peer, and in a team, once all are online and the seats are taken. */
  start(options: DevnetOptions): Promise<Devnet> {
    return LocalDevnet.start(options)
  },
}
