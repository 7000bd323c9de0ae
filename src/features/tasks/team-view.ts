// A team's task as callers see it.
import { agentIdOf } from '../../protocol/identity.js'
import type { Task, TaskAttempt } from '../../protocol/tasks/reports.js'
import { standingOf } from '../../protocol/team/tasks/dependencies.js'
import { type Attempt, leaseMsOf, maxAttemptsOf, type TaskRow } from '../../protocol/team/tasks/rows.js'
import type { TaskTable } from '../../protocol/team/tasks/task-table.js'
import type { Copy } from '../team/record/copy.js'

export function viewOf(copy: Copy, row: TaskRow): Task {
  const { tasks, leases } = copy.rules
  const spec = tasks.table.specOf(row)
  const { id, status, generation, priority, notBefore } = row
  const last = row.attempts.at(-1)
  const task: Task = {
    id,
    channel: row.queue,
    creatorId: agentIdOf(row.creator),
    createdAt: spec.createdAt,
    title: spec.title,
    description: spec.description ?? '',
    requiredCapabilities: [...(spec.requiredCapabilities ?? [])],
    timeoutMs: leaseMsOf(spec),
    reward: spec.reward ?? null,
    ledger: { hub: `team:${copy.team}` },
    repeatable: spec.repeatable ?? false,
    status,
    generation,
    final: status === 'completed',
    pending: [],
    refused: [],
    faults: [],
    input: JSON.parse(spec.input ?? 'null'),
    after: [...(spec.after ?? [])],
    priority,
    maxAttempts: maxAttemptsOf(spec),
    attempts: row.attempts.map((attempt) => attemptOf(copy, attempt)),
  }
  const lease = status === 'claimed' ? leases.get('task', id) : undefined
  const progress = lease?.note ?? row.progress
  if (spec.key !== undefined) task.key = spec.key
  if (last && ['claimed', 'expired', 'completed'].includes(status)) {
    task.claimedBy = agentIdOf(last.member)
    task.claimedAt = last.startedAt
    task.leaseEndsAt = lease ? lease.renewedAt + lease.ms : (last.endedAt as number)
  }
  if (row.result !== null)
    Object.assign(task, { resultPayload: JSON.parse(row.result), completedAt: last?.endedAt })
  if (status === 'waiting' && row.blockers === 0) task.notBefore = notBefore
  if (progress !== null) task.progress = JSON.parse(progress)
  if (status === 'failed')
    task.error = row.failedBy
      ? `It depends on ${failedDependencyOf(tasks.table, row)}, which has failed or was cancelled.`
      : (last?.error ?? 'Its last lease expired.')
  return task
}

/** The one that failed it may have been retried since. */
function failedDependencyOf(table: TaskTable, row: TaskRow): string | null {
  const status = table.get(row.failedBy as string)?.status ?? 'failed'
  if (status === 'failed' || status === 'cancelled') return row.failedBy
  return standingOf(table, row, 0).failedBy ?? row.failedBy
}

function attemptOf(
  copy: Copy,
  { generation, member, startedAt, endedAt, outcome, error }: Attempt,
): TaskAttempt {
  const attempt: TaskAttempt = { generation, worker: copy.nameOf(member), startedAt, outcome }
  if (endedAt !== null) attempt.endedAt = endedAt
  if (error !== null) attempt.error = error
  return attempt
}
