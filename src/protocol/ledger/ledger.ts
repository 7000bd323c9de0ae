import { LIMITS } from '../limits.js'
import type { Docket, Rules } from './docket.js'
import type { Filed } from './filed.js'
import { type Acceptance, type Answers, OPENING_POSITION, type Receipt, sealOf } from './receipt.js'

/**
 * Decides what the ledger of one poll or task says next. It remembers nothing that the docket does
 * not: after a crash, a new one goes on from the receipts on disk, and so answers each request once.
 */
export class Ledger {
  readonly #docket: Docket
  /** These two run ahead of the docket's, by the answers that are on their way to the disk. */
  readonly #rules: Rules
  readonly #record: Acceptance[] = []

  constructor(docket: Docket) {
    this.#docket = docket
    this.#rules = docket.terms.newRules()
  }

  /**
   * Undefined if there is nothing to say, or if the ledger's own earlier words are incomplete or in
   * doubt. Add the answers to the docket before the next call, or else drop this object.
   */
  next(now: number): Answers | undefined {
    const docket = this.#docket
    if (!docket.isWhole || docket.contradictions().length > 0) return undefined
    for (const acceptance of docket.record.slice(this.#record.length)) this.#apply(acceptance)

    const at = Math.max(now, this.#record.at(-1)?.at ?? 0)
    const receipts: Receipt[] = []
    if (at >= (this.#rules.dueAt ?? Infinity)) receipts.push(this.#accept(null, at))
    for (const request of docket.unanswered) {
      if (receipts.length === LIMITS.receiptsPerEnvelope) break
      if (this.#rules.isEarly(request)) continue
      const isFull = this.#record.length >= LIMITS.recordLength
      const refused = this.#rules.refusalOf(request) ?? (isFull ? 'record_full' : undefined)
      receipts.push(refused ? { entry: request.identity, refused } : this.#accept(request.identity, at))
    }
    if (this.#rules.isOver && !docket.isSealed)
      return { receipts, seal: sealOf(docket.terms.id, this.#record) }
    return receipts.length > 0 ? { receipts } : undefined
  }

  #accept(entry: string | null, at: number): Acceptance {
    const acceptance = { entry, position: OPENING_POSITION + this.#record.length + 1, at }
    this.#apply(acceptance)
    return acceptance
  }

  #apply(acceptance: Acceptance): void {
    if (acceptance.entry === null) this.#rules.lapse()
    else this.#rules.accept(this.#docket.requests.get(acceptance.entry) as Filed, acceptance)
    this.#record.push(acceptance)
  }
}
