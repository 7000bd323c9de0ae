// The rules of a team's polls. The operations carry the signed entries, so a member needs nothing but the record.
//
// A closed poll is sealed in two steps. A block of its own states the result, and then a seat puts that block's proof into
// the state, where every member finds it. One poll goes through them at a time, so other requests get a turn in between.
import { z } from 'zod'
import { isRefusal } from '../../errors.js'
import { agentIdOf } from '../../identity.js'
import type { Json } from '../../json.js'
import { type BareEntry, bareEntry } from '../../ledger/bare-entry.js'
import { LIMITS } from '../../limits.js'
import { teamHub } from '../../polls/payloads.js'
import { type Closure, openTeamPoll } from '../../polls/team-poll.js'
import { type Header, hashOf, keyOfSeat, teamOf } from '../../record/block.js'
import { proofSchema } from '../../record/certificate.js'
import type { State } from '../../record/state.js'
import { proveRecordedEntry } from '../../swarmrelay/entry.js'
import type { Members } from '../members.js'
import { isPollRefusal, refuse, type TeamRefusal } from '../refusals.js'
import { type Context, rule } from '../rule.js'
import type { Statement } from '../statements.js'
import type { Usage } from '../usage.js'
import { CommitteeProofs } from './committee-proofs.js'
import { type PollRow, PollTable } from './poll-table.js'

export class TeamPolls {
  readonly table: PollTable
  readonly committees: CommitteeProofs
  readonly #members: Members

  constructor(state: State, usage: Usage, members: Members) {
    this.table = new PollTable(state, usage)
    this.committees = new CommitteeProofs(state)
    this.#members = members
    members.onGone.push((_, header) => {
      const agentIds = this.#agentIds()
      for (const row of this.table.live()) if (!row.closure) this.#closeIfOver(row, header, agentIds)
    })
  }

  readonly rules = {
    openPoll: rule(z.object({ entry: z.unknown() }), ({ entry }, context) => this.#open(entry, context)),
    /** A ballot, or the creator's close. */
    addToPoll: rule(z.object({ id: z.string().max(LIMITS.idLength), entry: z.unknown() }), (input, context) =>
      this.#add(input.id, input.entry, context),
    ),
    keepCommittees: rule(z.object({ proofs: z.array(proofSchema) }), ({ proofs }, context) =>
      isSeated(context) && this.committees.keep(proofs, context.header) ? null : refuse('invalid_input'),
    ),
    sealPoll: rule(z.object({ proof: proofSchema }), ({ proof }, context) => {
      const row = this.#statedIn(hashOf(proof.headers[0]), context)
      if (!row || !this.committees.certifies(proof)) return refuse('invalid_input')
      this.table.seal(row, proof, context.header)
      return null
    }),
    /** For a leader that lacks the block with this hash, as after a snapshot or a recovery. The seal is then stated again. */
    restateSeal: rule(z.object({ hash: z.string() }), ({ hash }, context) => {
      const row = this.#statedIn(hash, context)
      if (!row) return refuse('invalid_input')
      this.table.update(row, { statedIn: null })
      return null
    }),
  }

  /** A ballot at the deadline itself is in time. */
  get dueAt(): number {
    return Math.min((this.table.byDeadline.first?.deadline ?? Infinity) + 1, this.table.dropAt)
  }

  get dueStatement(): Statement | undefined {
    const row = this.table.unsealed.first
    if (!row?.closure || row.statedIn) return undefined
    return {
      text: row.closure.statement,
      onStated: (header): void => {
        this.table.update(row, { statedIn: { position: header.position, hash: hashOf(header) } })
      },
    }
  }

  /** Before a block's requests: closes the polls whose deadline has passed, and drops old ones. */
  advance(header: Header, operations: number): void {
    const { byDeadline } = this.table
    while ((byDeadline.first?.deadline ?? Infinity) < header.time)
      this.#close(byDeadline.first as PollRow, 'deadline', header)
    this.table.dropOld(header.time, LIMITS.requestOperations + operations)
  }

  /** Why the poll, as it is now, would not take this ballot or close. */
  refusalOf(row: PollRow, entry: BareEntry): TeamRefusal | undefined {
    const { type, sender } = entry.envelope
    const noun = type === 'vote' ? 'ballot' : 'close'
    if (row.closure) return refuse('poll_closed', { noun })
    const poll = this.table.pollOf(row)
    const reason = poll.refusalOf(entry)
    if (reason) return refuse(isPollRefusal(reason) ? reason : 'invalid_payload', { noun })
    const isFull = poll.ballotsOf(sender) >= LIMITS.ballotsPerVoter || row.length >= LIMITS.recordLength
    return type === 'vote' && isFull ? refuse('record_full') : undefined
  }

  #open(value: unknown, context: Context): Json {
    const { header } = context
    const entry = entryOf(value, context, LIMITS.envelopeBytes)
    if ('refused' in entry) return entry
    const poll = openTeamPoll(entry)
    if (typeof poll === 'string' || poll.terms.ledger.hub !== teamHub(teamOf(header)))
      return refuse('invalid_payload', { noun: 'poll' })
    // Otherwise a poll could be opened again once it has been dropped, and be sealed with another result.
    const { openedAfter = -1 } = poll.terms
    const isFresh =
      Number.isInteger(openedAfter) &&
      openedAfter >= this.table.counters.droppedUpTo &&
      openedAfter < header.position
    if (!isFresh || this.table.get(poll.id)) return refuse('invalid_payload', { noun: 'poll' })
    return this.#settle(this.table.add(poll, header), header)
  }

  #add(id: string, value: unknown, context: Context): Json {
    const row = this.table.get(id)
    if (!row) return refuse('not_found', { what: 'poll', name: id })
    const entry = entryOf(value, context, LIMITS.teamBallotBytes)
    if ('refused' in entry) return entry
    return this.refusalOf(row, entry) ?? this.#settle(this.table.append(row, entry), context.header)
  }

  #settle(row: PollRow | TeamRefusal, header: Header): Json {
    if ('refused' in row) return row
    this.#closeIfOver(row, header, this.#agentIds())
    return null
  }

  /** A poll waits only for those of its voters that are members, since nobody else can write to the record. */
  #closeIfOver(row: PollRow, header: Header, members: string[]): void {
    const poll = this.table.pollOf(row)
    if (poll.requests.at(-1)?.envelope.type === 'poll') this.#close(row, 'creator', header)
    else if ((row.deadline ?? Infinity) < header.time) this.#close(row, 'deadline', header)
    else if (poll.terms.closes.allVoted && !members.some((agentId) => poll.awaits(agentId)))
      this.#close(row, 'allVoted', header)
  }

  #close(row: PollRow, by: Closure, { position }: Header): void {
    this.table.update(row, { closure: { by, position, statement: this.table.pollOf(row).statement(by) } })
  }

  #agentIds(): string[] {
    return this.#members.all().map(({ key }) => agentIdOf(key))
  }

  /** The poll whose statement is in the block with this hash. Only a seat may act on it. */
  #statedIn(hash: string, context: Context): PollRow | undefined {
    const row = this.table.unsealed.first
    return row?.statedIn?.hash === hash && isSeated(context) ? row : undefined
  }
}

function isSeated({ member, header }: Context): boolean {
  return header.seats.map(keyOfSeat).includes(member.key)
}

/** A member can put only its own entries into the record. */
function entryOf(value: unknown, { member }: Context, mostBytes: number): BareEntry | TeamRefusal {
  const entry = proveRecordedEntry(value)
  if (isRefusal(entry) || entry.senderPublicKey !== member.key || Buffer.byteLength(entry.wire) > mostBytes)
    return refuse('invalid_payload', { noun: 'entry' })
  // It is parsed again, so that it is the same here as on a member that reads it from its disk.
  return bareEntry(JSON.parse(entry.wire))
}
