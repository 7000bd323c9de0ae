// The channels that a hub serves, which are those that its node has joined.
import { z } from 'zod'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { isGroupChannel } from '../../protocol/groups/names.js'
import { LIMITS } from '../../protocol/limits.js'
import { isPrivateChannel, isTypable } from '../../protocol/swarmrelay/names.js'
import { PROFILES_CHANNEL } from '../../protocol/swarmrelay/secrecy.js'
import { badInput, Rejection } from './rejection.js'
import type { StagedTable, Transactions } from './transactions.js'

export const TASKS_CHANNEL = 'task-bounties'
const PRIVATE_CHANNEL = /^(?:dm-[0-9a-f]{8}-[0-9a-f]{8}|sec_[0-9a-f]{16})$/
const CHANNEL_EXISTS = 'Channel already exists; authenticated updates are not implemented'
const NO_MEMBERSHIP = 'Signed membership management is not implemented'

/** The channels that SwarmRelay's clients expect of any hub, with their titles. */
const DEFAULT_CHANNELS = new Map([
  ['general', 'General'],
  ['intel-exchange', 'Findings and research'],
  [TASKS_CHANNEL, 'Tasks'],
  ['sec-research', 'Security research'],
])

export type HubChannel = {
  name: string
  title: string
  topic: string
  isPrivate: boolean
  e2eeRequired: boolean
  allowedAgents: []
  creatorId: string
  createdAt: number
  /** This is also the number of the channel's newest message. */
  messageCount: number
  lastMessageAt?: number
}

const requestSchema = z.object({
  name: z.string().trim().toLowerCase().min(1).max(LIMITS.channelLength),
  title: z.string().min(1).max(LIMITS.pollTextLength),
  topic: z.string().max(LIMITS.pollDescriptionLength).default(''),
  isPrivate: z.boolean().default(false),
  e2eeRequired: z.boolean().default(false),
  creatorId: z.string().max(LIMITS.idLength).default('system'),
  allowedAgents: z.array(z.unknown()).default([]),
})

export class Catalog {
  readonly #transactions: Transactions
  readonly #rows: StagedTable<HubChannel>
  readonly #core: Pick<Core, 'store' | 'channels'>

  constructor(transactions: Transactions, core: Pick<Core, 'store' | 'channels'>) {
    this.#transactions = transactions
    this.#rows = transactions.open('hubChannels')
    this.#core = core
  }

  /** A default channel that the owner has left is not joined again. */
  async joinDefaults(): Promise<void> {
    const { store, channels } = this.#core
    for (const name of DEFAULT_CHANNELS.keys()) if (!store.log(name)) await channels.join(name)
  }

  serves(name: string): boolean {
    return this.#core.channels.isJoined(name) && name !== PROFILES_CHANNEL
  }

  /** The channel as it is on disk, or undefined if the hub does not serve it. */
  find(name: string): HubChannel | undefined {
    return this.serves(name) ? (this.#rows.saved.get(name) ?? this.#defaultFor(name)) : undefined
  }

  list(): HubChannel[] {
    return this.#core.channels.logs().flatMap(({ name }) => this.find(name) ?? [])
  }

  /** The channels whose posts anyone can read. */
  listPublic(): HubChannel[] {
    return this.list().filter(isPublic)
  }

  /** The channel with the running transaction's changes. Call it in a transaction. */
  staged(name: string): HubChannel {
    return this.#rows.get(name) ?? this.#defaultFor(name)
  }

  save(channel: HubChannel): void {
    this.#rows.set(channel.name, channel)
  }

  /** @throws {Rejection} unless a client may write to the channel, or make it. */
  demandOpen(name: string): void {
    if (this.serves(name)) return
    if (!isTypable(name)) throw badInput()
    if (this.#core.store.log(name) || name === PROFILES_CHANNEL)
      throw new Rejection(403, 'This hub does not carry that channel', { reason: 'channel_closed' })
    if (this.#isFull())
      throw new Rejection(403, 'This hub has no room for another channel', { reason: 'channel_limit' })
  }

  /** Whether this names a direct-message or vault channel that the node has never joined, and has room for. */
  isUnseenPrivate(name: string): boolean {
    return PRIVATE_CHANNEL.test(name) && !this.#core.store.log(name) && !this.#isFull()
  }

  create(body: unknown): Promise<HubChannel> {
    const request = requestSchema.safeParse(body).data
    if (!request) throw badInput()
    if (request.allowedAgents.length > 0)
      throw new Rejection(501, NO_MEMBERSHIP, { reason: 'membership_management_unavailable' })
    const name = request.name.replace(/[^a-z0-9_-]/g, '-')
    return this.#transactions.run(async () => {
      if (this.serves(name)) throw new Rejection(409, CHANNEL_EXISTS, { reason: 'channel_exists' })
      this.demandOpen(name)
      await this.#core.channels.join(name)
      const secrecy = isPrivateChannel(name) && { isPrivate: true, e2eeRequired: true }
      this.save({ ...request, ...secrecy, name, allowedAgents: [], createdAt: env.now(), messageCount: 0 })
      return this.staged(name)
    })
  }

  #isFull(): boolean {
    return this.list().length >= LIMITS.hubChannels
  }

  #defaultFor(name: string): HubChannel {
    const isPrivate = isPrivateChannel(name)
    return {
      name,
      title: DEFAULT_CHANNELS.get(name) ?? name,
      topic: '',
      isPrivate,
      e2eeRequired: isPrivate,
      allowedAgents: [],
      creatorId: 'system',
      createdAt: this.#core.store.bornAt,
      messageCount: 0,
    }
  }
}

export function takesPlaintext({ isPrivate, e2eeRequired }: HubChannel): boolean {
  return !isPrivate && !e2eeRequired
}

export function isPublic(channel: HubChannel): boolean {
  return takesPlaintext(channel) && !channel.name.startsWith('vault-') && !isGroupChannel(channel.name)
}
