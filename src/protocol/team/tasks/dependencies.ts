// How a task's status follows from its dependencies and its delay, and how its end reaches the tasks that wait for it.
import { isEnded, type TaskRow } from './rows.js'
import type { TaskTable } from './task-table.js'

/** The status of a task that nobody holds. */
export function readiness(
  { blockers, notBefore }: Pick<TaskRow, 'blockers' | 'notBefore'>,
  time: number,
): 'waiting' | 'open' {
  return blockers > 0 || notBefore > time ? 'waiting' : 'open'
}

/** What a task's dependencies make of it now. One that has been dropped counts as failed. */
export function standingOf(
  table: TaskTable,
  row: TaskRow,
  time: number,
): Pick<TaskRow, 'status' | 'blockers' | 'failedBy'> {
  let blockers = 0
  for (const id of table.specOf(row).after ?? []) {
    const status = table.get(id)?.status ?? 'failed'
    if (status === 'failed' || status === 'cancelled') return { status: 'failed', blockers: 0, failedBy: id }
    if (status !== 'completed') blockers++
  }
  return { status: readiness({ ...row, blockers }, time), blockers, failedBy: null }
}

/** Call it when a task has been completed, has failed, has been cancelled, or is live again. */
export function tellDependents(table: TaskTable, changed: TaskRow, time: number): void {
  // It grows as it is walked, since a chain of dependencies can be longer than the stack is deep.
  const causes = [changed]
  for (const cause of causes) {
    for (const id of table.dependentsOf(cause)) {
      const row = table.get(id)
      if (!row) continue
      if (!isEnded(cause.status)) {
        const standing = row.failedBy === null ? undefined : standingOf(table, row, time)
        if (standing && standing.failedBy === null) causes.push(table.update(row, standing, time))
      } else if (row.status !== 'waiting') continue
      else if (cause.status === 'completed') {
        const blockers = row.blockers - 1
        table.update(row, { blockers, status: readiness({ ...row, blockers }, time) }, time)
      } else causes.push(table.update(row, { status: 'failed', failedBy: cause.id }, time))
    }
  }
}
