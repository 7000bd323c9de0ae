// What this node's operator wants kept: whose entries, and how old. A group's channel is exempt,
// since its roster says who may write, and its keys are in its history.
import { type Refusal, RookeryError } from '../../../protocol/errors.js'
import { isGroupChannel } from '../../../protocol/groups/names.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { Envelope } from '../../../protocol/swarmrelay/envelope.js'
import type { Records } from '../../../store/records.js'
import type { Store } from '../../../store/store.js'
import { env } from '../../env.js'

export const EXPIRED: Refusal = {
  reason: 'expired',
  message: 'it is older than this node keeps in that channel',
}
export const UNWANTED: Refusal = {
  reason: 'unwanted_author',
  message: 'this node does not keep what that agent posts there',
}

export class Admission {
  readonly #store: Store
  readonly #self: string
  readonly #table: Records<string>
  readonly #blocked = new Set<string>()
  readonly #highestFloors = new Map<string, number>()

  constructor(store: Store, selfAgentId: string) {
    this.#store = store
    this.#self = selfAgentId
    this.#table = store.records('blocked')
  }

  async load(): Promise<void> {
    for (const agentId of await this.#table.all()) this.#blocked.add(agentId)
  }

  get blocked(): string[] {
    return [...this.#blocked].sort()
  }

  async block(agentId: string): Promise<void> {
    if (agentId === this.#self) throw new RookeryError('invalid_input', 'That is this agent.')
    if (this.#blocked.size >= LIMITS.blockedAgents && !this.#blocked.has(agentId)) {
      throw new RookeryError(
        'limit_exceeded',
        `A node can block ${LIMITS.blockedAgents} agents. Give the channel an allow list instead.`,
      )
    }
    await this.#table.put(agentId, agentId)
    this.#blocked.add(agentId)
  }

  async unblock(agentId: string): Promise<void> {
    if (!this.#blocked.has(agentId)) throw new RookeryError('not_found', `${agentId} is not blocked.`)
    await this.#table.delete(agentId)
    this.#blocked.delete(agentId)
  }

  wants(channel: string, agentId: string): boolean {
    if (agentId === this.#self) return true
    const isWelcome =
      !this.#blocked.has(agentId) && this.#store.rulesOf(channel).allow?.includes(agentId) !== false
    return isWelcome || isGroupChannel(channel)
  }

  /** The earliest timestamp that is kept. */
  floorOf(channel: string): number {
    const { keepMs } = this.#store.rulesOf(channel)
    if (keepMs === undefined) return 0
    const floor = Math.max(0, env.now() - keepMs)
    if (floor > this.highestFloorOf(channel)) this.#highestFloors.set(channel, floor)
    return floor
  }

  /** Since the node started, nothing with this timestamp or a later one has been pruned. */
  highestFloorOf(channel: string): number {
    return this.#highestFloors.get(channel) ?? 0
  }

  refusalOf({ channel, timestamp, sender }: Envelope): Refusal | undefined {
    if (timestamp < this.floorOf(channel)) return EXPIRED
    return this.wants(channel, sender) ? undefined : UNWANTED
  }
}
