// The library's polls. A poll is named by its id, or a unique prefix of it.
import { type Client, withOptions } from '../../core/library/client.js'
import type { BallotProof, PollBundle, PollSummary, Tally } from '../../protocol/polls/reports.js'
import type { ListOptions, WaitOptions } from '../ledger/library.js'
import type { pollsOperations } from './operations.js'
import type { CastBallot, PollOptions } from './options.js'

export interface TallyOptions extends WaitOptions {
  /** Counts the record only up to this position. */
  atSeq?: number
}

/**
 * A refusal rejects, with its reason as the `code`. Without `waitMs`, only one that is known at once does. A write to
 * a team's poll always waits for the answer.
 */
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
  /** `verifyBundle` checks the result, with nothing else. A team's poll must be final first. */
  export(poll: string): Promise<PollBundle>
  /** Newest first. */
  list(options?: ListOptions<Tally['status']>): Promise<PollSummary[]>
  /** Has a home that was rebuilt from a key or a backup issue receipts for an older poll again. */
  resume(poll: string): Promise<PollSummary>
}

/** @internal */
export function pollsLibrary({ call, method }: Client<typeof pollsOperations>): Polls {
  const tallyOptions = { atSeq: true, waitMs: true, signal: true } as const
  return {
    open: method('polls.open', ['channel']),
    vote: method('polls.vote', ['poll', 'option']),
    close: method('polls.close', ['poll']),
    export: method('polls.export', ['poll']),
    list: method('polls.list'),
    resume: method('polls.resume', ['poll']),
    tally: withOptions(
      { 1: tallyOptions },
      async (poll, { signal, ...options } = {}) =>
        (await call('polls.tally', { ...options, poll }, signal)).tally,
    ),
    prove: withOptions(
      { 2: tallyOptions },
      async (poll, prove, { signal, ...options } = {}) =>
        (await call('polls.tally', { ...options, poll, prove }, signal)).proof as BallotProof,
    ),
  }
}
