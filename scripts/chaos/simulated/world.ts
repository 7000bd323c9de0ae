import { sleep } from '../../../dist/core/env.js'
import type { Rookery, StartOptions } from '../../../dist/index.js'
import { FLUSH_MS } from '../../simulator/disk.js'
import type { Conditions } from '../../simulator/internet.js'
import type { Machine as Computer } from '../../simulator/machine.js'
import type { Random } from '../../simulator/random.js'
import type { Simulation } from '../../simulator/simulation.js'
import type { Disturbance } from '../plan.js'
import type { Machine, World } from '../world.js'

/** About as long as a simulated node takes to start. */
const START_MS = 80

export class SimulatedWorld implements World {
  readonly machines: Machine[]
  readonly errors: string[] = []
  readonly #simulation: Simulation

  constructor(simulation: Simulation, nodes: number) {
    const { scheduler, internet } = simulation
    this.#simulation = simulation
    this.machines = Array.from({ length: nodes }, () => new SimulatedMachine(simulation.addMachine()))
    // Seeds differ in their network, from a quick one to one on which a broken connection goes unnoticed for long.
    internet.conditions.delayMs = scheduler.random.pick([5, 20, 80])
    internet.conditions.noticeMs = scheduler.random.pick([10, 1000, 20_000])
  }

  disturb(kind: Disturbance, side: number[], random: Random): () => void {
    if (kind === 'delay') return this.#worsen('delayMs', random.pick([200, 1000, 3000]))
    if (kind === 'gossip-loss') return this.#worsen('gossipLoss', random.pick([0.2, 0.5, 1]))
    if (kind === 'frame-loss') return this.#worsen('frameLoss', random.pick([0.005, 0.02, 0.05]))
    const struck = this.#simulation.machines.filter((_, index) => side.includes(index))
    if (kind === 'slow-disk') return slowDisks(struck, random.pick([100, 1000, 4000]))
    if (kind === 'one-way') return this.#stall(struck, random)
    this.#simulation.partition(struck)
    return (): void => this.#simulation.partition([])
  }

  /** Sometimes only one of the others is on the far side, and the rest reach both sides. */
  #stall(side: Computer[], random: Random): () => void {
    const others = this.#simulation.machines.filter((machine) => !side.includes(machine))
    const far = random.oneIn(3) ? [random.pick(others)] : others
    if (random.oneIn(2)) this.#simulation.stall(side, far)
    else this.#simulation.stall(far, side)
    return (): void => this.#simulation.stall([], [])
  }

  #worsen(condition: keyof Conditions, value: number): () => void {
    const { conditions } = this.#simulation.internet
    const usual = conditions[condition]
    conditions[condition] = value
    return (): void => {
      conditions[condition] = usual
    }
  }
}

function slowDisks(computers: Computer[], flushMs: number): () => void {
  const disks = computers.map(({ disk }) => disk)
  for (const disk of disks) disk.flushMs = flushMs
  return (): void => {
    for (const disk of disks) disk.flushMs = FLUSH_MS
  }
}

class SimulatedMachine implements Machine {
  readonly #computer: Computer

  constructor(computer: Computer) {
    this.#computer = computer
  }

  get node(): Rookery | undefined {
    return this.#computer.node
  }

  start(options?: StartOptions): Promise<Rookery> {
    return this.#computer.start({ onWarning: () => {}, ...options })
  }

  async startPartly(random: Random): Promise<void> {
    const starting = this.start()
    // The power cut that follows makes it fail. An earlier failure is passed on.
    await Promise.race([starting, sleep(random.between(0, START_MS))])
  }

  async stop(): Promise<void> {
    await this.node?.close()
  }

  async kill(): Promise<void> {
    this.#computer.kill()
  }

  async cutPower(): Promise<number> {
    return this.#computer.cutPower()
  }

  pause(): void {
    this.#computer.pause()
  }

  resume(): void {
    this.#computer.resume()
  }

  setClockError(ms: number): void {
    this.#computer.clock.errorMs = ms
  }
}
