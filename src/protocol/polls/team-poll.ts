// A poll whose ledger is a team's record. The team's rules and a stranger's verifier both replay it here, so nothing
// in this file may depend on a clock, a locale or a version of Unicode.
import { sha256Hex } from '../hash.js'
import type { BareEntry } from '../ledger/bare-entry.js'
import { OPENING_POSITION } from '../ledger/receipt.js'
import type { LedgerRefusal } from '../ledger/reports.js'
import { ledgerEntryOf } from '../ledger/subject.js'
import { type Counted, countRecord } from './count.js'
import { type Opening, parseOpening } from './payloads.js'
import { asTally, faultOfOrigin } from './poll.js'
import type { Tally } from './reports.js'
import { PollRules } from './rules.js'

export const CLOSURES = ['creator', 'allVoted', 'deadline'] as const
export type Closure = (typeof CLOSURES)[number]

/** What the team says of a poll, beyond its entries. */
export interface Standing {
  closedBy: Closure | null
  final: boolean
}

/** The poll that a verified entry opens, or why it opens none. */
export function openTeamPoll(entry: BareEntry): TeamPoll | string {
  const { type, payload } = entry.envelope
  const opening = type === 'poll' ? parseOpening(payload, 'team') : 'the type must be "poll"'
  if (typeof opening === 'string') return opening
  return faultOfOrigin(entry, opening) ?? new TeamPoll(entry)
}

export class TeamPoll {
  readonly opening: BareEntry
  readonly terms: Opening
  /** The ballots and the close that the record has accepted, in its order. */
  readonly requests: BareEntry[] = []
  readonly rules: PollRules
  /** How many ballots each voter has in the record, by agent id. */
  readonly #ballots = new Map<string, number>()

  /** `opening` is known to be valid. */
  constructor(opening: BareEntry) {
    this.opening = opening
    this.terms = opening.envelope.payload as Opening
    this.rules = new PollRules({ envelope: opening.envelope, opening: this.terms, hasRegistry: false })
  }

  get id(): string {
    return this.opening.envelope.id
  }

  /** The position of the last entry. */
  get length(): number {
    return OPENING_POSITION + this.requests.length
  }

  ballotsOf(agentId: string): number {
    return this.#ballots.get(agentId) ?? 0
  }

  /** Whether this agent is a voter that has no ballot here. */
  awaits(agentId: string): boolean {
    return this.admits(agentId) && this.ballotsOf(agentId) === 0
  }

  admits(agentId: string): boolean {
    const { electorate } = this.terms
    return electorate.type === 'open' || electorate.agentIds.includes(agentId)
  }

  refusalOf(request: BareEntry): LedgerRefusal | undefined {
    const { kind, id, role } = ledgerEntryOf(request.envelope) ?? {}
    const isAboutPoll = kind === 'poll' && role === 'request' && id === this.id
    if (!isAboutPoll || request.envelope.channel !== this.opening.envelope.channel) return 'invalid_payload'
    return this.rules.refusalOf(request)
  }

  accept(request: BareEntry): void {
    const { type, sender } = request.envelope
    this.requests.push(request)
    this.rules.accept(request, { position: this.length })
    if (type === 'vote') this.#ballots.set(sender, this.ballotsOf(sender) + 1)
  }

  count({ closedBy, final }: Standing, atSeq = Infinity): Counted<Tally> {
    const isCut = atSeq < this.length
    const record = this.requests.map(({ envelope }, index) => ({
      envelope,
      storedSeq: OPENING_POSITION + index + 1,
    }))
    const now = closedBy === 'deadline' && !isCut ? Infinity : undefined
    const counted = countRecord(this.rules.poll, OPENING_POSITION, record, { atSeq, now })
    // Only members can write to the record, so not even an open electorate is advisory.
    const tally = { ...asTally(counted.tally, 'team'), advisory: false, final: final && !isCut }
    // The count cannot know that the voters who are still missing have left the team.
    const hasNobodyLeft = closedBy === 'allVoted' && this.terms.closes.allVoted && !tally.closedBy && !isCut
    return { ...counted, tally: hasNobodyLeft ? { ...tally, status: 'closed', closedBy } : tally }
  }

  /** The statement that seals it. `entries` also covers what the `tallyId` leaves out, such as a superseded ballot. */
  statement(closedBy: Closure): string {
    const { tallyId } = this.count({ closedBy, final: true }).tally
    const entries = sha256Hex([this.opening, ...this.requests].map(({ identity }) => identity).join())
    return JSON.stringify({ sealed: this.id, closedBy, entries, tallyId })
  }
}
