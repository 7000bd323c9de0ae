import type { Disturbance } from '../plan.js'
import type { World } from '../world.js'
import { RealMachine } from './machine.js'
import type { Alterations } from './node/main.js'

/** Node processes on loopback, with their homes in one folder. */
export class RealWorld implements World {
  readonly machines: RealMachine[]
  readonly errors: string[] = []

  constructor(dir: string, nodes: number, alterations: Alterations) {
    this.machines = Array.from(
      { length: nodes },
      (_, index) => new RealMachine(index, dir, alterations, (message) => this.errors.push(message)),
    )
    process.on('exit', this.#killAll)
  }

  disturb(kind: Disturbance, side: number[]): () => void {
    if (kind !== 'partition') throw new Error(`Only the simulator can inflict ${kind}.`)
    for (const machine of this.machines) {
      const across = this.machines.filter(
        ({ index }) => side.includes(index) !== side.includes(machine.index),
      )
      machine.impose({ cutOff: across.map(({ identity }) => identity.peerId) })
    }
    return (): void => {
      for (const machine of this.machines) machine.impose({ cutOff: [] })
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.machines.map((machine) => machine.kill()))
    process.off('exit', this.#killAll)
  }

  /** A paused process would not notice that its parent has gone. */
  readonly #killAll = (): void => {
    for (const machine of this.machines) machine.signal('SIGKILL')
  }
}
