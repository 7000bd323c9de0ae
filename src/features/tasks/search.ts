// Finds the tasks that hold every word of a text in their title, description, key, id or queue.
import { searchTerms } from '../../core/channels/search.js'
import type { Core } from '../../core/core.js'
import { nextTurn } from '../../core/env.js'
import { codeOf } from '../../protocol/errors.js'
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import { kindTag } from '../../protocol/tags.js'
import type { Task } from '../../protocol/tasks/reports.js'
import { ENDED_STATUSES, LIVE_STATUSES, type TaskRow } from '../../protocol/team/tasks/rows.js'
import { holdsTerms } from '../../protocol/words.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { Copy } from '../team/record/copy.js'
import type { LedgerTasks } from './ledger-tasks.js'
import type { Tasks } from './tasks.js'
import { latestEnded, liveRows, newestFirst } from './team-reading.js'
import { viewOf } from './team-view.js'

/** After reading this many tasks, a search lets the node do other work. */
const STEP = 256

interface Search {
  terms: string[]
  limit: number
  signal: AbortSignal
}

/**
 * Newest first.
 * @throws {RookeryError} `invalid_input` or `limit_exceeded`, as a search of posts does.
 */
export async function searchTasks(
  core: Core,
  { team: { membership }, ledger }: Tasks,
  { text, ...rest }: Omit<Search, 'terms'> & { text: string },
): Promise<Task[]> {
  const search = { terms: searchTerms(text), ...rest }
  const found = membership ? await searchTeam(membership.copy, search) : []
  for (const log of core.channels.logs()) found.push(...(await searchChannel(log, ledger, search)))
  const distinct = new Map(found.map((task) => [task.id, task]))
  return [...distinct.values()].sort((a, b) => b.createdAt - a.createdAt).slice(0, search.limit)
}

/** A team's tasks have no word index. It reads `listResults` of the newest live ones, and as many of the last to end. */
async function searchTeam(copy: Copy, search: Search): Promise<Task[]> {
  const live = liveRows(copy, LIVE_STATUSES).sort(newestFirst)
  const ids = [live.map(({ id }) => id), latestEnded(copy, ENDED_STATUSES)]
  const rows: TaskRow[] = []
  for (const each of ids) rows.push(...(await matchingRows(copy, each, search)))
  return rows
    .sort(newestFirst)
    .slice(0, search.limit)
    .filter(({ id }) => copy.rules.tasks.table.get(id))
    .map((row) => viewOf(copy, row))
}

/** It stops early once it has read `searchBytes` of text and input. */
async function matchingRows(
  copy: Copy,
  ids: Iterable<string>,
  { terms, signal }: Search,
): Promise<TaskRow[]> {
  const rows: TaskRow[] = []
  let [count, bytes] = [0, 0]
  for (const id of ids) {
    const { table } = copy.rules.tasks
    const spec = table.specs.get(id)
    if (!spec) continue
    const { title, description = '', key = '', queue, input = '' } = spec
    const row = holdsTerms([title, description, key, id, queue], terms) && table.get(id)
    if (row) rows.push(row)
    bytes += description.length + input.length + (row ? (row.result?.length ?? 0) : 0)
    if (++count === LIMITS.listResults || bytes > LIMITS.searchBytes) break
    if (count % STEP === 0) await nextTurn()
    signal.throwIfAborted()
  }
  return rows
}

/** The channel's word index proposes entries. It looks at the newest `listResults` of those, for the ones that create a task. */
async function searchChannel(log: ChannelLog, ledger: LedgerTasks, search: Search): Promise<Task[]> {
  const { terms, limit, signal } = search
  const found: Task[] = []
  if (!(await hasTasks(log))) return found
  let count = 0
  for await (const { envelope } of log.words.matches(terms, LIMITS.searchBytes)) {
    signal.throwIfAborted()
    if (found.length === limit || ++count > LIMITS.listResults) break
    const entry = ledgerEntryOf(envelope)
    if (entry?.kind !== 'task' || entry.role !== 'opening') continue
    const task = await ledger.show(entry.id, { until: undefined, signal }).catch((error) => {
      // Anyone can post an entry that only looks as if it creates a task.
      if (codeOf(error) !== 'not_found' && codeOf(error) !== 'ambiguous_id') throw error
    })
    if (task && holdsTerms([task.title, task.description, task.id, task.channel], terms)) found.push(task)
  }
  return found
}

async function hasTasks(log: ChannelLog): Promise<boolean> {
  for await (const rows of log.tagged(kindTag('task'))) return rows.length > 0
  return false
}
