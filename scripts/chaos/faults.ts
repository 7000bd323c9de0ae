// Inflicts faults, and undoes each when its time is up.
import { sleep } from '../../dist/core/env.js'
import { Random } from '../simulator/random.js'
import { type Fault, isDisturbance, isRosterFault } from './plan.js'
import type { Machine, World } from './world.js'

export interface FaultParts {
  seed: number
  world: World
  /** Resolves as a node acknowledges something, which is the worst moment for it to die. */
  writeSomething(index: number): Promise<void>
  onFault(fault: Fault): void
  /** Inflicts and undoes a fault of a team's roster. */
  strikeRoster?(fault: Fault, exclusively: Exclusively): Promise<void>
}

/** Does some work once no other fault has this node's process, and keeps other faults from that meanwhile. */
export type Exclusively = (index: number, work: () => Promise<void>) => Promise<void>

/** What a fault occupies while it lasts: one property of the network or the disks, a team's roster, or some nodes' clocks or processes. */
function targetsOf({ kind, nodes }: Fault): string[] {
  if (isDisturbance(kind)) return [kind]
  if (isRosterFault(kind)) return ['roster']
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
      await this.#occupy(targetsOf(fault), () => this.#inflict(fault, number))
    })
    await Promise.allSettled(inflicting)
    await Promise.all(inflicting)
  }

  #occupy(targets: string[], work: () => Promise<void>): Promise<void> {
    const done = Promise.all(targets.map((target) => this.#ends.get(target))).then(work)
    for (const target of targets) this.#ends.set(target, done)
    return done
  }

  async #inflict(fault: Fault, number: number): Promise<void> {
    const { seed, world, onFault, strikeRoster } = this.#parts
    onFault(fault)
    if (isRosterFault(fault.kind))
      return strikeRoster?.(fault, (index, work) => this.#occupy([`process ${index}`], work))
    if (isDisturbance(fault.kind)) {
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
