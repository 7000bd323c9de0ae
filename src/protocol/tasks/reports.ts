// What a task has come to. These types are public.
import type { Json } from '../json.js'
import type { LedgerReport } from '../ledger/reports.js'

/** `expired` waits for the creator to reopen it. `conflict` means that the ledger lied. */
export const TASK_STATUSES = ['open', 'claimed', 'expired', 'completed', 'conflict'] as const
export type TaskStatus = (typeof TASK_STATUSES)[number]

/** What the creator signs. */
export type TaskFields = {
  title: string
  description: string
  requiredCapabilities: string[]
  /** How long a claim lasts. */
  timeoutMs: number
  /** Only text. Nothing is paid. */
  reward: string | null
}

/** Times are on the ledger's clock, in epoch milliseconds, but for `createdAt`. */
export interface Task extends TaskFields, LedgerReport {
  id: string
  channel: string
  creatorId: string
  createdAt: number
  ledger: { hub: string }
  /** When a claim expires, anyone may claim it again. */
  repeatable: boolean
  status: TaskStatus
  /** How many claims have been granted. */
  generation: number
  /** These three are absent while the task is open. */
  claimedBy?: string
  claimedAt?: number
  leaseEndsAt?: number
  resultPayload?: Json
  completedAt?: number
  /** It is completed, and the ledger's seal is held. */
  final: boolean
}
