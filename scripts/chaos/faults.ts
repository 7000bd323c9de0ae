// Inflicts faults, and undoes each when its time is up.
import { sleep } from '../../dist/core/env.js'
import { Random } from '../simulator/random.js'
import { type Fault, isNetworkFault } from './plan.js'
import type { Machine, World } from './world.js'

export interface FaultParts {
  seed: number
  world: World
  /** Resolves as a node acknowledges something, which is the worst moment for it to die. */
  writeSomething(index: number): Promise<void>
  onFault(fault: Fault): void
}

/** What a fault occupies while it lasts: one property of the network, or some nodes' clocks or processes. */
function targetsOf({ kind, nodes }: Fault): string[] {
  if (isNetworkFault(kind)) return [kind]
  return nodes.map((node) => `${kind === 'clock' ? 'clock' : 'process'} ${node}`)
}

export class Faults {
  /** The sum of what power cuts have lost. */
  unflushed = 0
  readonly #parts: FaultParts
  /** The end of the last fault on each target. */
  readonly #ends = new Map<string, Promise<unknown>>()

  constructor(parts: FaultParts) {
    this.#parts = parts
  }

  /** Resolves once all are undone. Faults overlap, but those with the same target come one after another. */
  async inflict(plan: Fault[]): Promise<void> {
    const inflicting = plan.map(async (fault, number) => {
      await sleep(fault.atMs)
      const targets = targetsOf(fault)
      const free = Promise.all(targets.map((target) => this.#ends.get(target)))
      const undone = free.then(() => this.#inflict(fault, number))
      for (const target of targets) this.#ends.set(target, undone)
      await undone
    })
    await Promise.allSettled(inflicting)
    await Promise.all(inflicting)
  }

  async #inflict(fault: Fault, number: number): Promise<void> {
    const { seed, world, onFault } = this.#parts
    onFault(fault)
    if (isNetworkFault(fault.kind)) {
      const heal = world.disturb(fault.kind, fault.nodes, new Random(seed, 'fault', number))
      await sleep(fault.forMs)
      return heal()
    }
    const striking = fault.nodes.map((index) =>
      this.#strike(index, fault, new Random(seed, 'fault', number, index)),
    )
    await Promise.allSettled(striking)
    await Promise.all(striking)
  }

  async #strike(index: number, { kind, forMs, clockErrorMs }: Fault, random: Random): Promise<void> {
    const machine = this.#parts.world.machines[index] as Machine
    if (kind === 'clock') {
      machine.setClockError(clockErrorMs)
      await sleep(forMs)
      machine.setClockError(0)
    } else if (kind === 'pause') {
      machine.pause()
      await sleep(forMs)
      machine.resume()
    } else if (kind === 'move') {
      await (random.oneIn(2) ? machine.stop() : machine.kill())
      await sleep(forMs)
      await machine.start({ listen: ['/ip4/127.0.0.1/tcp/0'] })
    } else {
      await this.#parts.writeSomething(index)
      await (kind === 'kill' ? machine.kill() : this.#cutPower(machine, random))
      if (kind === 'cut-at-start') {
        await machine.startPartly(random)
        await this.#cutPower(machine, random)
      } else await sleep(forMs)
      await machine.start()
    }
  }

  async #cutPower(machine: Machine, random: Random): Promise<void> {
    const lost = await machine.cutPower(random)
    this.unflushed += lost
  }
}
