// Tasks by status: first a team's, and then those in channels. Live ones come in the order in which workers get them, and
// ended ones starting with the last to end.
import { type QueueStats, TASK_STATUSES, type Task, type TaskStatus } from '../../protocol/tasks/reports.js'
import { byPrecedence } from '../../protocol/team/tasks/live-index.js'
import { isEnded, type TaskRow } from '../../protocol/team/tasks/rows.js'
import type { Copy } from '../team/record/copy.js'
import type { Tasks } from './tasks.js'
import { countRows, latestEnded, liveRows } from './team-reading.js'
import { viewOf } from './team-view.js'

/** The status of a task in a channel is known only once its entries are replayed, so a board counts only the newest. */
const COUNTED_IN_CHANNELS = 300

export interface Column {
  status: TaskStatus
  count: number
  /** The first of them. */
  tasks: Task[]
}

export interface Board {
  columns: Column[]
  /** Channels hold older tasks, which are not counted. `pageOf` reaches them. */
  hasUncounted: boolean
  /** The names of the queues that have tasks, in order. */
  queues: string[]
}

interface Slice {
  channel?: string
  status: TaskStatus
  skip: number
  limit: number
}

export async function boardOf(
  tasks: Tasks,
  { channel, limit }: Pick<Slice, 'channel' | 'limit'>,
): Promise<Board> {
  const [copy, queue] = [tasks.team.membership?.copy, tasks.queueNamed(channel)]
  const listed = await tasks.listWithLedger({ channel, limit: COUNTED_IN_CHANNELS + 1 })
  const counted = listed.slice(0, COUNTED_IN_CHANNELS)
  const stats = copy ? [...countRows(copy).values()] : []
  const columns = TASK_STATUSES.map((status) => {
    const inTeam = copy ? teamSlice(copy, { channel: queue, status, skip: 0, limit }) : []
    const inChannels = counted.filter((task) => task.status === status)
    const count = teamCount(stats, status, queue) + inChannels.length
    return { status, count, tasks: [...inTeam, ...inChannels].slice(0, limit) }
  })
  const queues = new Set([...stats, ...counted].map((each) => each.channel))
  return { columns, hasUncounted: listed.length > counted.length, queues: [...queues].sort() }
}

/** A part of one column. */
export async function pageOf(tasks: Tasks, slice: Slice): Promise<Task[]> {
  const { channel, status, skip, limit } = slice
  const [copy, queue] = [tasks.team.membership?.copy, tasks.queueNamed(channel)]
  const inTeam = copy ? teamSlice(copy, { ...slice, channel: queue }) : []
  if (inTeam.length === limit) return inTeam
  const from = Math.max(0, skip - teamCount(copy ? [...countRows(copy).values()] : [], status, queue))
  const inChannels = await tasks.listWithLedger({ channel, status, limit: from + limit - inTeam.length })
  return [...inTeam, ...inChannels.slice(from)]
}

function teamCount(stats: QueueStats[], status: TaskStatus, queue: string | undefined): number {
  if (status === 'conflict') return 0
  return stats.reduce((sum, each) => sum + ((queue ?? each.channel) === each.channel ? each[status] : 0), 0)
}

function teamSlice(copy: Copy, { channel, status, skip, limit }: Slice): Task[] {
  if (!isEnded(status)) {
    const rows = liveRows(copy, [status], channel).sort(byPrecedence)
    return rows.slice(skip, skip + limit).map((row) => viewOf(copy, row))
  }
  const ids: string[] = []
  for (const id of latestEnded(copy, [status], channel)) if (ids.push(id) === skip + limit) break
  return ids.slice(skip).map((id) => viewOf(copy, copy.rules.tasks.table.get(id) as TaskRow))
}
