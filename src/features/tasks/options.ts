// What a caller says about a task. These types are public.
import type { Json } from '../../protocol/json.js'
import type { Task } from '../../protocol/tasks/reports.js'

export interface TaskOptions {
  title: string
  description?: string
  /** `next` and `work` give the task only to a worker that has them all. `claim` does not check them. */
  requiredCapabilities?: string[]
  /** How long a claim lasts, unless it is renewed: up to a day, and an hour by default. Outside a team, at least a minute. */
  timeoutMs?: number
  /** Only text. */
  reward?: string
  /** The work is safe to do twice, so an expired claim reopens it. Otherwise the creator must. */
  repeatable?: boolean

  /** This and the rest need a team. Any JSON value. */
  input?: unknown
  /** If the queue has a task with this key, that one is returned, and none is made. Another `input` is `key_conflict`. */
  key?: string
  /** The tasks that must be completed first. */
  after?: string[]
  /** A higher one is taken first. 0 by default. */
  priority?: number
  delayMs?: number
  /** How many attempts may fail or lose their lease. By default one, and three failures if it is `repeatable`. */
  maxAttempts?: number
  /** The pause after the first failure, which doubles after each further one. A second by default. */
  backoffMs?: number
}

export interface NextOptions {
  /** What this worker can do. By default, what its member says in the team. */
  capabilities?: string[]
  /** How long the claim lasts unless it is renewed. It needs a team. */
  leaseMs?: number
}

export interface WorkContext {
  /** Aborts when the task is cancelled or its lease is lost. Another worker may then have it, so stop. */
  signal: AbortSignal
  /** Reports any small JSON value, which `show` then gives. It never rejects, and need not be awaited. */
  progress(value: unknown): Promise<void>
  /** The result of each task in `after`, by its id. */
  results: Record<string, Json>
}

/**
 * What it returns is the task's result. What it throws fails the attempt, and for good if the error has `retry: false`.
 * Once `signal` has aborted, a handler that throws or returns nothing has only stopped.
 */
export type TaskHandler = (task: Task, context: WorkContext) => unknown

export interface WorkOptions extends NextOptions {
  /** How many tasks it has in hand at once. 1 by default. */
  concurrency?: number
  /** Stops it from taking more. The tasks in hand are finished. */
  signal?: AbortSignal
  /** Hears of each task when this worker is done with it, however that went. */
  onFinished?: (task: Task) => void
}
