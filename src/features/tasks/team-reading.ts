// Finding, listing and counting a team's tasks, in this member's copy of the record.
import { onlyMatch } from '../../protocol/prefix.js'
import type { QueueStats, Task } from '../../protocol/tasks/reports.js'
import type { EndedList } from '../../protocol/team/tasks/ended-lists.js'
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
  const rows: TaskRow[] = []
  for (const live of LIVE_STATUSES.filter((each) => (status ?? each) === each)) {
    const queues = table.index.withStatus(live)
    for (const queue of channel === undefined ? queues.values() : [queues.get(channel) ?? []])
      for (const row of queue) if (isWanted(row)) rows.push(row)
  }
  for (const ended of ENDED_STATUSES.filter((each) => (status ?? each) === each)) {
    const lists = table.lists
      .all()
      .filter((list) => list.status === ended && (channel ?? list.queue) === list.queue)
    let count = 0
    for (const row of latestEnded(copy, lists)) {
      if (!isWanted(row)) continue
      rows.push(row)
      if (++count === limit) break
    }
  }
  return rows
    .sort((a, b) => b.serial - a.serial)
    .slice(0, limit)
    .map((row) => viewOf(copy, row))
}

/** Merges the lists from their ends. */
function* latestEnded(copy: Copy, lists: EndedList[]): Generator<TaskRow> {
  const { table } = copy.rules.tasks
  const cursorAt = (
    list: EndedList,
    from: number,
  ): { list: EndedList; place: number; id: string; at: number }[] => {
    for (let place = from; place >= list.first; place--) {
      const ending = table.lists.at(list, place)
      if (ending) return [{ list, place, ...ending }]
    }
    return []
  }
  const cursors = lists.flatMap((list) => cursorAt(list, list.last))
  for (
    let next = cursors.sort((a, b) => a.at - b.at).pop();
    next;
    next = cursors.sort((a, b) => a.at - b.at).pop()
  ) {
    yield table.get(next.id) as TaskRow
    cursors.push(...cursorAt(next.list, next.place - 1))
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
