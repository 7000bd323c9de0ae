import { Debouncer } from '../../core/async/debouncer.js'
import { Mutex } from '../../core/async/mutex.js'
import { annotated } from '../../core/channels/amendments/reading.js'
import type { Core } from '../../core/core.js'
import { messageOf, RookeryError, stopped } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { summaryOf } from '../../protocol/polls/poll.js'
import { awaitsVote, tallyNow } from '../../protocol/polls/progress.js'
import { RETRACTION } from '../../protocol/swarmrelay/names.js'
import { taskOf } from '../../protocol/tasks/task.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { numberKey } from '../../store/records.js'
import { messageAt } from '../groups/reading.js'
import type { GroupSupervisor } from '../groups/supervisor.js'
import type { LedgerStates } from '../ledger/states.js'
import type { MailInbox } from '../mail/inbox.js'
import { Indexer, type TeamNews } from './indexer.js'
import type { StoredItem } from './relevance.js'
import type { InboxItem, InboxPage } from './reports.js'

type InboxParts = Pick<Core, 'key' | 'agents' | 'store' | 'amendments' | 'logger' | 'warn'>

/** All that concerns this agent, in order of arrival. An item stays until it is acknowledged or dealt with. */
export class Inbox {
  readonly #parts: InboxParts
  readonly #states: LedgerStates
  readonly #mail: MailInbox
  readonly #groups: GroupSupervisor
  readonly #team: TeamNews
  readonly #indexer: Indexer
  readonly #stopping = new AbortController()
  readonly #mutex = new Mutex()
  /** Keeps the index up to date while nobody reads the inbox. */
  readonly #debouncer = new Debouncer(() =>
    this.#withLock(() => this.#catchUp()).catch((error) => {
      if (!this.#stopping.signal.aborted)
        this.#parts.logger.warn({ cause: messageOf(error) }, 'inbox not indexed')
    }),
  )

  constructor(
    parts: InboxParts,
    states: LedgerStates,
    mail: MailInbox,
    groups: GroupSupervisor,
    team: TeamNews,
  ) {
    const { store, key } = parts
    this.#groups = groups
    this.#team = team
    this.#parts = parts
    this.#states = states
    this.#mail = mail
    this.#indexer = new Indexer(store, { self: key.identity, states, bornAt: store.bornAt }, mail, groups)
    store.onStored((_, { length }) => this.#debouncer.grew(length))
    mail.onArrival(() => this.#debouncer.grew(1))
  }

  /** A store that takes no writes must still open. The polls that ended before the next start may then go untold. */
  async load(): Promise<void> {
    await this.#indexer.polls
      .begin()
      .catch((error) => this.#parts.logger.warn({ cause: messageOf(error) }, 'inbox not prepared'))
  }

  async stop(): Promise<void> {
    this.#stopping.abort(stopped())
    this.#debouncer.stop()
    await this.#indexer.consumer.stop()
    await this.#mutex.untilDone()
  }

  read(after: number, limit: number): Promise<InboxPage> {
    return this.#withLock(async () => {
      await this.#catchUp()
      this.#refuseIfAhead(after)
      const items: InboxItem[] = []
      let bytes = 0
      let more = false
      for await (const item of this.#itemsAfter(after)) {
        more = items.length === limit || bytes > LIMITS.pageBytes
        if (more) break
        items.push(item)
        bytes += JSON.stringify(item).length
      }
      return { items, cursor: items.at(-1)?.cursor ?? after, more }
    })
  }

  /** How many items come after a cursor, up to `limit`. */
  count(after: number, limit: number): Promise<number> {
    return this.#withLock(async () => {
      await this.#catchUp()
      let count = 0
      for await (const rows of this.#indexer.items.between(
        numberKey(after),
        numberKey(this.#indexer.tip + 1),
      )) {
        for (const [key, stored] of rows) {
          // A mail can be large, and need not be read for this.
          const isThere =
            stored.kind === 'mail'
              ? this.#mail.isUnread(stored.mailCursor)
              : await this.#itemOf(Number(key), stored)
          if (!isThere) this.#indexer.items.delete(key).catch(() => {})
          else if (++count === limit) return count
        }
      }
      return count
    })
  }

  /** Drops every item up to `cursor`, and marks the mail among them as read. */
  ack(cursor: number): Promise<void> {
    return this.#withLock(async () => {
      const { items } = this.#indexer
      this.#refuseIfAhead(cursor)
      for await (const done of items.between('', numberKey(cursor + 1))) {
        await this.#parts.store.commit([
          ...done.map(([key]) => items.deleting(key)),
          ...done.flatMap(([, stored]) =>
            stored.kind === 'mail' ? this.#mail.markingRead(stored.mailCursor) : [],
          ),
        ])
      }
    })
  }

  async *#itemsAfter(start: number): AsyncGenerator<InboxItem> {
    const { items, tip } = this.#indexer
    for await (const rows of items.between(numberKey(start), numberKey(tip + 1))) {
      for (const [key, stored] of rows) {
        const item = await this.#itemOf(Number(key), stored)
        if (item) yield item
        // An item that is dealt with never returns. If this deletion is lost, the next read repeats it.
        else items.delete(key).catch(() => {})
      }
    }
  }

  /** Undefined for mail that has been read, a poll that awaits no vote, and a group message that is our own or invalid. */
  async #itemOf(cursor: number, stored: StoredItem): Promise<InboxItem | undefined> {
    if (stored.kind === 'mail') {
      const mail = this.#mail.isUnread(stored.mailCursor) ? this.#mail.at(stored.mailCursor) : undefined
      return mail && { cursor, kind: 'mail', mail }
    }
    if (stored.kind === 'group') {
      const message = await messageAt(this.#groups, stored.group, stored.groupCursor)
      const isNews = message && message.from !== this.#parts.key.identity.did
      const groupName = this.#groups.parts.groupStore.get(stored.group)?.name ?? ''
      return isNews ? { cursor, kind: 'group', groupName, message } : undefined
    }
    if (stored.kind === 'teamTask') {
      const task = this.#team.tasks.taskAt(stored)
      return task && { cursor, kind: 'task', task }
    }
    if (stored.kind === 'teamPoll') {
      const poll = this.#team.polls.pollOf(stored)
      return poll && { cursor, kind: stored.sealedIn === null ? 'poll' : 'pollEnd', poll }
    }
    const log = this.#parts.store.log(stored.channel) as ChannelLog
    if ('storedSeq' in stored) {
      const [entry] = await annotated(this.#parts.amendments, log, await log.entriesAt([stored.storedSeq]))
      const hasNoEffect = entry?.envelope.type === RETRACTION && !entry.retracts
      return entry && !hasNoEffect ? { cursor, kind: stored.kind, entry } : undefined
    }
    if (stored.kind === 'task') {
      const [state] = await this.#states.get(log, { kind: 'task', id: stored.id })
      return state && { cursor, kind: 'task', task: taskOf(state) }
    }
    const [state] = await this.#states.get(log, { kind: 'poll', id: stored.id })
    if (!state || (stored.kind === 'poll' && !awaitsVote(state, this.#parts.key.identity))) return undefined
    return { cursor, kind: stored.kind, poll: summaryOf(tallyNow(state)) }
  }

  #refuseIfAhead(cursor: number): void {
    const { tip } = this.#indexer
    if (cursor > tip) {
      throw new RookeryError(
        'invalid_input',
        `The inbox has given out no cursor ${cursor}. Its newest is ${tip}.`,
      )
    }
  }

  /** A store that takes no more writes can still show the items that it has, so a failure is only a warning. */
  async #catchUp(): Promise<void> {
    // Groups read the mail first. Otherwise a group's message would show as plain mail for a moment.
    const mailTip = this.#mail.tip
    await this.#groups.withLock(() => {})
    await this.#indexer.catchUp(mailTip, this.#parts.agents.ownName, this.#team).catch((error) => {
      this.#stopping.signal.throwIfAborted()
      this.#parts.warn(`The inbox is not up to date: ${messageOf(error)}`)
    })
  }

  #withLock<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#mutex.run(() => {
      this.#stopping.signal.throwIfAborted()
      return work()
    })
  }
}
