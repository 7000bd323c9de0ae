// The SwarmRelay hub in a node: puts its parts together, and keeps its record up with the logs.

import type { Channels } from '../../core/channels/channels.js'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import type { NodeParts } from '../../core/parts.js'
import { messageOf } from '../../protocol/errors.js'
import type { Counted } from '../../protocol/polls/count.js'
import { asHubTally } from '../../protocol/polls/hub-record.js'
import type { Tally } from '../../protocol/polls/reports.js'
import type { Entry, Envelope } from '../../protocol/swarmrelay/envelope.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { isRefusedForNow } from '../../store/committer.js'
import type { LedgerClient } from '../ledger/client.js'
import type { LedgerStates } from '../ledger/states.js'
import { Catalog } from './catalog.js'
import { Placeholders } from './placeholders.js'
import { HubPolls } from './polls.js'
import { RecordIndex } from './record-index.js'
import { Registry } from './registry.js'
import { searchRecord } from './search.js'
import { HubSequencer } from './sequencer.js'
import { HubTasks } from './tasks.js'
import { Transactions } from './transactions.js'

const RETRY_MS = 1000

export class Hub {
  readonly registry: Registry
  readonly catalog: Catalog
  readonly record: RecordIndex
  readonly polls: HubPolls
  readonly sequencer: HubSequencer
  readonly tasks: HubTasks
  readonly #parts: NodeParts
  readonly #transactions: Transactions
  readonly #channels: Channels
  /** The logs that have grown. Each goes to the back after a step, so that a long one holds up no other. */
  readonly #due = new Set<ChannelLog>()
  #following: Promise<void> | undefined
  #isRunning = false

  constructor(parts: Core, node: { states: LedgerStates; ledger: LedgerClient }) {
    const { channels } = parts
    const transactions = new Transactions(parts.store)
    const placeholders = new Placeholders(parts.key)
    const registry = new Registry(transactions, channels, parts, placeholders.identity)
    const catalog = new Catalog(transactions, parts.store, channels)
    const record = new RecordIndex(transactions, parts.store, catalog, placeholders)
    const polls = new HubPolls(transactions, catalog, record, registry)
    this.registry = registry
    this.catalog = catalog
    this.record = record
    this.polls = polls
    this.sequencer = new HubSequencer({
      transactions,
      channels,
      catalog,
      registry,
      record,
      polls,
      placeholders,
    })
    this.tasks = new HubTasks({
      ...node,
      channels,
      publicKey: parts.key.identity.publicKey,
      catalog,
      registry,
    })
    this.#parts = parts
    this.#transactions = transactions
    this.#channels = channels
  }

  /** `origins` are what clients may call it, the usual one first. */
  async start(origins: string[]): Promise<void> {
    const { key, store } = this.#parts
    this.sequencer.origins = origins
    await this.catalog.joinDefaults()
    await this.#transactions.run(() => this.registry.noteSeen(key.identity.publicKey, env.now()))
    this.#isRunning = true
    store.onStored((log) => this.#follow(log))
    this.#channels.onJoined((log) => this.#follow(log))
    for (const log of this.#channels.logs()) this.#follow(log)
  }

  async stop(): Promise<void> {
    this.#isRunning = false
    await this.#following
    await this.#transactions.run(() => {})
  }

  /** A client cannot join a channel. So when it reads a conversation or a vault, the hub looks for that on the mesh. */
  async fetchIfPrivate(channel: string): Promise<void> {
    if (this.catalog.isUnseenPrivate(channel))
      await this.sequencer.advance(await this.#channels.caughtUp(channel))
  }

  search(query: string, limit: number): Promise<Entry[]> {
    const logs = this.catalog.listPublic().filter(({ messageCount }) => messageCount > 0)
    return searchRecord(
      this.record,
      logs.map(({ name }) => this.#channels.log(name)),
      query,
      limit,
    )
  }

  /** Undefined unless this very poll is in the record. */
  async tallyOf({ id, channel, signature }: Envelope, atSeq?: number): Promise<Counted<Tally> | undefined> {
    const log = this.#channels.log(channel)
    if (this.#isRunning && this.sequencer.isBehind(log)) await this.sequencer.advance(log)
    const counted = await this.polls.count(id, channel, atSeq)
    return counted?.poll.signature === signature ? asHubTally(counted, atSeq !== undefined) : undefined
  }

  #follow(log: ChannelLog): void {
    this.#due.add(log)
    this.#following ??= Promise.resolve().then(() => this.#work())
  }

  async #work(): Promise<void> {
    for (const log of this.#due) {
      this.#due.delete(log)
      if (!this.#isRunning || !this.sequencer.isBehind(log)) continue
      await this.sequencer.advance(log).then(
        () => this.#due.add(log),
        (error) => {
          if (isRefusedForNow(error)) env.setTimeout(() => this.#follow(log), RETRY_MS).unref()
          else this.#parts.warn(`The hub cannot number #${log.name}: ${messageOf(error)}`)
        },
      )
    }
    this.#following = undefined
  }
}
