// Which entries of polls and tasks stay when the rules for keeping would delete them.
//
// Half a poll or task would be counted wrongly, so its parts stay for as long as its opening does.

import type { Admission } from '../../core/channels/retention/admission.js'
import type { Docket } from '../../protocol/ledger/state.js'
import { businessOf } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import type { PollDocket } from '../../protocol/polls/poll.js'
import { isSettled } from '../../protocol/polls/progress.js'
import { entryIdentity } from '../../protocol/swarmrelay/entry.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { isCarried } from '../../protocol/tasks/payloads.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { type Assignments, matterOf } from './assignments.js'
import type { Dockets } from './states.js'

export interface PinParts {
  publicKey: string
  admission: Admission
  dockets: Dockets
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

  /** Call it before an entry is deleted: if that ends a subject, the ledger first stops answering for it. */
  async holds({ envelope }: Entry): Promise<boolean> {
    const business = businessOf(envelope)
    if (!business) return false
    const identity = entryIdentity(envelope)
    const docket = (await this.#parts.dockets.get(this.#log, business)).find((each) => each.holds(identity))
    if (!docket) return false
    const { opening } = docket.terms
    const stays = this.#decisions.get(opening.identity) ?? (await this.#decide(docket))
    this.#decisions.set(opening.identity, stays)
    return stays
  }

  /** For when entries have left the log. */
  released(entries: Entry[]): void {
    for (const { envelope } of entries) {
      const business = businessOf(envelope)
      if (business) this.#parts.dockets.forget(this.#log, business)
    }
  }

  async #decide(docket: Docket): Promise<boolean> {
    if (this.#stays(docket)) return true
    const { assignments, publicKey } = this.#parts
    const { ledgerKey, opening } = docket.terms
    if (ledgerKey !== publicKey) return false
    const isPruned = opening.envelope.timestamp < (this.#floor ?? 0)
    await (isPruned ? assignments.prune(docket) : assignments.giveUp(matterOf(docket)))
    return false
  }

  #stays(docket: Docket): boolean {
    const { publicKey, admission } = this.#parts
    const { opening, ledgerKey, kind } = docket.terms
    const { envelope, senderPublicKey } = opening
    const isOwn = senderPublicKey === publicKey && !isCarried(envelope)
    if (isOwn && ledgerKey === publicKey) return true
    if (!admission.wants(this.#log.name, envelope.sender)) return false
    if (this.#floor === undefined) return true

    const isOver = kind === 'poll' ? isSettled(docket as PollDocket) : docket.isSealed
    if (isOver && envelope.timestamp < this.#floor) return false
    if (isOwn) return true
    const bytes = docket.bytes + JSON.stringify(envelope).length
    if (this.#pinnedBytes + bytes > LIMITS.pinnedBytes) return false
    this.#pinnedBytes += bytes
    return true
  }
}
