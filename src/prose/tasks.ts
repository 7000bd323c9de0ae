import type { Task } from '../protocol/tasks/reports.js'
import type { MemberNames } from './names.js'
import { timeView } from './text.js'

export function taskStatusInWords(
  { status, claimedBy, leaseEndsAt = 0, generation }: Task,
  names: MemberNames,
): string {
  const holder = names.show(claimedBy ?? '')
  if (status === 'claimed')
    return `claimed by ${holder} until ${timeView(leaseEndsAt)} (generation ${generation})`
  if (status === 'expired') return `expired in the hands of ${holder}; its creator can reopen it`
  return status === 'completed' ? `completed by ${holder}` : status
}
