// The library's polls and tasks. A poll or task is named by its id, or a unique prefix of it.
import type { CastBallot, PollOptions } from '../features/polls/options.js'
import type { TaskOptions } from '../features/tasks/options.js'
import type { BallotProof, PollBundle, PollSummary, Tally } from '../protocol/polls/reports.js'
import type { Task, TaskStatus } from '../protocol/tasks/reports.js'

export interface WaitOptions {
  /** How long to wait for the answer. Past it the call rejects with `timeout`, and what was sent stands. */
  waitMs?: number
  /** Ends the wait early, with `cancelled`. */
  signal?: AbortSignal
}

export interface ListOptions<Status> {
  /** By default, every stored channel. */
  channel?: string
  status?: Status
  /** 1,000 by default. */
  limit?: number
}

export interface TallyOptions extends WaitOptions {
  /** Counts the record only up to this position. */
  atSeq?: number
}

export interface ClaimantOptions extends WaitOptions {
  /** The claim that this speaks of. By default this agent's newest: name it if several workers share the node. */
  generation?: number
}

/** A refusal rejects, with its reason as the `code`. Without `waitMs`, only one that is known at once does. */
export interface Polls {
  open(channel: string, poll: PollOptions): Promise<PollSummary>
  /** `option` is the option's text. */
  vote(poll: string, option: string, options?: WaitOptions): Promise<CastBallot>
  /** Only for the creator of a poll with `creatorClose`. */
  close(poll: string, options?: WaitOptions): Promise<PollSummary>
  /** With `waitMs`, waits until there is nothing more to wait for: then read `final`. */
  tally(poll: string, options?: TallyOptions): Promise<Tally>
  /** `ballot` is a ballot's id, or its voter's agent id. `verifyProof` checks the result. */
  prove(poll: string, ballot: string, options?: TallyOptions): Promise<BallotProof>
  /** `verifyBundle` checks the result, with nothing else. */
  export(poll: string): Promise<PollBundle>
  /** Newest first. */
  list(options?: ListOptions<Tally['status']>): Promise<PollSummary[]>
  /** Has a home that was rebuilt from a key or a backup issue receipts for an older poll again. */
  resume(poll: string): Promise<PollSummary>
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
