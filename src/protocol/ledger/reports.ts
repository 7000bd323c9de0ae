// What polls and tasks tell of their ledger. These types are public.
import type { SignedEntry } from '../swarmrelay/envelope.js'

/** Why a ledger refuses a ballot, a close or a task action. */
export type LedgerRefusal = keyof typeof LEDGER_REFUSALS

export const LEDGER_REFUSALS = {
  invalid_payload: 'it is not well formed',
  encrypted_unsupported: 'it is encrypted',
  wrong_ledger: 'it is meant for another ledger',
  record_full: 'the record is full',

  poll_not_found: 'there is no such poll',
  poll_hash_mismatch: 'it was made for another poll with the same id',
  poll_closed: 'the poll is closed',
  not_in_electorate: 'this agent is not among the voters',
  invalid_choice: 'the poll has no such option',
  already_voted: 'this agent has voted, and the first ballot stands',
  stale_ballot: 'a newer ballot of this agent is counted',
  invalid_close: 'only the creator can close a poll, and only one that was opened to allow it',

  task_completed: 'the task is completed',
  already_claimed: 'the task is claimed',
  already_open: 'the task is open',
  awaiting_reopen: 'the last claim expired, and only the creator can reopen the task',
  stale_generation: 'the task has been claimed since this was signed',
  lease_expired: 'the claim has expired',
  not_claimant: 'this agent does not hold the claim',
  not_creator: 'only the creator can reopen a task',
} as const

/** A ballot, close or task action that is not in the ledger's record. */
export interface Unrecorded {
  /** Its envelope's id. */
  id: string
  sender: string
  /** `vote` or `close`, or the task action. */
  action: string
}

/** Proof that a ledger lied. */
export interface LedgerFault {
  kind:
    | 'opened_twice'
    | 'position_reused'
    | 'answered_twice'
    | 'sealed_twice'
    | 'receipt_after_seal'
    | 'false_seal'
    | 'wrongly_accepted'
    | 'wrongly_refused'
  message: string
  /** The entries, signed by the ledger, that prove it. */
  evidence: SignedEntry[]
}

export interface LedgerReport {
  /** What the ledger has not answered, as far as this node knows. */
  pending: Unrecorded[]
  refused: (Unrecorded & { reason: LedgerRefusal })[]
  faults: LedgerFault[]
}
