// What a task has come to. These types are public.
import type { Json } from '../json.js'
import type { LedgerReport } from '../ledger/reports.js'

/**
 * `expired` waits for the creator to reopen it. `conflict` means that the ledger lied. The last three arise only in a
 * team, where a task is `waiting` for other tasks or for a delay.
 */
export const TASK_STATUSES = [
  'open',
  'claimed',
  'expired',
  'completed',
  'conflict',
  'waiting',
  'failed',
  'cancelled',
] as const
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

  /** From here on, only a team's task has them. `input` is null if none was given. */
  input?: Json
  key?: string
  after?: string[]
  priority?: number
  maxAttempts?: number
  /** Oldest first. */
  attempts?: TaskAttempt[]
  /** While it waits for a delay, when that ends. */
  notBefore?: number
  /** What its last worker reported. */
  progress?: Json
  /** Why it has failed. */
  error?: string
}

export interface TaskAttempt {
  generation: number
  /** A member's name, or its DID if it has left. */
  worker: string
  startedAt: number
  endedAt?: number
  outcome: 'running' | 'completed' | 'failed' | 'expired' | 'released' | 'cancelled'
  error?: string
}

/** How many tasks a queue has with each status. Those that have ended count until they are dropped. */
export type QueueStats = { channel: string } & Record<Exclude<TaskStatus, 'conflict'>, number>
