// A team's task in the state. What its creator said never changes and stays on disk, so the row that does change is small.
import { z } from 'zod'
import { LIMITS } from '../../limits.js'
import { leaseMsSchema } from '../leases.js'
import { jsonTextSchema } from '../rule.js'

const HOUR_MS = 3_600_000

export const LIVE_STATUSES = ['waiting', 'open', 'claimed'] as const
/** An expired, failed or cancelled task can be retried, and is then live again. */
export const ENDED_STATUSES = ['expired', 'completed', 'failed', 'cancelled'] as const

export type EndedStatus = (typeof ENDED_STATUSES)[number]
export type TeamTaskStatus = (typeof LIVE_STATUSES)[number] | EndedStatus

/** It is part of a row's key. */
const name = (most: number): z.ZodString =>
  z
    .string()
    .min(1)
    .max(most)
    .refine((text) => text.isWellFormed(), 'expected whole characters')

export const taskIdSchema = z.string().regex(/^task_[0-9a-f]{16}$/)
export const queueSchema = name(LIMITS.channelLength)
export const capabilitySchema = z
  .string()
  .regex(/^[a-zA-Z0-9][\w.:+-]{0,63}$/, 'expected up to 64 letters, digits and _.:+-')

export const draftSchema = z.object({
  queue: queueSchema,
  title: z.string().min(1).max(LIMITS.taskTitleLength),
  description: z.string().max(LIMITS.taskDescriptionLength).optional(),
  input: jsonTextSchema.optional(),
  key: name(LIMITS.idLength).optional(),
  after: z.array(taskIdSchema).max(LIMITS.taskDependencies).optional(),
  requiredCapabilities: z.array(capabilitySchema).max(LIMITS.taskCapabilities).optional(),
  priority: z.int().optional(),
  delayMs: z.int().min(0).max(LIMITS.taskDelayMs).optional(),
  timeoutMs: leaseMsSchema.optional(),
  reward: z.string().min(1).max(LIMITS.taskRewardLength).optional(),
  repeatable: z.boolean().optional(),
  maxAttempts: z.int().min(1).max(LIMITS.taskAttempts).optional(),
  backoffMs: z.int().min(0).max(LIMITS.taskBackoffMs).optional(),
})

export type Draft = z.output<typeof draftSchema>

/** It has only the members that the creator gave, in the schema's order. */
export interface Spec extends Draft {
  creator: string
  createdAt: number
}

export interface Attempt {
  generation: number
  member: string
  owner: string
  startedAt: number
  endedAt: number | null
  outcome: 'running' | 'completed' | 'failed' | 'expired' | 'released' | 'cancelled'
  error: string | null
}

export interface TaskRow {
  id: string
  /** Counts the team's tasks, and so gives their age. */
  serial: number
  queue: string
  creator: string
  status: TeamTaskStatus
  priority: number
  /** The capabilities that it requires, in lower case and in order. */
  needs: string[]
  /** How many of its dependencies are not completed, and how many tasks have it as one. */
  blockers: number
  dependents: number
  /** The dependency whose failure has failed it. */
  failedBy: string | null
  notBefore: number
  generation: number
  /** The newest ones. */
  attempts: Attempt[]
  /** Since it was created or retried: how many attempts have failed, and how many have lost their lease. */
  failures: number
  lapses: number
  /** As JSON. While it is claimed, its progress is in the lease. */
  progress: string | null
  result: string | null
  /** The size of its spec. */
  specBytes: number
  /** While it is ended, its number in the list of its queue and status. */
  place: number
}

export function isEnded(status: string): status is EndedStatus {
  return (ENDED_STATUSES as readonly string[]).includes(status)
}

export function leaseMsOf({ timeoutMs = HOUR_MS }: Spec): number {
  return timeoutMs
}

/** How many attempts may fail. */
export function maxAttemptsOf({ maxAttempts, repeatable }: Spec): number {
  return maxAttempts ?? (repeatable ? 3 : 1)
}

/** The pause after this many failures. */
export function backoffOf({ backoffMs = 1000 }: Spec, failures: number): number {
  return Math.min(backoffMs * 2 ** (failures - 1), LIMITS.taskBackoffMs)
}

/** About what the task adds to the state. */
export function bytesOf({ specBytes, attempts, progress, result }: TaskRow): number {
  const texts = [progress, result, ...attempts.map(({ error }) => error)]
  return texts.reduce(
    (sum, text) => sum + Buffer.byteLength(text ?? ''),
    specBytes + 256 * (2 + Math.max(0, attempts.length - 1)),
  )
}
