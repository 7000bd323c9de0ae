// The library's tasks. A task is named by its id, or a unique prefix of it.
import type { Client } from '../../core/library/client.js'
import { asPayload } from '../../core/library/plain-json.js'
import type { Task, TaskStatus } from '../../protocol/tasks/reports.js'
import type { ListOptions, WaitOptions } from '../ledger/library.js'
import type { tasksOperations } from './operations.js'
import type { TaskOptions } from './options.js'

export interface ClaimantOptions extends WaitOptions {
  /** The claim that this speaks of. By default this agent's newest: name it if several workers share the node. */
  generation?: number
}

/** Refusals and `waitMs` are as for polls. Each call gives the task as this node then knows it. */
export interface Tasks {
  /** This node is the task's ledger: it has to run for a claim to be granted or to expire. */
  create(channel: string, task: TaskOptions): Promise<Task>
  /** Pass `waitMs`, and start work only once that resolves: of simultaneous claims, one is granted. */
  claim(task: string, options?: WaitOptions): Promise<Task>
  /** `result` is any JSON value. */
  submit(task: string, result: unknown, options?: ClaimantOptions): Promise<Task>
  /** Gives a claim back, which opens the task to anyone. */
  release(task: string, options?: ClaimantOptions): Promise<Task>
  /** Opens an expired task again. Only for its creator. */
  reopen(task: string, options?: WaitOptions): Promise<Task>
  /** With `waitMs`, waits for it to be completed. */
  show(task: string, options?: WaitOptions): Promise<Task>
  /** Newest first. */
  list(options?: ListOptions<TaskStatus> & { capability?: string }): Promise<Task[]>
  /** As for polls. */
  resume(task: string): Promise<Task>
}

/** @internal */
export function tasksLibrary({ method }: Client<typeof tasksOperations>): Tasks {
  return {
    create: method('tasks.create', ['channel']),
    claim: method('tasks.claim', ['task']),
    release: method('tasks.release', ['task']),
    reopen: method('tasks.reopen', ['task']),
    show: method('tasks.show', ['task']),
    list: method('tasks.list'),
    resume: method('tasks.resume', ['task']),
    submit: method('tasks.submit', ['task', 'result'], ({ result }) => ({
      result: asPayload(result, 'submit'),
    })),
  }
}
