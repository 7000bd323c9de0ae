// The person who runs the team, through the admin on node 0. They found it, change its roster, and replace lost disks.
import { env, sleep } from '../../../dist/core/env.js'
import type { ErrorCode, Rookery } from '../../../dist/index.js'
import { RookeryError } from '../../../dist/protocol/errors.js'
import { LIMITS } from '../../../dist/protocol/limits.js'
import { parseTicket } from '../../../dist/protocol/team/ticket.js'
import { Disk } from '../../simulator/disk.js'
import type { Machine } from '../../simulator/machine.js'
import type { Simulation } from '../../simulator/simulation.js'
import type { Exclusively } from '../faults.js'
import type { Fault } from '../plan.js'
import { type Observer, seatOf } from './observer.js'
import { OUTAGES } from './workload.js'

const ADMIN = 0
const AGAIN_MS = 1000
/** How often it looks for a moment at which the team can spare a store. */
const CHANCES = 5
/** A joiner gives `invalid_record` if the only member that it reached lags behind its ticket. */
const PASSING: ErrorCode[] = [...OUTAGES, 'not_running', 'timeout', 'unreachable', 'busy', 'invalid_record']

const handleOf = (index: number): string => `member-${index}`

function ignoring(code: ErrorCode): (error: RookeryError) => void {
  return (error): void => {
    if (error.code !== code) throw error
  }
}

export class Operator {
  lostStores = 0
  readonly #simulation: Simulation
  readonly #observer: Observer
  readonly #eligible: number
  readonly #patienceMs: number

  /** The first `eligible` nodes may hold seats. It gives up on a step that has failed for `patienceMs`. */
  constructor(simulation: Simulation, observer: Observer, eligible: number, patienceMs: number) {
    this.#simulation = simulation
    this.#observer = observer
    this.#eligible = eligible
    this.#patienceMs = patienceMs
  }

  /** How many seats a team that has healed must have. */
  get seats(): number {
    return (Math.min(this.#eligible, LIMITS.teamSeats) - 1) | 1
  }

  async found(): Promise<void> {
    const [founder, ...others] = await Promise.all(
      this.#simulation.machines.map((machine) => machine.start()),
    )
    await founder?.team.create('team', { as: handleOf(ADMIN) })
    for (const index of others.keys()) await this.#join(index + 1, await this.#invite(index + 1))
  }

  /** Resolves once a write of this node has succeeded. */
  async write(index: number): Promise<void> {
    await this.#insist(index, 'write', (node) => node.team.update({ capabilities: [] }))
  }

  async strike({ kind, nodes, forMs }: Fault, exclusively: Exclusively): Promise<void> {
    if (kind === 'role') {
      for (const index of nodes) await this.#setEligible(index, index >= this.#eligible)
      await sleep(forMs)
      for (const index of nodes) await this.#setEligible(index, index < this.#eligible)
    } else if (kind === 'removal') {
      for (const index of nodes) await this.#remove(index)
      await sleep(forMs)
      for (const index of nodes) await this.#join(index, await this.#invite(index))
    } else {
      const { scheduler } = this.#simulation
      const disks = nodes.map((index) =>
        kind === 'wipe' ? new Disk(scheduler) : this.#machine(index).disk.copy(),
      )
      if (kind === 'restore') await sleep(forMs)
      await this.#replaceDisks(nodes, disks, exclusively)
    }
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
        await machine.start()
      })
      await this.#join(index, ticket)
    })
    await Promise.all(replacing)
    await this.#insist(ADMIN, 'drop the lost seats', async (node) => {
      await node.team.update({ capabilities: [] })
      if (this.#observer.record.at(-1)?.header.seats.some((seat) => lostSeats.includes(seat)))
        throw new RookeryError('timeout', 'A lost store still holds a seat.')
    })
  }

  /** Those of these nodes that are a minority of a committee which is not about to shrink, and a ticket that leads back to it. */
  async #spare(nodes: number[]): Promise<{ victims: number[]; ticket: string }> {
    for (let chance = 0; chance < CHANCES; chance++) {
      const ticket = await this.#invite(ADMIN)
      const { committee, members } = await this.#insist(ADMIN, 'show the team', (node) => node.team.show())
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

  #setEligible(index: number, committee: boolean): Promise<unknown> {
    return this.#insist(ADMIN, `change the role of node ${index}`, (node) =>
      node.team.role(this.#didOf(index), { committee }).catch(ignoring('last_seat')),
    )
  }

  #remove(index: number): Promise<void> {
    return this.#insist(ADMIN, `remove node ${index}`, async (node) => {
      // After this write the admin's copy is current, so `not_member` means that an earlier try has worked.
      await node.team.update({ capabilities: [] })
      await node.team.remove(this.#didOf(index)).catch(ignoring('not_member'))
    })
  }

  /** The ticket outlasts any error of a clock. */
  async #invite(index: number): Promise<string> {
    const terms = { committee: index < this.#eligible, expiresMs: LIMITS.ticketLifeMs }
    return (await this.#insist(ADMIN, 'invite', (node) => node.team.invite(terms))).ticket
  }

  /** A node that has not yet heard of its removal takes itself for a member, so only a write shows that it has joined. */
  #join(index: number, ticket: string): Promise<void> {
    return this.#insist(index, 'join', async (node) => {
      await node.team.join(ticket, { as: handleOf(index) })
      await node.team.update({ capabilities: [] })
    })
  }

  async #insist<Result>(
    index: number,
    what: string,
    work: (node: Rookery) => Promise<Result>,
  ): Promise<Result> {
    const deadline = env.monotonic() + this.#patienceMs
    for (;;) {
      const { node } = this.#machine(index)
      try {
        if (!node) throw new RookeryError('not_running', 'The node is down.')
        return await work(node)
      } catch (error) {
        const { code, message } = error as RookeryError
        if (!PASSING.includes(code) || env.monotonic() > deadline)
          throw new Error(`node ${index} could not ${what}, and answered ${code}: ${message}`)
      }
      await sleep(AGAIN_MS)
    }
  }

  #didOf(index: number): string {
    return this.#machine(index).key?.identity.did as string
  }

  #machine(index: number): Machine {
    return this.#simulation.machines[index] as Machine
  }
}
