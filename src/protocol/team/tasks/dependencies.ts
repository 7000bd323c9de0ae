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

/** Whether a dependency fails those that wait for it. One that has been dropped has no status. */
function isLost(status: TaskRow['status'] | undefined): boolean {
  return status === undefined || status === 'failed' || status === 'cancelled'
}

/** What a task's dependencies make of it now. */
export function standingOf(
  table: TaskTable,
  row: TaskRow,
  time: number,
): Pick<TaskRow, 'status' | 'blockers' | 'failedBy'> {
  let blockers = 0
  for (const id of table.specOf(row).after ?? []) {
    const status = table.get(id)?.status
    if (isLost(status)) return { status: 'failed', blockers: 0, failedBy: id }
    if (status !== 'completed') blockers++
  }
  return { status: readiness({ ...row, blockers }, time), blockers, failedBy: null }
}

/** Call it when a task has been completed, has failed, has been cancelled, or is live again. */
export function tellDependents(table: TaskTable, changed: TaskRow, time: number): void {
  // It grows as it is walked, since a chain of dependencies can be longer than the stack is deep.
  const causes = [changed]
  // For each failed task, the dependencies that are still lost. They are read once, and not again as each comes back.
  const lostBy = new Map<string, Set<string>>()
  for (const cause of causes) {
    for (const id of table.dependentsOf(cause)) {
      const row = table.get(id)
      if (!row) continue
      if (!isEnded(cause.status)) {
        if (row.failedBy === null) continue
        const lost =
          lostBy.get(id) ??
          new Set(table.specOf(row).after?.filter((each) => isLost(table.get(each)?.status)))
        lostBy.set(id, lost)
        lost.delete(cause.id)
        if (lost.size === 0 && !table.refusalToRevive(row))
          causes.push(table.update(row, standingOf(table, row, time), time))
      } else if (row.status !== 'waiting') continue
      else if (cause.status === 'completed') {
        const blockers = row.blockers - 1
        table.update(row, { blockers, status: readiness({ ...row, blockers }, time) }, time)
      } else causes.push(table.update(row, { status: 'failed', failedBy: cause.id }, time))
    }
  }
}
