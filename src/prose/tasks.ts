import { LEDGER_REFUSALS } from '../protocol/ledger/reports.js'
import type { Task, TaskAttempt } from '../protocol/tasks/reports.js'
import type { MemberNames } from './names.js'
import { timeView } from './text.js'

/** It also tells of the last result that was refused, since the status alone would hide that work was handed in. */
export function taskStatusInWords(task: Task, names: MemberNames): string {
  const [status, last] = [statusAlone(task, names), refusedResults(task).at(-1)]
  if (!last) return status
  return `${status}; a result of ${names.show(last.sender)} was refused, as ${LEDGER_REFUSALS[last.reason]}`
}

function statusAlone(
  { status, claimedBy, leaseEndsAt = 0, generation, notBefore }: Task,
  names: MemberNames,
): string {
  const holder = names.show(claimedBy ?? '')
  if (status === 'waiting')
    return notBefore === undefined ? 'waiting for other tasks' : `waiting until ${timeView(notBefore)}`
  if (status === 'claimed')
    return `claimed by ${holder} until ${timeView(leaseEndsAt)} (generation ${generation})`
  if (status === 'expired') return `expired in the hands of ${holder}; its creator can reopen it`
  return status === 'completed' ? `completed by ${holder}` : status
}

/** All but its error. */
export function attemptInWords({ worker, startedAt, endedAt, outcome }: TaskAttempt): string {
  const start = `${worker.startsWith('did:') ? worker : `@${worker}`} began at ${timeView(startedAt)}`
  if (endedAt === undefined) return `${start}; running`
  return `${start}; ${outcome} after ${((endedAt - startedAt) / 1000).toFixed(1)} s`
}

/** The results that workers handed in and the ledger refused, oldest first. In a team, only the worker hears of a refusal. */
export function refusedResults({ refused }: Task): Task['refused'] {
  return refused.filter(({ action }) => action === 'submit')
}
