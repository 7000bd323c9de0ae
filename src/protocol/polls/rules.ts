import type { BareEntry } from '../ledger/bare-entry.js'
import type { Acceptance } from '../ledger/receipt.js'
import type { LedgerRefusal } from '../ledger/reports.js'
import type { Rules } from '../ledger/state.js'
import { LIMITS } from '../limits.js'
import type { Envelope } from '../swarmrelay/envelope.js'
import { BallotBox, type Poll } from './ballot-box.js'
import { objectionTo } from './gate.js'
import { type Ballot, normalisedHub, parseBallot } from './payloads.js'

/** Refusals that follow from the ballot and the opening alone. */
const TIMELESS: LedgerRefusal[] = ['poll_hash_mismatch', 'not_in_electorate', 'invalid_choice']

/** A poll's state after its record is replayed. */
export class PollRules implements Rules {
  readonly poll: Poll
  isPastDeadline = false
  readonly #box: BallotBox
  readonly #hub: string
  #accepted = 0

  constructor(poll: Poll) {
    this.poll = poll
    this.#box = new BallotBox(poll)
    this.#hub = normalisedHub(poll.opening.ledger.hub)
  }

  get isOver(): boolean {
    return this.isPastDeadline || this.#box.closure !== undefined
  }

  /** A ballot at the deadline itself is in time. */
  get dueAt(): number | undefined {
    const { at } = this.poll.opening.closes
    return at === undefined || this.isOver ? undefined : at + 1
  }

  actionOf({ envelope }: BareEntry): string {
    return envelope.type === 'vote' ? 'vote' : 'close'
  }

  refusalOf({ envelope }: BareEntry): LedgerRefusal | undefined {
    // The tally ignores any entry that has the poll's own id.
    if (envelope.id === this.poll.envelope.id) return 'invalid_payload'
    const { isPastDeadline } = this
    const objection = objectionTo(envelope, { hub: this.#hub, box: this.#box, isPastDeadline })
    if (objection) return objection.reason
    if (isPastDeadline) return 'poll_closed'
    return envelope.type === 'vote' && this.#isStale(envelope) ? 'stale_ballot' : undefined
  }

  isEarly(): boolean {
    return false
  }

  /** A voter who has seen the other ballots could gain by dating its own back, so only the ledger's clock counts. */
  outlastsAbsence(): boolean {
    return false
  }

  disproves({ envelope }: BareEntry, reason: LedgerRefusal): boolean {
    const ballot = parseBallot(envelope.payload)
    if (envelope.type !== 'vote' || typeof ballot === 'string' || envelope.id === this.poll.envelope.id)
      return false
    // A ledger can always have held a ballot back until the poll closed.
    if (reason === 'poll_closed') return false
    if (reason === 'record_full') return this.isOver && this.#accepted < LIMITS.recordLength
    if (reason === (this.poll.opening.revote === 'latest' ? 'stale_ballot' : 'already_voted')) {
      return this.isOver && !this.#box.counted.has(envelope.sender)
    }
    return (
      !TIMELESS.includes(reason) || !this.#box.refusalsOf({ envelope, ballot, storedSeq: 0 }).includes(reason)
    )
  }

  accept({ envelope }: BareEntry, { position }: Pick<Acceptance, 'position'>): void {
    this.#accepted++
    if (envelope.type === 'poll') this.#box.closure = { by: 'creator', atSeq: position }
    else this.#box.cast({ envelope, ballot: envelope.payload as Ballot, storedSeq: position })
  }

  lapse(): void {
    this.isPastDeadline = true
  }

  /** Ballots can arrive out of order. Both sequence and time are compared, as a stock node's counter restarts. */
  #isStale({ sender, sequence, timestamp }: Envelope): boolean {
    const counted = this.#box.counted.get(sender)?.envelope
    return counted !== undefined && sequence < counted.sequence && timestamp <= counted.timestamp
  }
}
