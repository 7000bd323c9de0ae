// The options that the library's polls and tasks share.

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
