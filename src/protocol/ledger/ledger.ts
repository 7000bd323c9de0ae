import { LIMITS } from '../limits.js'
import type { BareEntry } from './bare-entry.js'
import { type Acceptance, type Answers, OPENING_POSITION, type Receipt, sealOf } from './receipt.js'
import type { LedgerRefusal } from './reports.js'
import type { LedgerState, Rules } from './state.js'

/**
 * Whether the ledger was there when a lease ran out. If it was not, it takes a result that was signed in
 * time, and it does not end the lease while it is still `syncing` what it missed.
 */
export type Presence = 'present' | 'syncing' | 'returned'

/**
 * Decides what the ledger of one poll or task says next. It remembers nothing that the ledger state does
 * not: after a crash, a new one goes on from the receipts on disk, and so answers each request once.
 */
export class Ledger {
  readonly #state: LedgerState
  /** The rules and the record here also include the answers that are not yet on disk, which the state does not. */
  readonly #rules: Rules
  readonly #record: Acceptance[] = []

  constructor(state: LedgerState) {
    this.#state = state
    this.#rules = state.terms.newRules()
  }

  /**
   * Undefined if there is nothing to say, or if the ledger's earlier receipts are incomplete or contradict each other.
   * Add the answers to the state before the next call, or else drop this object.
   */
  next(now: number, presence: Presence = 'present'): Answers | undefined {
    const state = this.#state
    if (!state.isWhole || state.contradictions().length > 0) return undefined
    for (const acceptance of state.record.slice(this.#record.length)) this.#apply(acceptance)

    const at = Math.max(now, this.#lastAt)
    const receipts: Receipt[] = []
    const { dueAt = Infinity } = this.#rules
    const timely = at >= dueAt && presence !== 'present' ? this.#signedBefore(dueAt) : undefined
    // Readers allow nothing but a lapse from the due time on, so this receipt bears the time of its request.
    if (timely)
      receipts.push(this.#accept(timely.identity, Math.max(timely.envelope.timestamp, this.#lastAt)))
    else if (at >= dueAt && presence === 'syncing') return undefined
    else if (at >= dueAt) receipts.push(this.#accept(null, at))

    let { refusals } = state
    for (const request of state.unanswered) {
      if (receipts.length === LIMITS.receiptsPerEnvelope) break
      if (request === timely || this.#rules.isEarly(request)) continue
      const refused = this.#refusalOf(request)
      if (!refused) receipts.push(this.#accept(request.identity, at))
      else if (refusals++ < LIMITS.refusalsPerRecord) receipts.push({ entry: request.identity, refused })
      else state.drop(request)
    }
    if (this.#rules.isOver && !state.isSealed) return { receipts, seal: sealOf(state.terms.id, this.#record) }
    return receipts.length > 0 ? { receipts } : undefined
  }

  get #lastAt(): number {
    return this.#record.at(-1)?.at ?? 0
  }

  #refusalOf(request: BareEntry): LedgerRefusal | undefined {
    return (
      this.#rules.refusalOf(request) ??
      (this.#record.length >= LIMITS.recordLength ? 'record_full' : undefined)
    )
  }

  #signedBefore(dueAt: number): BareEntry | undefined {
    return [...this.#state.unanswered].find(
      (request) =>
        request.envelope.timestamp < dueAt &&
        this.#rules.outlastsAbsence(request) &&
        !this.#refusalOf(request),
    )
  }

  #accept(entry: string | null, at: number): Acceptance {
    const acceptance = { entry, position: OPENING_POSITION + this.#record.length + 1, at }
    this.#apply(acceptance)
    return acceptance
  }

  #apply(acceptance: Acceptance): void {
    if (acceptance.entry === null) this.#rules.lapse()
    else this.#rules.accept(this.#state.requests.get(acceptance.entry) as BareEntry, acceptance)
    this.#record.push(acceptance)
  }
}
