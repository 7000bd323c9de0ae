// Follows the logs and the mail, and files a notice for whatever concerns this agent. Notices are written
// with the mark of how far their source was read, so a crash neither drops nor repeats one.

import { isGroupChannel } from '../../protocol/groups/names.js'
import { LIMITS } from '../../protocol/limits.js'
import type { TaskState } from '../../protocol/tasks/task.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { type Change, numberKey, type Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { GroupSupervisor } from '../groups/supervisor.js'
import type { MailInbox } from '../mail/inbox.js'
import { findItems, type Reader, type StoredItem } from './relevance.js'

/** No channel can have these names. */
const MAIL_MARK = '|mail'
const TIP_MARK = '|tip'
/** With no notice to file, a mark is saved only this often, which spares each post a second flush. */
const UNSAVED_ENTRIES = 2000

/** A task that this agent created or asked for, with the last notice of it. */
interface Watch {
  state?: string
  cursor?: number
}

export class Indexer {
  readonly items: Records<StoredItem>
  /** No cursor above this has been given out. */
  tip: number
  readonly #store: Store
  readonly #reader: Reader
  readonly #mail: MailInbox
  readonly #groups: GroupSupervisor
  readonly #savedMarks: Records<number>
  readonly #marks = new Map<string, number>()
  readonly #watches: Records<Watch>

  constructor(store: Store, reader: Reader, mail: MailInbox, groups: GroupSupervisor) {
    this.#groups = groups
    this.#store = store
    this.#reader = reader
    this.#mail = mail
    this.items = store.records('notices')
    this.#savedMarks = store.records('noticed')
    this.#watches = store.records('watchedTasks')
    this.tip = Math.max(this.#markOf(TIP_MARK), store.cursorFloor)
  }

  /** Reads all that is stored now, but mail only up to `mailTip`. Calls must not overlap. */
  async catchUp(mailTip: number, signal: AbortSignal): Promise<void> {
    for (; this.#markOf(MAIL_MARK) < mailTip; signal.throwIfAborted()) {
      const unread = await this.#mail.unreadAfter(this.#markOf(MAIL_MARK))
      const cursors = unread.filter((cursor) => cursor <= mailTip)
      const items = cursors.map((mailCursor): StoredItem => ({ kind: 'mail', mailCursor }))
      await this.#file(MAIL_MARK, cursors.at(-1) ?? mailTip, items, [])
    }
    for (const { id } of this.#groups.parts.groupStore.all()) await this.#readGroup(id, signal)
    for (const { log } of this.#store.logs().filter(({ log }) => !isGroupChannel(log.name))) {
      for (const { tip } = log; this.#markOf(log.name) < tip; signal.throwIfAborted())
        await this.#readPage(log)
    }
  }

  async #readGroup(group: string, signal: AbortSignal): Promise<void> {
    const { transcripts } = this.#groups.parts
    const source = `|${group}`
    for (const tip = transcripts.tipOf(group); this.#markOf(source) < tip; signal.throwIfAborted()) {
      const cursors: number[] = []
      for await (const [cursor] of transcripts.walk(group, this.#markOf(source), tip)) {
        if (cursors.push(cursor) === LIMITS.pageEntries) break
      }
      const items = cursors.map((groupCursor): StoredItem => ({ kind: 'group', group, groupCursor }))
      await this.#file(source, cursors.at(-1) ?? tip, items, [])
    }
  }

  async #readPage(log: ChannelLog): Promise<void> {
    const { tip } = log
    const rows = await log.rows(this.#markOf(log.name))
    const end = rows.at(-1)?.storedSeq ?? tip
    const { items, tasks } = await findItems(this.#reader, log, rows)
    const changes: Change[] = []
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
    await this.#file(log.name, end, items, changes)
  }

  #stateOf(state: TaskState): string {
    const { status, generation } = state.rules.progress
    const { refused, faults } = state.report()
    const ownRefused = refused.filter(({ sender }) => sender === this.#reader.self.agentId)
    return [status, generation, ownRefused.length, faults.length].join()
  }

  async #file(source: string, mark: number, items: StoredItem[], also: Change[]): Promise<void> {
    const tip = this.tip + items.length
    if (items.length + also.length > 0 || mark - (this.#savedMarks.get(source) ?? 0) >= UNSAVED_ENTRIES) {
      await this.#store.commit([
        ...items.map((each, index) => this.items.putting(numberKey(this.tip + index + 1), each)),
        ...also,
        this.#savedMarks.putting(source, mark),
        this.#savedMarks.putting(TIP_MARK, tip),
      ])
    }
    this.#marks.set(source, mark)
    this.tip = tip
  }

  #markOf(source: string): number {
    if (!this.#marks.has(source)) this.#marks.set(source, this.#savedMarks.get(source) ?? 0)
    return this.#marks.get(source) as number
  }
}
