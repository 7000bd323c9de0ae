// What a chaos run needs of the machines that it runs on. `real/` has processes, and `simulated/` has the simulator.
// The rest of this folder serves both. It takes its time from `env`, which the simulator replaces.
import type { Rookery, StartOptions } from '../../dist/index.js'
import type { Random } from '../simulator/random.js'
import type { Disturbance } from './plan.js'

export interface Machine {
  /** Undefined while the node is down. */
  readonly node: Rookery | undefined
  start(options?: StartOptions): Promise<Rookery>
  /** Resolves at a random moment while the node is starting. */
  startPartly(random: Random): Promise<void>
  /** Resolves once the node has shut down in good order. */
  stop(): Promise<void>
  kill(): Promise<void>
  /** Resolves to how much was lost because it had not been flushed: bytes on a real disk, and writes on a simulated one. */
  cutPower(random: Random): Promise<number>
  pause(): void
  resume(): void
  setClockError(ms: number): void
}

export interface World {
  readonly machines: Machine[]
  /** What went wrong with the nodes themselves, such as a crash that nobody caused. */
  readonly errors: string[]
  /** Starts a fault of the network or the disks, and returns a function that ends it. `side` is one side of a partition, or the nodes whose disks are meant. */
  disturb(kind: Disturbance, side: number[], random: Random): () => void
}
