// Finding, listing and counting a team's tasks, in this member's copy of the record.
import { onlyMatch } from '../../protocol/prefix.js'
import type { QueueStats, Task } from '../../protocol/tasks/reports.js'
import { compareText, SortedList } from '../../protocol/team/sorted-list.js'
import type { EndedList, Ending } from '../../protocol/team/tasks/ended-lists.js'
import { ENDED_STATUSES, LIVE_STATUSES, type TaskRow, taskIdSchema } from '../../protocol/team/tasks/rows.js'
import { SPEC_KEY } from '../../protocol/team/tasks/task-table.js'
import type { Copy } from '../team/record/copy.js'
import { viewOf } from './team-view.js'

/** Enough to tell that a prefix is ambiguous, although some of them may just have been dropped. */
const MATCHES = 8

export interface Filter {
  channel?: string
  status?: string
  capability?: string
  limit: number
}

/**
 * The task with this id, or whose id starts so.
 * @throws {RookeryError} `ambiguous_id`.
 */
export async function findRow(copy: Copy, typed: string): Promise<TaskRow | undefined> {
  const lower = typed.trim().toLowerCase()
  const start = lower.startsWith('task_') ? lower : `task_${lower}`
  if (taskIdSchema.safeParse(start).success) return copy.rules.tasks.table.get(start)
  const unsaved = copy.rules.tasks.table.specs.unsavedNames().filter((id) => id.startsWith(start))
  const saved = (await copy.storage.keysStarting(SPEC_KEY + start, MATCHES)).map((key) =>
    key.slice(SPEC_KEY.length),
  )
  const rows = [...new Set([...unsaved, ...saved])].flatMap((id) => copy.rules.tasks.table.get(id) ?? [])
  return lower && rows.length > 0 ? onlyMatch(rows, 'task', typed) : undefined
}

/** Newest first. Of the tasks that have ended, it reads only the last `limit` to do so with each status. */
export function listRows(copy: Copy, { channel, status, capability, limit }: Filter): Task[] {
  const { table } = copy.rules.tasks
  const need = capability?.toLowerCase()
  const isWanted = (row: TaskRow): boolean => need === undefined || row.needs.includes(need)
  const isMeant = (each: string): boolean => (status ?? each) === each
  const rows = liveRows(copy, LIVE_STATUSES.filter(isMeant), channel).filter(isWanted)
  for (const ended of ENDED_STATUSES.filter(isMeant)) {
    let count = 0
    for (const id of latestEnded(copy, [ended], channel)) {
      const row = table.get(id) as TaskRow
      if (!isWanted(row)) continue
      rows.push(row)
      if (++count === limit) break
    }
  }
  return rows
    .sort(newestFirst)
    .slice(0, limit)
    .map((row) => viewOf(copy, row))
}

export function newestFirst(a: TaskRow, b: TaskRow): number {
  return b.serial - a.serial
}

/** The live tasks with these statuses, of one queue or of all, in no order. */
export function liveRows(copy: Copy, statuses: readonly string[], channel?: string): TaskRow[] {
  return statuses.flatMap((status) => {
    const queues = copy.rules.tasks.table.index.withStatus(status)
    const wanted = channel === undefined ? [...queues.values()] : [queues.get(channel) ?? []]
    return wanted.flatMap((rows) => [...rows])
  })
}

/** The ids of the tasks that have ended with these statuses, starting with the last to do so. It merges their lists. */
export function* latestEnded(copy: Copy, statuses: readonly string[], channel?: string): Generator<string> {
  const { lists } = copy.rules.tasks.table
  const cursors = new SortedList<Ending & { list: EndedList; place: number }>(
    (a, b) => b.at - a.at || compareText(a.id, b.id),
  )
  const moveTo = (list: EndedList, from: number): void => {
    for (let place = from; place >= list.first; place--) {
      const ending = lists.at(list, place)
      if (ending) return void cursors.add({ list, place, ...ending })
    }
  }
  for (const list of lists.all())
    if (statuses.includes(list.status) && (channel ?? list.queue) === list.queue) moveTo(list, list.last)
  for (let next = cursors.first; next; next = cursors.first) {
    cursors.delete(next)
    yield next.id
    moveTo(next.list, next.place - 1)
  }
}

export function emptyStats(channel: string): QueueStats {
  return { channel, waiting: 0, open: 0, claimed: 0, expired: 0, completed: 0, failed: 0, cancelled: 0 }
}

/** By queue. */
export function countRows(copy: Copy): Map<string, QueueStats> {
  const { index, lists } = copy.rules.tasks.table
  const stats = new Map<string, QueueStats>()
  const of = (queue: string): QueueStats =>
    stats.get(queue) ?? (stats.set(queue, emptyStats(queue)).get(queue) as QueueStats)
  for (const status of LIVE_STATUSES)
    for (const [queue, rows] of index.withStatus(status)) of(queue)[status] = rows.size
  for (const { queue, status, count } of lists.all()) of(queue)[status] = count
  return stats
}
