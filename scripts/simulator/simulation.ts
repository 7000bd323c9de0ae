// Whole nodes in one process, on a virtual clock, with their network and disks in memory. A seed replays a run
// exactly, as long as the caller too takes its time and randomness only from here. One can run at a time.
import { simulateEnv } from '../../dist/core/env.js'
import { Internet } from './internet.js'
import { Machine } from './machine.js'
import { Scheduler } from './scheduler.js'

function peerIdsOf(machines: Machine[]): string[] {
  return machines.flatMap(({ key }) => key?.identity.peerId ?? [])
}

export class Simulation {
  readonly scheduler: Scheduler
  readonly internet: Internet
  readonly machines: Machine[] = []
  readonly #restoreEnv: () => void

  constructor(seed: number | string) {
    this.scheduler = new Scheduler(seed)
    this.internet = new Internet(this.scheduler)
    this.#restoreEnv = simulateEnv(this.scheduler.env)
  }

  addMachine(): Machine {
    const machine = new Machine(this.internet, `node-${this.machines.length}`)
    this.machines.push(machine)
    return machine
  }

  /** Lets this much time pass. */
  sleep(ms: number): Promise<void> {
    const { scheduler } = this
    return scheduler.drive(new Promise((resolve) => scheduler.schedule(scheduler.outside, ms, resolve)))
  }

  /** Separates these machines, which must have started once, from the others. An empty list heals the network. */
  partition(side: Machine[]): void {
    this.internet.partition(peerIdsOf(side))
  }

  /** Holds up what the first machines send to the second, and nothing else. Empty lists heal that. */
  stall(from: Machine[], to: Machine[]): void {
    this.internet.stall(peerIdsOf(from), peerIdsOf(to))
  }

  /** Stops time for good, and puts the system's clock and generator back. */
  close(): void {
    this.scheduler.stop()
    this.#restoreEnv()
  }
}
