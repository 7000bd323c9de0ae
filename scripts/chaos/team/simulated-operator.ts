// An operator who also replaces lost disks, which only the simulator can lose.
import { sleep } from '../../../dist/core/env.js'
import { RookeryError } from '../../../dist/protocol/errors.js'
import { parseTicket } from '../../../dist/protocol/team/ticket.js'
import { Disk } from '../../simulator/disk.js'
import type { Machine } from '../../simulator/machine.js'
import type { Simulation } from '../../simulator/simulation.js'
import type { Exclusively } from '../faults.js'
import type { Fault } from '../plan.js'
import { type Observer, seatOf } from './observer.js'
import { ADMIN, AGAIN_MS, Operator } from './operator.js'

/** How often it looks for a moment at which the team can spare a store. */
const CHANCES = 5

export class SimulatedOperator extends Operator {
  lostStores = 0
  readonly #simulation: Simulation
  readonly #observer: Observer

  constructor(simulation: Simulation, observer: Observer, ...rest: ConstructorParameters<typeof Operator>) {
    super(...rest)
    this.#simulation = simulation
    this.#observer = observer
  }

  override async strike(fault: Fault, exclusively: Exclusively): Promise<void> {
    const { kind, nodes, forMs } = fault
    if (kind !== 'wipe' && kind !== 'restore') return super.strike(fault, exclusively)
    const { scheduler } = this.#simulation
    const disks = nodes.map((index) =>
      kind === 'wipe' ? new Disk(scheduler) : this.#machine(index).disk.copy(),
    )
    if (kind === 'restore') await sleep(forMs)
    await this.#replaceDisks(nodes, disks, exclusively)
  }

  /** The roster is left alone until the lost seats have gone, since no team survives the loss of a majority of its stores. */
  async #replaceDisks(nodes: number[], disks: Disk[], exclusively: Exclusively): Promise<void> {
    const { victims, ticket } = await this.#spare(nodes)
    const lostSeats = victims.map((index) => seatOf(this.#machine(index)))
    const replacing = victims.map(async (index, number) => {
      const machine = this.#machine(index)
      await exclusively(index, async () => {
        machine.kill()
        machine.disk = disks[number] as Disk
        this.#observer.watch(machine.disk)
        this.lostStores++
        await machine.start({ onWarning: () => {} })
      })
      await this.join(index, ticket)
    })
    await Promise.all(replacing)
    await this.insist(ADMIN, 'drop the lost seats', async (node) => {
      await node.team.update({ capabilities: [] })
      if (this.#observer.record.at(-1)?.header.seats.some((seat) => lostSeats.includes(seat)))
        throw new RookeryError('timeout', 'A lost store still holds a seat.')
    })
  }

  /** Those of these nodes that are a minority of a committee which is not about to shrink, and a ticket that leads back to it. */
  async #spare(nodes: number[]): Promise<{ victims: number[]; ticket: string }> {
    for (let chance = 0; chance < CHANCES; chance++) {
      const ticket = await this.invite(ADMIN)
      const { committee, members } = await this.insist(ADMIN, 'show the team', (node) => node.team.show())
      const isSettled = committee.every((seated) =>
        members.some(({ handle, eligible }) => eligible && handle === seated),
      )
      const victims = nodes.slice(0, (committee.length - 1) >> 1)
      const keys = victims.map((index) => this.#machine(index).key?.identity.publicKey)
      const hasWayBack = parseTicket(ticket).contacts.some(({ key }) => !keys.includes(key))
      if (isSettled && hasWayBack && victims.length > 0) return { victims, ticket }
      await sleep(AGAIN_MS)
    }
    return { victims: [], ticket: '' }
  }

  #machine(index: number): Machine {
    return this.#simulation.machines[index] as Machine
  }
}
