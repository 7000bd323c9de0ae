import type { LedgerRefusal } from '../ledger/reports.js'
import type { Envelope } from '../swarmrelay/envelope.js'
import type { Ballot, Opening } from './payloads.js'

/** An opening that is known to be valid. */
export interface Poll {
  envelope: Envelope
  opening: Opening
  /** An open electorate admits only agents that a hub's registry knew before the poll. */
  hasRegistry: boolean
}

export interface Vote {
  envelope: Envelope
  ballot: Ballot
  storedSeq: number
  registeredAt?: number | null
}

/** Who has voted in a poll, and whether its record has closed it. The tally and the gate both ask it. */
export class BallotBox {
  readonly poll: Poll
  /** Each voter's ballot that counts. */
  readonly counted = new Map<string, Vote>()
  closure: { by: 'creator' | 'allVoted'; atSeq: number } | undefined
  readonly #listed: Set<string> | undefined

  constructor(poll: Poll) {
    const { electorate } = poll.opening
    this.poll = poll
    this.#listed = electorate.type === 'list' ? new Set(electorate.agentIds) : undefined
  }

  /** Every reason that applies, the one to give first. */
  refusalsOf(vote: Vote, isLate = false): LedgerRefusal[] {
    const { envelope, opening } = this.poll
    const reasons: LedgerRefusal[] = []
    if (vote.ballot.pollHash !== envelope.checksum) reasons.push('poll_hash_mismatch')
    if (isLate || vote.storedSeq > (this.closure?.atSeq ?? Infinity)) reasons.push('poll_closed')
    if (!this.#admits(vote)) reasons.push('not_in_electorate')
    if (vote.ballot.choice >= opening.options.length) reasons.push('invalid_choice')
    if (opening.revote !== 'latest' && this.counted.has(vote.envelope.sender)) reasons.push('already_voted')
    return reasons
  }

  cast(vote: Vote): void {
    this.counted.set(vote.envelope.sender, vote)
    if (this.poll.opening.closes.allVoted && this.counted.size === this.#listed?.size) {
      this.closure ??= { by: 'allVoted', atSeq: vote.storedSeq }
    }
  }

  #admits({ envelope, registeredAt }: Vote): boolean {
    if (this.#listed) return this.#listed.has(envelope.sender)
    return !this.poll.hasRegistry || (registeredAt ?? Infinity) <= this.poll.envelope.timestamp
  }
}
