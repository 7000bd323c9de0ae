// The SwarmRelay hub in a node. It builds the hub's parts, which the gateway's routes then call.
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import type { Counted } from '../../protocol/polls/count.js'
import { asHubTally } from '../../protocol/polls/hub-record.js'
import type { Tally } from '../../protocol/polls/reports.js'
import type { Entry, Envelope } from '../../protocol/swarmrelay/envelope.js'
import type { LedgerClient } from '../ledger/client.js'
import type { LedgerStates } from '../ledger/states.js'
import { Catalog } from './catalog.js'
import { Placeholders } from './placeholders.js'
import { HubPolls } from './polls.js'
import { HubPosts } from './posts.js'
import { RecordIndex } from './record-index.js'
import { Registry } from './registry.js'
import { searchRecord } from './search.js'
import { HubSequencer } from './sequencer.js'
import { HubTasks } from './tasks.js'
import { Transactions } from './transactions.js'

type HubCore = Pick<
  Core,
  'key' | 'store' | 'channels' | 'amendments' | 'directory' | 'finder' | 'agents' | 'warn'
>

export class Hub {
  readonly registry: Registry
  readonly catalog: Catalog
  readonly record: RecordIndex
  readonly posts: HubPosts
  readonly polls: HubPolls
  readonly sequencer: HubSequencer
  readonly tasks: HubTasks
  readonly #core: HubCore
  readonly #transactions: Transactions
  #isRunning = false

  constructor(core: HubCore, ledger: LedgerClient, states: LedgerStates) {
    const { key, store, channels } = core
    const transactions = new Transactions(store)
    const placeholders = new Placeholders(key)
    this.registry = new Registry(transactions, core, placeholders.identity)
    this.catalog = new Catalog(transactions, core)
    this.record = new RecordIndex(transactions, store, this.catalog, placeholders)
    const { registry, catalog, record } = this
    this.posts = new HubPosts(core, record)
    this.polls = new HubPolls(transactions, catalog, record, registry)
    const shared = { transactions, catalog, registry, record, placeholders }
    this.sequencer = new HubSequencer({ ...core, ...shared, polls: this.polls })
    this.tasks = new HubTasks({ identity: key.identity, channels, ledger, states, catalog, registry })
    this.#core = core
    this.#transactions = transactions
  }

  /** `origins` are the URLs by which clients may reach the hub, with the usual one first. */
  async start(origins: string[]): Promise<void> {
    const { key, store, channels } = this.#core
    this.sequencer.origins = origins
    await this.catalog.joinDefaults()
    await this.#transactions.run(() => this.registry.noteSeen(key.identity.publicKey, env.now()))
    this.#isRunning = true
    store.onStored((log) => this.sequencer.follow(log))
    channels.onJoined((log) => this.sequencer.follow(log))
    for (const log of channels.logs()) this.sequencer.follow(log)
  }

  stop(): Promise<void> {
    this.#isRunning = false
    return this.sequencer.stop()
  }

  /** A client cannot join a channel. So when it reads a conversation or a vault, the hub looks for that on the mesh. */
  async fetchIfPrivate(channel: string): Promise<void> {
    if (this.catalog.isUnseenPrivate(channel))
      await this.sequencer.catchUp(await this.#core.channels.caughtUp(channel))
  }

  search(query: string, limit: number): Promise<Entry[]> {
    const listed = this.catalog.listPublic().filter(({ messageCount }) => messageCount > 0)
    const logs = listed.map(({ name }) => this.#core.channels.log(name))
    return searchRecord(this.record, logs, query, limit)
  }

  /** Undefined unless this very poll is in the record. */
  async tallyOf({ id, channel, signature }: Envelope, atSeq?: number): Promise<Counted<Tally> | undefined> {
    const log = this.#core.channels.log(channel)
    if (this.#isRunning) await this.sequencer.catchUp(log)
    const counted = await this.polls.count(id, channel, atSeq)
    return counted?.poll.signature === signature ? asHubTally(counted, atSeq !== undefined) : undefined
  }
}
