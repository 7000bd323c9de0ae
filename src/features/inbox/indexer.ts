// Follows the channels, the mail and the groups, and stores an inbox item for whatever concerns this agent.

import { LogConsumer, type Source, type Step } from '../../core/log-consumer.js'
import { isGroupChannel } from '../../protocol/groups/names.js'
import { LIMITS } from '../../protocol/limits.js'
import type { TaskState } from '../../protocol/tasks/task.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { type Change, numberKey, type Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { GroupSupervisor } from '../groups/supervisor.js'
import type { MailInbox } from '../mail/inbox.js'
import type { PollNotices } from '../polls/notices.js'
import type { Endings } from '../tasks/endings.js'
import { PollNews } from './poll-news.js'
import { findItems, findMissedMentions, type Reader, type StoredItem } from './relevance.js'

/** The names of two checkpoints. No channel can have these names. */
const MAIL = '|mail'
const TIP = '|tip'
/** Before a name of this agent, it marks that all earlier entries have been searched for that name. */
const SEARCHED = '|@'
/** With no item to store, a checkpoint is saved only this often, which spares each post a second flush. */
const UNSAVED_ENTRIES = 2000

/** A task that this agent created or asked for, with the state and the cursor of its last item. */
interface Watch {
  state?: string
  cursor?: number
}

/** What a team's record has for the inbox. */
export interface TeamNews {
  tasks: Endings
  polls: PollNotices
}

interface Page {
  upTo: number
  items: StoredItem[]
  changes?: Change[]
}

interface ItemSource extends Source {
  read(after: number, tip: number): Promise<Page>
}

export class Indexer {
  readonly consumer: LogConsumer<ItemSource>
  readonly items: Records<StoredItem>
  readonly polls: PollNews
  /** No cursor above this has been given out. */
  tip: number
  readonly #store: Store
  #reader: Reader
  readonly #mail: MailInbox
  readonly #groups: GroupSupervisor
  readonly #checkpoints: Records<number>
  readonly #watches: Records<Watch>

  constructor(store: Store, reader: Reader, mail: MailInbox, groups: GroupSupervisor) {
    this.#groups = groups
    this.#store = store
    this.#reader = reader
    this.#mail = mail
    this.items = store.records('notices')
    this.polls = new PollNews(store)
    this.#checkpoints = store.records('noticed')
    this.#watches = store.records('watchedTasks')
    this.tip = Math.max(this.#checkpoints.get(TIP) ?? 0, store.cursorFloor)
    const step = (source: ItemSource, after: number): Promise<Step> => this.#step(source, after)
    this.consumer = new LogConsumer({ store, checkpoints: this.#checkpoints, step })
  }

  /** Reads all that is stored now, but mail only up to `mailTip`. `name` is what this agent is called now. */
  async catchUp(mailTip: number, name: string | undefined, team: TeamNews): Promise<void> {
    this.#reader = { ...this.#reader, name }
    const { consumer } = this
    const { groupStore, transcripts } = this.#groups.parts
    await consumer.catchUp({ name: MAIL, tip: mailTip, read: this.#readMail.bind(this) })
    for (const { id } of groupStore.all())
      await consumer.catchUp({
        name: `|${id}`,
        tip: transcripts.tipOf(id),
        read: this.#readGroup.bind(this, id),
      })
    for (const source of team.tasks.sources()) {
      const read = async (after: number): Promise<Page> => {
        const { upTo, ends } = source.read(after)
        return { upTo, items: ends.map((end) => ({ kind: 'teamTask', ...end })) }
      }
      await consumer.catchUp({ ...source, read })
    }
    for (const source of team.polls.sources()) {
      const read = async (after: number): Promise<Page> => {
        const { upTo, notices } = source.read(after)
        return { upTo, ...this.polls.inTeam(notices) }
      }
      await consumer.catchUp({ ...source, read })
    }
    const logs = this.#store.logs().flatMap(({ log }) => (isGroupChannel(log.name) ? [] : [log]))
    if (name && !this.#checkpoints.get(SEARCHED + name)) await this.#lookBack(name, logs)
    for (const log of logs)
      await consumer.catchUp({ name: log.name, tip: log.tip, read: this.#readChannel.bind(this, log) })
  }

  /** Posts can arrive before this agent has its name, so what has been read is searched once for each new name. */
  async #lookBack(name: string, logs: ChannelLog[]): Promise<void> {
    const searched = await this.#checkpoints.starting(SEARCHED, LIMITS.pageEntries)
    const earlierNames = searched.map(([key]) => key.slice(SEARCHED.length))
    for (const log of logs) {
      const read = async (after: number, tip: number): Promise<Page> => {
        const rows = (await log.rows(after)).filter(({ storedSeq }) => storedSeq <= tip)
        const items = await findMissedMentions(this.#reader, earlierNames, log, rows)
        // The channel's own checkpoint may be unsaved. A restart would then find these items again.
        const changes = items.length > 0 ? [this.#checkpoints.putting(log.name, tip)] : []
        return { upTo: rows.at(-1)?.storedSeq ?? tip, items, changes }
      }
      await this.consumer.catchUp({
        name: `|${log.name}|@${name}`,
        tip: this.consumer.cursorOf(log.name),
        read,
      })
    }
    await this.#checkpoints.put(SEARCHED + name, 1)
  }

  /** Gives a cursor to each item of a source's next page. */
  async #step(source: ItemSource, after: number): Promise<Step> {
    const { upTo, items, changes = [] } = await source.read(after, source.tip)
    const unsaved = upTo - (this.#checkpoints.get(source.name) ?? 0)
    if (items.length + changes.length === 0 && unsaved < UNSAVED_ENTRIES) return { upTo }
    const puts = items.map((item, index) => this.items.putting(numberKey(this.tip + index + 1), item))
    const tip = this.tip + items.length
    const onSaved = (): void => {
      this.tip = tip
    }
    return { upTo, changes: [...puts, ...changes, this.#checkpoints.putting(TIP, tip)], onSaved }
  }

  async #readMail(after: number, tip: number): Promise<Page> {
    const cursors = (await this.#mail.unreadAfter(after)).filter((cursor) => cursor <= tip)
    return { upTo: cursors.at(-1) ?? tip, items: cursors.map((mailCursor) => ({ kind: 'mail', mailCursor })) }
  }

  async #readGroup(group: string, after: number, tip: number): Promise<Page> {
    const items: StoredItem[] = []
    for await (const [groupCursor] of this.#groups.parts.transcripts.walk(group, after, tip))
      if (items.push({ kind: 'group', group, groupCursor }) === LIMITS.pageEntries)
        return { upTo: groupCursor, items }
    return { upTo: tip, items }
  }

  async #readChannel(log: ChannelLog, after: number, tip: number): Promise<Page> {
    const rows = await log.rows(after)
    const { items, tasks, polls } = await findItems(this.#reader, log, rows)
    const { items: ends, changes } = await this.polls.inChannel(this.#reader, log, polls)
    items.push(...ends)
    for (const [id, isOwn] of tasks) {
      const name = `${log.name}|${id}`
      const watch = this.#watches.get(name)
      if (!watch && !isOwn) continue
      const [task] = await this.#reader.states.get(log, { kind: 'task', id })
      const state = task && this.#stateOf(task)
      // That a task is open is news only if it was once something else.
      if (!state || state === watch?.state || (!watch?.state && task?.rules.progress.status === 'open')) {
        if (!watch) changes.push(this.#watches.putting(name, {}))
        continue
      }
      const cursor = this.tip + items.push({ kind: 'task', channel: log.name, id })
      changes.push(this.#watches.putting(name, { state, cursor }))
      if (watch?.cursor) changes.push(this.items.deleting(numberKey(watch.cursor)))
    }
    return { upTo: rows.at(-1)?.storedSeq ?? tip, items, changes }
  }

  #stateOf(state: TaskState): string {
    const { status, generation } = state.rules.progress
    const { refused, faults } = state.report()
    const ownRefused = refused.filter(({ sender }) => sender === this.#reader.self.agentId)
    return [status, generation, ownRefused.length, faults.length].join()
  }
}
