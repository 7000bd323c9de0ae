// What a client has yet to be shown: its inbox, others' posts, tasks that it could take, and what it has lost.
//
// An answer can be lost on its way to the model. So what a call has shown is at first only remembered here, and is marked as read on
// disk when a later call comes. If this process ends before that, the next one shows it again.
import { LATE_CANCEL_MS } from '../../control/json-rpc.js'
import type { Link } from '../../control/link.js'
import type { InboxItem } from '../../features/inbox/reports.js'
import type { Mail } from '../../features/mail/reports.js'
import { isTalk } from '../../prose/posts.js'
import { unlessNotFound } from '../../protocol/errors.js'
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import type { PollSummary } from '../../protocol/polls/reports.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import type { Task } from '../../protocol/tasks/reports.js'
import type { Holds, Loss } from '../holds.js'
import { groupMessageOf, names } from '../shapes.js'
import { mailId, mailLine, outcomeLine, pollLine, postLine, taskLine, word } from './lines.js'

/** A new agent is not told of posts from longer than this before it was made. */
const RECENT_MS = 3_600_000
/** A call that comes sooner after an answer may be of the same batch, and so does not show that the model has read that. */
export const READING_MS = 2 * LATE_CANCEL_MS
const READY_TASKS = 10
const REMEMBERED_KEYS = 10_000

export interface Item {
  /** The same thing has the same key, however it is reached. */
  key: string
  line(): string
}

export interface Unread {
  items: Item[]
  /** There may be others beyond these. */
  hasMore: boolean
}

/** Items in the order in which a cursor passes them. One with no item is of no interest. */
interface Source {
  steps: { cursor: number; item?: Item }[]
  hasMore: boolean
  advance(cursor: number): Promise<void>
}

export const keyOf = {
  post({ envelope, storedSeq }: Entry): string {
    const ledgerEntry = ledgerEntryOf(envelope)
    return ledgerEntry?.kind === 'poll' ? `${ledgerEntry.id} open` : `${envelope.channel}/${storedSeq}`
  },
  mail: (mail: Mail): string => mailId(mail),
  task: ({ id, status, generation }: Task): string => `${id} ${status} ${generation}`,
  poll: ({ pollId, status }: PollSummary): string => `${pollId} ${status}`,
}

export class News {
  /** Each key with the signal of the call that showed it. A call that was cancelled has shown nothing. */
  readonly #shown = new Map<string, { signal: AbortSignal; at: number }>()
  /** The mail that has been shown, and is still unread on disk. */
  readonly #shownMail = new Set<number>()

  show(keys: string[], signal: AbortSignal): void {
    for (const key of keys) {
      if (this.#isShown(key)) continue
      this.#shown.set(key, { signal, at: performance.now() })
      if (key.startsWith('mail_')) this.#shownMail.add(Number(key.slice('mail_'.length)))
    }
    for (const key of this.#shown.keys()) {
      if (this.#shown.size <= REMEMBERED_KEYS) break
      this.#shown.delete(key)
    }
  }

  /** Marks as read on disk what earlier calls have shown. */
  async commit(link: Link): Promise<void> {
    const until = performance.now() - READING_MS
    const isRead = (key: string): boolean => this.#isShown(key, until)
    for (const cursor of this.#shownMail) {
      const key = `mail_${cursor}`
      if (isRead(key)) await link.call('mail.ack', { id: `#${cursor}` }).catch(unlessNotFound)
      if (isRead(key) || !this.#isShown(key)) this.#shownMail.delete(cursor)
    }
    for (const source of await sourcesOf(link)) await passOver(source, (item) => isRead(item.key))
  }

  /** What concerns this agent itself comes first. A client that holds a task is not told of others. */
  async unread(link: Link, holds: Holds): Promise<Unread> {
    await names.follow(link)
    const sources = await sourcesOf(link)
    const tasks = holds.tasks.length > 0 ? [] : await readyTasks(link)
    const items = [
      ...sources.flatMap(({ steps }) => steps.flatMap(({ item }) => item ?? [])),
      ...tasks.map((task) => ({
        key: keyOf.task(task),
        line: () => `${taskLine(task)}, ready for team_take_task`,
      })),
    ]
    const byKey = new Map<string, Item>()
    for (const item of items) if (!this.#isShown(item.key) && !byKey.has(item.key)) byKey.set(item.key, item)
    return { items: [...byKey.values()], hasMore: sources.some(({ hasMore }) => hasMore) }
  }

  #isShown(key: string, until = Infinity): boolean {
    const shown = this.#shown.get(key)
    return shown !== undefined && !shown.signal.aborted && shown.at <= until
  }
}

export function lossLine(loss: Loss): string {
  if ('path' in loss)
    return `You have lost your reservation of ${word(loss.path)}. Reserve it again before you edit it.`
  return loss.isCancelled
    ? `${loss.task} was cancelled. Stop working on it.`
    : `You have lost ${loss.task}. Take it again before you go on with it.`
}

/** The open tasks for which this agent has the capabilities, oldest first. */
async function readyTasks(link: Link): Promise<Task[]> {
  if ((await link.call('tasks.stats', {})).every(({ open }) => open === 0)) return []
  const [{ handle, members }, open] = await Promise.all([
    link.call('team.show', {}),
    link.call('tasks.list', { status: 'open', limit: READY_TASKS }),
  ])
  const own = members
    .find((member) => member.handle === handle)
    ?.capabilities.map((name) => name.toLowerCase())
  return open
    .filter((task) => task.requiredCapabilities.every((name) => own?.includes(name.toLowerCase())))
    .reverse()
}

/** Moves a source's cursor past all at its start that is done with. */
async function passOver({ steps, advance }: Source, isDone: (item: Item) => boolean): Promise<void> {
  const end = steps.findIndex(({ item }) => item && !isDone(item))
  const last = end === -1 ? steps.at(-1) : steps[end - 1]
  if (last) await advance(last.cursor)
}

async function sourcesOf(link: Link): Promise<Source[]> {
  const [{ bornAt, channels }, { agentId }] = await Promise.all([
    link.call('inbox.readPositions', {}),
    link.call('status', {}),
  ])
  const isNews = (entry: Entry): boolean =>
    entry.envelope.sender !== agentId && isTalk(entry) && entry.envelope.timestamp > bornAt - RECENT_MS
  // Channels are read first, so that the inbox already has whichever of their posts belong there.
  const posts = await Promise.all(channels.map(({ channel, after }) => postsIn(link, channel, after, isNews)))
  const { items, more } = await link.call('inbox.read', { limit: LIMITS.toolPageItems })
  const inbox: Source = {
    steps: items.map((item) => ({ cursor: item.cursor, item: itemOf(item) })),
    hasMore: more,
    advance: (cursor) => link.call('inbox.ack', { cursor }),
  }
  return [inbox, ...posts]
}

/** The first page after a cursor that holds any news. The pages before it are marked as read. */
async function postsIn(
  link: Link,
  channel: string,
  start: number,
  isNews: (entry: Entry) => boolean,
): Promise<Source> {
  const advance = (upTo: number): Promise<void> => link.call('inbox.markRead', { channel, upTo })
  const tip = await link.call('channels.tip', { channel })
  for (let after = start; ; await advance(after)) {
    const entries = await link.call('channels.page', { channel, after, limit: LIMITS.toolPageItems })
    const steps = entries.map((entry) => ({
      cursor: entry.storedSeq,
      item: isNews(entry) ? postItem(entry) : undefined,
    }))
    after = entries.at(-1)?.storedSeq ?? tip
    if (after >= tip || steps.some(({ item }) => item)) return { steps, hasMore: after < tip, advance }
  }
}

function postItem(entry: Entry): Item {
  return { key: keyOf.post(entry), line: () => postLine(entry) }
}

function itemOf(item: InboxItem): Item {
  if (item.kind === 'mail') return { key: keyOf.mail(item.mail), line: () => mailLine(item.mail) }
  if (item.kind === 'task') return { key: keyOf.task(item.task), line: () => outcomeLine(item.task) }
  if (item.kind === 'poll')
    return { key: keyOf.poll(item.poll), line: () => `${pollLine(item.poll)}, awaits your team_vote` }
  if (item.kind === 'pollEnd') return { key: keyOf.poll(item.poll), line: () => pollLine(item.poll) }
  if (item.kind !== 'group') return postItem(item.entry)
  return {
    key: `group ${item.cursor}`,
    line: () => `In a group: ${JSON.stringify(groupMessageOf(item.message))}`,
  }
}
