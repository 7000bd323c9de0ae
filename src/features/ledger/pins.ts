// Decides which entries of polls and tasks retention must not delete. Half a poll or task would be counted wrongly, so
// its entries stay for as long as its opening does.

import type { Admission } from '../../core/channels/retention/admission.js'
import type { LedgerState } from '../../protocol/ledger/state.js'
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import type { PollState } from '../../protocol/polls/poll.js'
import { isSettled } from '../../protocol/polls/progress.js'
import { entryIdentity } from '../../protocol/swarmrelay/entry.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { isCarried } from '../../protocol/tasks/payloads.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { type Assignments, subjectOf } from './assignments.js'
import type { LedgerStates } from './states.js'

export interface PinParts {
  publicKey: string
  admission: Admission
  states: LedgerStates
  assignments: Assignments
}

/** The decisions of one pass over a log, from its oldest entries to its newest. */
export class Pins {
  readonly #parts: PinParts
  readonly #log: ChannelLog
  readonly #floor: number | undefined
  /** Whether each subject stays, by the identity of its opening. */
  readonly #decisions = new Map<string, boolean>()
  #pinnedBytes = 0

  /** With a `floor`, the pass prunes what is older. Without one, it deletes the entries of unwanted authors. */
  constructor(parts: PinParts, log: ChannelLog, floor?: number) {
    this.#parts = parts
    this.#log = log
    this.#floor = floor
  }

  /** Whether an entry must stay. Call it before deleting one: if a subject is to go, its ledger first stops answering. */
  async holds({ envelope }: Entry): Promise<boolean> {
    const ledgerEntry = ledgerEntryOf(envelope)
    if (!ledgerEntry) return false
    const identity = entryIdentity(envelope)
    const state = (await this.#parts.states.get(this.#log, ledgerEntry)).find((each) => each.holds(identity))
    if (!state) return false
    const { opening } = state.terms
    const stays = this.#decisions.get(opening.identity) ?? (await this.#decide(state))
    this.#decisions.set(opening.identity, stays)
    return stays
  }

  /** Drops the cached state of each subject that has lost one of these entries. */
  released(entries: Entry[]): void {
    for (const { envelope } of entries) {
      const ledgerEntry = ledgerEntryOf(envelope)
      if (ledgerEntry) this.#parts.states.forget(this.#log, ledgerEntry)
    }
  }

  async #decide(state: LedgerState): Promise<boolean> {
    if (this.#stays(state)) return true
    const { assignments, publicKey } = this.#parts
    const { ledgerKey, opening } = state.terms
    if (ledgerKey !== publicKey) return false
    const isPruned = opening.envelope.timestamp < (this.#floor ?? 0)
    await (isPruned ? assignments.prune(state) : assignments.giveUp(subjectOf(state)))
    return false
  }

  #stays(state: LedgerState): boolean {
    const { publicKey, admission } = this.#parts
    const { opening, ledgerKey, kind } = state.terms
    const { envelope, senderPublicKey } = opening
    const isOwn = senderPublicKey === publicKey && !isCarried(envelope)
    if (isOwn && ledgerKey === publicKey) return true
    if (!admission.wants(this.#log.name, envelope.sender)) return false
    if (this.#floor === undefined) return true

    const isOver = kind === 'poll' ? isSettled(state as PollState) : state.isSealed
    if (isOver && envelope.timestamp < this.#floor) return false
    if (isOwn) return true
    const bytes = state.bytes + JSON.stringify(envelope).length
    if (this.#pinnedBytes + bytes > LIMITS.pinnedBytes) return false
    this.#pinnedBytes += bytes
    return true
  }
}
