import type { Rookery } from '../runtime/rookery.js'

export interface DevnetOptions {
  /** How many nodes to start. */
  size: number
  /** Channels that every node joins. */
  join?: string[]
  /** Where the homes go. By default a temporary folder, which `close` removes. */
  dir?: string
  /** Gives each node a process of its own. That is slower to start, and makes `kill` possible. */
  processes?: boolean
  /**
   * Makes the nodes a team of this name, or with `true` one called `devnet`. Node 2 is the member `node-2`, and node 0 is the
   * admin. The first three hold the seats, or node 0 alone if there are fewer.
   */
  team?: boolean | string
}

export interface ConvergedOptions {
  /** By default, every running node that has joined the channel. */
  nodes?: number[]
  /** 60,000 by default. */
  timeoutMs?: number
}

/** Real nodes on loopback, numbered from 0. */
export interface RunningDevnet {
  readonly dir: string
  /** The handle of a node that was stopped is dead until `restart` replaces it. */
  readonly nodes: readonly Rookery[]
  /** As `nodes[index]`, but throws if there is no such node. */
  node(index: number): Rookery
  /** Cuts every link between groups. Nodes in no group make one more. With no groups, cuts the network in half. */
  partition(...groups: number[][]): Promise<void>
  heal(): Promise<void>
  stop(index: number): Promise<void>
  /** Ends a node with SIGKILL. It needs `processes: true`. */
  kill(index: number): Promise<void>
  /** Starts a node again on its home, stopping it first if it runs. */
  restart(index: number): Promise<Rookery>
  /** Resolves when the nodes hold the same entries in `channel`. Rejects with `timeout` if they never do. */
  converged(channel: string, options?: ConvergedOptions): Promise<void>
  close(): Promise<void>
}
