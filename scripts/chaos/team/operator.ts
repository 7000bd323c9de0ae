// The person who runs the team, through the admin on node 0. They found it and change its roster.
import { env, sleep } from '../../../dist/core/env.js'
import type { ErrorCode, Rookery } from '../../../dist/index.js'
import { RookeryError } from '../../../dist/protocol/errors.js'
import { LIMITS } from '../../../dist/protocol/limits.js'
import type { Exclusively } from '../faults.js'
import type { Fault } from '../plan.js'
import type { Machine } from '../world.js'
import { OUTAGES } from './workload.js'

export const ADMIN = 0
export const AGAIN_MS = 1000
/** A joiner gives `invalid_record` if the only member that it reached lags behind its ticket. */
const PASSING: ErrorCode[] = [...OUTAGES, 'not_running', 'timeout', 'unreachable', 'busy', 'invalid_record']

const handleOf = (index: number): string => `member-${index}`

function ignoring(code: ErrorCode): (error: RookeryError) => void {
  return (error): void => {
    if (error.code !== code) throw error
  }
}

export class Operator {
  readonly #machines: Machine[]
  readonly #eligible: number
  readonly #patienceMs: number
  #dids: string[] = []

  /** The first `eligible` nodes may hold seats. It gives up on a step that has failed for `patienceMs`. */
  constructor(machines: Machine[], eligible: number, patienceMs: number) {
    this.#machines = machines
    this.#eligible = eligible
    this.#patienceMs = patienceMs
  }

  /** How many seats a team that has healed must have. */
  get seats(): number {
    return (Math.min(this.#eligible, LIMITS.teamSeats) - 1) | 1
  }

  async found(): Promise<void> {
    const nodes = await Promise.all(this.#machines.map((machine) => machine.start()))
    const [founder, ...others] = nodes
    this.#dids = nodes.map(({ identity }) => identity.did)
    await founder?.team.create('team', { as: handleOf(ADMIN) })
    for (const index of others.keys()) await this.join(index + 1, await this.invite(index + 1))
  }

  /** Resolves once a write of this node has succeeded. */
  async write(index: number): Promise<void> {
    await this.insist(index, 'write', (node) => node.team.update({ capabilities: [] }))
  }

  async strike({ kind, nodes, forMs }: Fault, _exclusively: Exclusively): Promise<void> {
    if (kind === 'role') {
      for (const index of nodes) await this.#setEligible(index, index >= this.#eligible)
      await sleep(forMs)
      for (const index of nodes) await this.#setEligible(index, index < this.#eligible)
    } else if (kind === 'removal') {
      for (const index of nodes) await this.#remove(index)
      await sleep(forMs)
      for (const index of nodes) await this.join(index, await this.invite(index))
    } else {
      throw new Error(`Only the simulator can inflict ${kind}.`)
    }
  }

  #setEligible(index: number, committee: boolean): Promise<unknown> {
    return this.insist(ADMIN, `change the role of node ${index}`, (node) =>
      node.team.role(this.#didOf(index), { committee }).catch(ignoring('last_seat')),
    )
  }

  #remove(index: number): Promise<void> {
    return this.insist(ADMIN, `remove node ${index}`, async (node) => {
      // After this write the admin's copy is current, so `not_member` means that an earlier try has worked.
      await node.team.update({ capabilities: [] })
      await node.team.remove(this.#didOf(index)).catch(ignoring('not_member'))
    })
  }

  /** The ticket outlasts any error of a clock. */
  protected async invite(index: number): Promise<string> {
    const terms = { committee: index < this.#eligible, expiresMs: LIMITS.ticketLifeMs }
    return (await this.insist(ADMIN, 'invite', (node) => node.team.invite(terms))).ticket
  }

  /** A node that has not yet heard of its removal takes itself for a member, so only a write shows that it has joined. */
  protected join(index: number, ticket: string): Promise<void> {
    return this.insist(index, 'join', async (node) => {
      await node.team.join(ticket, { as: handleOf(index) })
      await node.team.update({ capabilities: [] })
    })
  }

  protected async insist<Result>(
    index: number,
    what: string,
    work: (node: Rookery) => Promise<Result>,
  ): Promise<Result> {
    const deadline = env.monotonic() + this.#patienceMs
    for (;;) {
      const { node } = this.#machines[index] as Machine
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
    return this.#dids[index] as string
  }
}
