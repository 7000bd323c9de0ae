// The library's tasks. A task is named by its id, or a unique prefix of it.
import { withOptions } from '../../core/library/client.js'
import type { QueueStats, Task, TaskStatus } from '../../protocol/tasks/reports.js'
import { plainValue } from '../../protocol/team/json-text.js'
import type { ListOptions, WaitOptions } from '../ledger/library.js'
import { newOwner } from '../team/holding.js'
import type { NextOptions, TaskHandler, TaskOptions, WorkOptions } from './options.js'
import { type WorkClient, Worker } from './worker.js'

export interface OwnerOptions {
  /** In a team, a claim has an owner, by default this client. An owner that is named acts only on its own claims. */
  owner?: string
}

export interface ClaimantOptions extends WaitOptions, OwnerOptions {
  /** The claim that this speaks of. By default this agent's newest: name it if several workers share the node. */
  generation?: number
}

/**
 * In a team, a channel is the name of a queue in its record, and a call that writes waits for the certificate. Outside one,
 * refusals and `waitMs` are as for polls, and `renew`, `fail`, `cancel` and `retry` reject with `needs_team`. Each call gives
 * the task as this node then knows it.
 */
export interface Tasks {
  /** Outside a team, this node is the task's ledger: it has to run for a claim to be granted or to expire. */
  create(channel: string, task: TaskOptions): Promise<Task>
  /** Outside a team, pass `waitMs`, and start work only once that resolves: of simultaneous claims, one is granted. */
  claim(task: string, options?: WaitOptions & OwnerOptions & { leaseMs?: number }): Promise<Task>
  /** `result` is any JSON value. */
  submit(task: string, result: unknown, options?: ClaimantOptions): Promise<Task>
  /** Gives a claim back, which opens the task to anyone. It costs no attempt. */
  release(task: string, options?: ClaimantOptions): Promise<Task>
  /** Opens an expired task again. Only for its creator. */
  reopen(task: string, options?: WaitOptions): Promise<Task>
  /** With `waitMs`, waits for it to be completed. In a team, the wait also ends if it fails, expires or is cancelled. */
  show(task: string, options?: WaitOptions): Promise<Task>
  /** Newest first. */
  list(options?: ListOptions<TaskStatus> & { capability?: string }): Promise<Task[]>
  /** As for polls. */
  resume(task: string): Promise<Task>
  /**
   * Takes tasks from a queue, runs `handler` on each, renews their leases, and hands in what it returns or throws.
   * Resolves when `signal` has aborted and the tasks in hand are done, or when the node is told to stop.
   */
  work(channel: string, handler: TaskHandler, options?: WorkOptions): Promise<void>
  /** Claims the open task with the highest priority, and of those the oldest. Null if there is none within `waitMs`. */
  next(channel: string, options?: NextOptions & WaitOptions & OwnerOptions): Promise<Task | null>
  /** Starts the lease of a claim again. */
  renew(
    task: string,
    options?: OwnerOptions & { generation?: number; leaseMs?: number; progress?: unknown },
  ): Promise<Task>
  /** Ends an attempt. The task is tried again after a pause if it has attempts left, unless `retry` is false. */
  fail(
    task: string,
    options: OwnerOptions & { error: string; retry?: boolean; generation?: number },
  ): Promise<Task>
  /** For its creator or an admin, as `retry` is. Its worker is aborted, and the tasks that wait for it fail. */
  cancel(task: string): Promise<Task>
  /** Gives a failed, cancelled or expired task all its attempts again, and revives those that failed because of it. */
  retry(task: string): Promise<Task>
  stats(options?: { channel?: string }): Promise<QueueStats[]>
}

/** @internal */
export function tasksLibrary(client: WorkClient): Tasks {
  const { method } = client
  const self = newOwner()
  const owned = ({ owner = self }: { owner?: string }): { owner: string } => ({ owner })
  const checked = (value: unknown, what: string): ReturnType<typeof plainValue> | undefined =>
    value === undefined ? undefined : plainValue(value, what)
  return {
    create: method('tasks.create', ['channel'], ({ input }) => ({ input: checked(input, 'input') })),
    claim: method('tasks.claim', ['task'], owned),
    release: method('tasks.release', ['task'], owned),
    reopen: method('tasks.reopen', ['task']),
    show: method('tasks.show', ['task']),
    list: method('tasks.list'),
    resume: method('tasks.resume', ['task']),
    submit: method('tasks.submit', ['task', 'result'], (input) => ({
      ...owned(input),
      result: plainValue(input.result, 'Cannot submit this'),
    })),
    next: method('tasks.next', ['channel'], owned),
    renew: method('tasks.renew', ['task'], (input) => ({
      ...owned(input),
      progress: checked(input.progress, 'progress'),
    })),
    fail: method('tasks.fail', ['task'], owned) as Tasks['fail'],
    cancel: method('tasks.cancel', ['task']),
    retry: method('tasks.retry', ['task']),
    stats: method('tasks.stats'),
    work: withOptions(
      { 2: { concurrency: true, capabilities: true, leaseMs: true, signal: true, onFinished: true } },
      (channel, handler, options = {}) => new Worker(client, channel, self, handler, options).run(),
    ),
  }
}
