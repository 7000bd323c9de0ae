// The polls and tasks that name this agent as their ledger, and which of them this home answers for.
//
// Two homes that answered for one subject would give out a position twice. So a home answers only for what it
// opened, what its owner told it to resume, and other agents' new polls if no other home can have taken them.

import type { NodeParts } from '../../core/parts.js'
import type { LedgerState } from '../../protocol/ledger/state.js'
import type { Subject } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Records } from '../../store/records.js'

export interface ChannelSubject extends Subject {
  channel: string
}

export interface Assignment extends ChannelSubject {
  /** When the store that answers for it was created. In any other store, it is held until the owner resumes it. */
  storeBornAt: number | null
  dueAt?: number
  /** The agent that sent the opening. Format 1 did not record it. */
  author?: string
  /** It is sealed, or its entries have been deleted here. */
  isClosed?: boolean
}

export function subjectOf({ terms: { kind, id, opening } }: LedgerState): ChannelSubject {
  return { kind, id, channel: opening.envelope.channel }
}

export function nameOf({ channel, kind, id }: ChannelSubject): string {
  return `${channel}|${kind}|${id}`
}

type AssignmentParts = Pick<NodeParts, 'key' | 'store' | 'origin' | 'twin'>

export class Assignments {
  readonly #parts: AssignmentParts
  readonly #table: Records<Assignment>
  /** For each channel, the newest timestamp of an opening whose assignment was deleted by retention. */
  readonly #prunedUpTo: Records<number>
  /** The assignments that are not closed, including changes that are not yet on disk. */
  readonly #open = new Map<string, Assignment>()

  constructor(parts: AssignmentParts) {
    this.#parts = parts
    this.#table = parts.store.records('duties')
    this.#prunedUpTo = parts.store.records('facts')
  }

  async load(): Promise<void> {
    for (const assignment of await this.#table.all()) this.#index(assignment)
  }

  get(subject: ChannelSubject): Assignment | undefined {
    return this.#open.get(nameOf(subject)) ?? this.#table.get(nameOf(subject))
  }

  open(): Assignment[] {
    return [...this.#open.values()]
  }

  /** The unfinished subjects that wait for the owner. */
  held(): Assignment[] {
    return this.open().filter(({ storeBornAt }) => !this.#parts.origin.isOwnBirth(storeBornAt))
  }

  isActive(subject: ChannelSubject): boolean {
    return this.#parts.origin.isOwnBirth(this.get(subject)?.storeBornAt ?? null)
  }

  activate({ kind, id, channel }: ChannelSubject, author: string | undefined): Promise<void> {
    return this.#save({ kind, id, channel, author, storeBornAt: this.#parts.store.bornAt, dueAt: 0 })
  }

  /** Whether there is room for one more poll of another agent. */
  hasRoomFor(author: string): boolean {
    const { agentId: self } = this.#parts.key.identity
    if (author === self) return true
    const delegated = this.open().filter((each) => (each.author ?? self) !== self)
    const fromAuthor = delegated.filter((each) => each.author === author)
    return delegated.length < LIMITS.delegatedPolls && fromAuthor.length < LIMITS.delegatedPollsPerAuthor
  }

  /** Records a subject that was opened elsewhere. It becomes active only if no other home can have answered for it. */
  offer(state: LedgerState): Promise<void> {
    const { key, store, origin, twin } = this.#parts
    const subject = subjectOf(state)
    const { sender: author, timestamp } = state.terms.opening.envelope
    const mayBeAnsweredElsewhere =
      author === key.identity.agentId ||
      state.receipts.size > 0 ||
      origin.isUnconfirmedCopy ||
      origin.mayHaveRunElsewhere(timestamp) ||
      twin.seenAt !== undefined
    const mayHaveBeenDeleted =
      this.get(subject) !== undefined || timestamp <= (this.#prunedUpTo.get(prunedName(subject)) ?? -1)
    const storeBornAt = mayBeAnsweredElsewhere || mayHaveBeenDeleted ? null : store.bornAt
    return this.#save({ ...subject, author, storeBornAt, isClosed: state.isSealed })
  }

  /** Saves an open subject's next due time, and whether it is sealed. */
  async update(state: LedgerState): Promise<void> {
    const before = this.#open.get(nameOf(subjectOf(state)))
    if (!before) return
    const { dueAt } = state.rules
    const author = state.terms.opening.envelope.sender
    if (dueAt !== before.dueAt || author !== before.author || state.isSealed)
      await this.#save({ ...before, dueAt, author, isClosed: state.isSealed })
  }

  /** Makes sure that the sequencer serves the subject after the next start. */
  async markDue(subject: ChannelSubject): Promise<void> {
    const assignment = this.get(subject)
    if (assignment && assignment.dueAt !== 0) await this.#save({ ...assignment, dueAt: 0 })
  }

  /** Stops answering for a subject whose entries are deleted. If they come back it is held, as receipts may be missing. */
  giveUp({ kind, id, channel }: ChannelSubject): Promise<void> {
    return this.#save({ kind, id, channel, storeBornAt: null, isClosed: true })
  }

  /** As `giveUp`, for retention. It keeps one timestamp for the channel in place of a row for each subject. */
  prune(state: LedgerState): Promise<void> {
    const subject = subjectOf(state)
    const name = prunedName(subject)
    const upTo = Math.max(this.#prunedUpTo.get(name) ?? 0, state.terms.opening.envelope.timestamp)
    const saved = this.#parts.store.commit([
      this.#table.deleting(nameOf(subject)),
      this.#prunedUpTo.putting(name, upTo),
    ])
    this.#index({ ...subject, storeBornAt: null, isClosed: true })
    return saved
  }

  async #save(assignment: Assignment): Promise<void> {
    const saved = this.#parts.store.commit([this.#table.putting(nameOf(assignment), assignment)])
    this.#index(assignment)
    await saved
  }

  #index(assignment: Assignment): void {
    this.#open.delete(nameOf(assignment))
    if (!assignment.isClosed) this.#open.set(nameOf(assignment), assignment)
  }
}

function prunedName({ channel }: ChannelSubject): string {
  return `ledgerPrunedUpTo ${channel}`
}
