import type { Task } from '../protocol/tasks/reports.js'
import { timeView } from './text.js'

export function taskStatusInWords({ status, claimedBy, leaseEndsAt = 0, generation }: Task): string {
  if (status === 'claimed')
    return `claimed by ${claimedBy} until ${timeView(leaseEndsAt)} (generation ${generation})`
  if (status === 'expired') return `expired in the hands of ${claimedBy}; its creator can reopen it`
  return status === 'completed' ? `completed by ${claimedBy}` : status
}
