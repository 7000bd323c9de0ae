// What a poll comes to. These types are public.
import type { RefusalReason } from '../errors.js'
import type { LedgerReport } from '../ledger/reports.js'
import type { InclusionProof } from '../merkle.js'
import type { SignedEntry } from '../swarmrelay/envelope.js'

export interface Outcome {
  /** There is a winner, and the quorum is met. That can hold while the poll is still open. */
  valid: boolean
  /** An index into `options`. */
  winner: number | null
  reason: string
}

export interface TalliedBallot {
  id: string
  sender: string
  /** Its place in the record, which is the same on every node. */
  storedSeq: number
  state: 'counted' | 'superseded' | 'rejected'
  reason: string | null
  choice?: number
}

/** SwarmRelay's tally. */
export interface Count {
  pollId: string
  pollHash: string
  channel: string
  creator: string
  title: string
  options: string[]
  ledger: { hub: string }
  computedFrom: { channel: string; maxStoredSeq: number }
  /** `conflict` arises only with no ledger, when too many voters signed for two options. */
  status: 'open' | 'closed' | 'conflict'
  closedBy: 'creator' | 'allVoted' | 'deadline' | 'threshold' | null
  closedAtSeq: number | null
  deadline: 'ingest-enforced'
  deadlineAt: number | null
  /** `any-key` is an open electorate with no registry behind it. */
  electorateBasis: 'list' | 'registry-trusted' | 'any-key'
  counts: number[]
  validBallots: number
  countedBallots: number
  distinctVoters: number
  quorumMet: boolean
  outcome: Outcome
  ballots: TalliedBallot[]
  rejectedCloses: { id: string; sender: string; reason: string }[]
  root: string
  leafCount: number
  /** Null while a poll with no ledger is undecided, and for a hub's poll without the hub's record. */
  tallyId: string | null
}

export interface Tally extends Count, LedgerReport {
  /** The outcome and `tallyId` can no longer change, unless someone is caught lying. */
  final: boolean
  /** Where the ballots' order comes from. `unordered` is a hub's poll, seen without the hub's record. */
  order: 'receipts' | 'hub' | 'none' | 'unordered' | 'team'
  /** Anyone could have voted, with as many keys as they liked. */
  advisory: boolean
  /** With no ledger: the voters who signed for more than one option. */
  equivocations: { voter: string; ballots: SignedEntry[] }[]
}

/** A tally without its lists. */
export type PollSummary = Omit<Tally, 'ballots' | 'rejectedCloses' | 'equivocations' | keyof LedgerReport>

export interface BallotProof
  extends Pick<
    Tally,
    'pollId' | 'pollHash' | 'ledger' | 'tallyId' | 'root' | 'leafCount' | 'computedFrom' | 'final'
  > {
  ballotId: string
  /** Check it: anyone can give a ballot the id of another's. */
  voter: string | null
  state: TalliedBallot['state'] | 'pending' | 'unknown'
  /** These two are there if the ballot is counted. */
  proof?: InclusionProof
  leafBytes?: string
}

/** All that a stranger needs to work a poll out again. */
export interface PollBundle {
  bundle: 'rookery-poll-v1'
  poll: SignedEntry
  /** Closes too. Those in the record come first, in its order. */
  ballots: SignedEntry[]
  receipts: SignedEntry[]
  /** A team's poll has this in place of receipts: the proof of the block that seals it, and those of the committees. */
  seal?: { committees: object[]; proof: object }
  tally: Tally
}

export type BundleVerdict =
  | ({ valid: true } & PollSummary)
  | {
      valid: false
      reason:
        | RefusalReason
        | 'incomplete_record'
        | 'tally_mismatch'
        | 'ledger_fault'
        | 'conflict'
        | 'invalid_record'
      message: string
    }
