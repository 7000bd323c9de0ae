// What a team is working on now, and how fast its queues are moving.
import { agentIdOf } from '../../protocol/identity.js'
import type { QueueStats, Task } from '../../protocol/tasks/reports.js'
import { compareText } from '../../protocol/team/sorted-list.js'
import type { EndedList, EndedLists } from '../../protocol/team/tasks/ended-lists.js'
import { byPrecedence } from '../../protocol/team/tasks/live-index.js'
import { ENDED_STATUSES, LIVE_STATUSES } from '../../protocol/team/tasks/rows.js'
import type { Copy } from '../team/record/copy.js'
import { countRows, emptyStats, liveRows } from './team-reading.js'
import { viewOf } from './team-view.js'

const MINUTE_MS = 60_000
const MINUTES = 15
const BUSIEST_QUEUES = 8
const TASKS_A_WORKER = 3

export interface QueueActivity extends QueueStats {
  /** How many tasks were completed in each of the last minutes, oldest first. */
  completedByMinute: number[]
}

export interface InHand {
  count: number
  /** The first of them. */
  tasks: Task[]
}

export interface Activity {
  /** Of all the queues together. */
  totals: Omit<QueueStats, 'channel'> & { queues: number }
  /** Those with the most live tasks, in the order of their names. */
  queues: QueueActivity[]
  /** By the worker's agent id. */
  inHand: Record<string, InHand>
}

export function activityOf(copy: Copy): Activity {
  const { lists } = copy.rules.tasks.table
  const stats = [...countRows(copy).values()]
  const byName = (a: QueueStats, b: QueueStats): number => compareText(a.channel, b.channel)
  const liveIn = ({ waiting, open, claimed }: QueueStats): number => waiting + open + claimed
  const busiest = stats.toSorted((a, b) => liveIn(b) - liveIn(a) || byName(a, b)).slice(0, BUSIEST_QUEUES)
  const completed = lists.all().filter(({ status }) => status === 'completed')
  const queues = busiest.sort(byName).map((each) => {
    const list = completed.find(({ queue }) => queue === each.channel)
    return { ...each, completedByMinute: countByMinute(lists, list, copy.time) }
  })
  const { channel: _, ...totals } = emptyStats('')
  for (const each of stats)
    for (const status of [...LIVE_STATUSES, ...ENDED_STATUSES]) totals[status] += each[status]
  return { totals: { ...totals, queues: stats.length }, queues, inHand: inHandOf(copy) }
}

function inHandOf(copy: Copy): Activity['inHand'] {
  const byMember = new Map<string, InHand>()
  for (const row of liveRows(copy, ['claimed']).sort(byPrecedence)) {
    const member = row.attempts.at(-1)?.member as string
    const held = byMember.get(member) ?? { count: 0, tasks: [] }
    if (++held.count <= TASKS_A_WORKER) held.tasks.push(viewOf(copy, row))
    byMember.set(member, held)
  }
  return Object.fromEntries([...byMember].map(([member, held]) => [agentIdOf(member), held]))
}

/** A list is in the order of time, so a binary search finds where each minute begins. */
function countByMinute(lists: EndedLists, list: EndedList | undefined, now: number): number[] {
  const counts = new Array<number>(MINUTES).fill(0)
  if (!list) return counts
  for (let minutes = 1, end = list.last + 1; minutes <= MINUTES; minutes++) {
    let [low, high] = [list.first, end]
    while (low < high) {
      const middle = Math.floor((low + high) / 2)
      if ((lists.at(list, middle)?.at ?? 0) > now - minutes * MINUTE_MS) high = middle
      else low = middle + 1
    }
    counts[MINUTES - minutes] = end - low
    end = low
  }
  return counts
}
