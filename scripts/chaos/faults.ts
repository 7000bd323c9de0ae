// Inflicts faults, and undoes each when its time is up.
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { Random } from '../simulator/random.js'
import type { Cluster } from './cluster.js'
import type { Fault } from './plan.js'
import { loseUnflushed } from './real/journals.js'
import type { Machine } from './real/machine.js'

/** About as long as a node takes to open its store and take up its work. */
const START_MS = 400

export interface Setting {
  seed: number
  cluster: Cluster
  /** Resolves as a node acknowledges something, which is the worst moment for it to die. */
  writeSomething(index: number): Promise<void>
  onFault(fault: Fault): void
}

export class Faults {
  /** What power cuts have taken from journals. */
  lostBytes = 0
  readonly #setting: Setting
  /** The end of the last fault on each process, on each clock, and on the network. */
  readonly #turns = new Map<string, Promise<unknown>>()

  constructor(setting: Setting) {
    this.#setting = setting
  }

  /** Resolves once all are undone. Faults overlap, but one that needs what another holds waits for it. */
  async inflict(plan: Fault[]): Promise<void> {
    const inflicting = plan.map(async (fault, number) => {
      await delay(fault.atMs)
      const { kind, nodes } = fault
      const needs = kind === 'partition' ? [kind] : nodes.map((node) => `${kind === 'clock'} ${node}`)
      const undone = Promise.all(needs.map((need) => this.#turns.get(need))).then(() =>
        this.#inflict(fault, number),
      )
      for (const need of needs) this.#turns.set(need, undone)
      await undone
    })
    await Promise.allSettled(inflicting)
    await Promise.all(inflicting)
  }

  async #inflict(fault: Fault, number: number): Promise<void> {
    const { seed, cluster, onFault } = this.#setting
    onFault(fault)
    if (fault.kind === 'partition') return this.#partition(fault)
    const striking = fault.nodes.map((index) =>
      this.#strike(cluster.machine(index), fault, new Random(seed, 'fault', number, index)),
    )
    await Promise.allSettled(striking)
    await Promise.all(striking)
  }

  async #partition({ nodes, forMs }: Fault): Promise<void> {
    const { machines } = this.#setting.cluster
    for (const machine of machines) {
      const across = machines.filter(({ index }) => nodes.includes(index) !== nodes.includes(machine.index))
      machine.impose({ cutOff: across.map(({ identity }) => identity.peerId) })
    }
    await delay(forMs)
    for (const machine of machines) machine.impose({ cutOff: [] })
  }

  async #strike(machine: Machine, { kind, forMs, clockErrorMs }: Fault, random: Random): Promise<void> {
    if (kind === 'clock') {
      machine.impose({ clockErrorMs })
      await delay(forMs)
      machine.impose({ clockErrorMs: 0 })
    } else if (kind === 'pause') {
      machine.signal('SIGSTOP')
      await delay(forMs)
      machine.signal('SIGCONT')
    } else if (kind === 'move') {
      await machine.end(random.pick(['SIGTERM', 'SIGKILL']))
      await delay(forMs)
      await machine.start({ listen: ['/ip4/127.0.0.1/tcp/0'] })
    } else {
      await this.#setting.writeSomething(machine.index)
      await (kind === 'kill' ? machine.end('SIGKILL') : this.#cutPower(machine, random))
      if (kind === 'cut-at-start') {
        await machine.launch({}, 'loaded')
        await delay(random.between(0, START_MS))
        await this.#cutPower(machine, random)
      } else await delay(forMs)
      await machine.start()
    }
  }

  async #cutPower(machine: Machine, random: Random): Promise<void> {
    await machine.end('SIGKILL')
    this.lostBytes += loseUnflushed(join(machine.home, 'store'), random)
  }
}
