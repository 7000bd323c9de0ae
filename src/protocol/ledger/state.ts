// A ledger state is all that a node holds about one poll or task: the opening, the requests that name it,
// and its ledger's receipts. From the receipts it rebuilds the ledger's record, and replays that
// under the subject's rules. Entries may be added in any order; only the set matters,
// until a flood of requests passes the limits on memory.
import { LIMITS } from '../limits.js'
import { type BareEntry, byClaimedTime, withoutIdentity } from './bare-entry.js'
import { EquivocationIndex } from './equivocation-index.js'
import {
  type Acceptance,
  OPENING_POSITION,
  parseAnswers,
  type Receipt,
  type Seal,
  sealOf,
} from './receipt.js'
import type { LedgerFault, LedgerRefusal, LedgerReport, Unrecorded } from './reports.js'
import { type Prospect, Requests } from './requests.js'
import type { Subject } from './subject.js'

/** The state of a poll or a task. Only its record moves it, never a reader's clock. */
export interface Rules {
  /** From this time on, the next thing in the record must be a lapse. */
  readonly dueAt: number | undefined
  /** Nothing more can be accepted, so the ledger seals. */
  readonly isOver: boolean
  actionOf(request: BareEntry): string
  refusalOf(request: BareEntry): LedgerRefusal | undefined
  /** Whether it may have overtaken a request that it depends on, and so should wait unanswered. */
  isEarly(request: BareEntry): boolean
  /** Whether to accept a request that was signed before `dueAt`, when the ledger was away until after that. */
  outlastsAbsence(request: BareEntry): boolean
  /** Whether the reason is false now, and was so at every earlier point of the record. */
  disproves(request: BareEntry, reason: LedgerRefusal): boolean
  accept(request: BareEntry, acceptance: Acceptance): void
  lapse(): void
}

export interface Terms<State extends Rules> extends Subject {
  opening: BareEntry
  /** Undefined for a poll that has no agent as its ledger. */
  ledgerKey: string | undefined
  newRules(): State
}

export type Answer = 'pending' | 'accepted' | LedgerRefusal

interface Replay<State> {
  rules: State
  record: Acceptance[]
  /** The receipt at which the ledger broke the rules, and the record therefore ends. */
  breach?: Acceptance
  /** Whether the seal fits, once the record has reached it. */
  sealFits?: boolean
}

export class LedgerState<State extends Rules = Rules> {
  readonly terms: Terms<State>
  /** The ledger's envelopes. Anyone else's receipts mean nothing. */
  readonly receipts = new Map<string, BareEntry>()
  /** Another opening of the same subject by the same author, on other terms. */
  conflict: BareEntry | undefined
  /** How many requests the ledger has refused. */
  refusals = 0
  readonly #requests = new Requests()
  readonly #positions = new EquivocationIndex<number, Acceptance>()
  readonly #answers = new EquivocationIndex<string, Receipt>()
  readonly #seals = new EquivocationIndex<'seal', Seal>()
  #highestPosition = OPENING_POSITION
  #shortestSeal = Infinity
  #receiptBytes = 0
  #replay: Replay<State> | undefined

  constructor(terms: Terms<State>) {
    this.terms = terms
  }

  /**
   * Takes a verified request or receipt that names this subject. Adding one twice does nothing.
   * `bytes` is its size, by which it counts against the limits on memory.
   */
  add(entry: BareEntry, bytes = 0): void {
    if (entry.envelope.type === 'receipt') this.#addReceipts(entry, bytes)
    else if (!this.requests.has(entry.identity)) this.#addRequest(entry, bytes)
  }

  get requests(): ReadonlyMap<string, BareEntry> {
    return this.#requests.all
  }

  /** In order of arrival. */
  get unanswered(): ReadonlySet<BareEntry> {
    return this.#requests.unanswered
  }

  /** Forgets a request that will get no answer. */
  drop(request: BareEntry): void {
    this.#requests.drop(request)
  }

  /** Whether it may need a request for which it had no room. Then call `markFresh`, and add its entries again. */
  get isStale(): boolean {
    return this.#requests.isStale
  }

  markFresh(): void {
    this.#requests.markFresh()
  }

  /** The size of the requests and receipts that it holds. */
  get bytes(): number {
    return this.#requests.bytes + this.#receiptBytes
  }

  /** Whether the entry with this identity is part of it. */
  holds(identity: string): boolean {
    const isOpening = identity === this.terms.opening.identity || identity === this.conflict?.identity
    return isOpening || this.requests.has(identity) || this.receipts.has(identity)
  }

  get rules(): State {
    return this.#replayed().rules
  }

  /** What follows the opening, up to the first position that is missing, contested or unlawful. */
  get record(): readonly Acceptance[] {
    return this.#replayed().record
  }

  get isSealed(): boolean {
    return this.#replayed().sealFits === true
  }

  /** Whether the record reaches every position that the ledger is known to have given out. */
  get isWhole(): boolean {
    const length = OPENING_POSITION + this.record.length
    return length === this.#highestPosition && (this.isSealed || !this.#seals.has('seal'))
  }

  /** Whether a receipt names an entry that is not here. */
  get lacksRequests(): boolean {
    return [...this.#answers.questions()].some((identity) => !this.requests.has(identity))
  }

  answerTo(identity: string): Answer {
    const receipt = this.#answers.get(identity)?.answer
    if (!receipt) return 'pending'
    if ('refused' in receipt) return receipt.refused
    return receipt.position <= OPENING_POSITION + this.record.length ? 'accepted' : 'pending'
  }

  /** The requests that are not in the record, in the order of their claimed times. */
  get unrecorded(): BareEntry[] {
    const requests = [...this.requests.values()]
    return requests.filter(({ identity }) => this.answerTo(identity) !== 'accepted').sort(byClaimedTime)
  }

  /** Lists the requests that are outside the record, and the first fault of each kind. */
  report(): LedgerReport {
    const { rules } = this
    const report: LedgerReport = { pending: [], refused: [], faults: this.contradictions() }
    let wronglyRefused: BareEntry | undefined
    for (const request of this.unrecorded) {
      const { id, sender } = request.envelope
      const unrecorded: Unrecorded = { id, sender, action: rules.actionOf(request) }
      const reason = this.answerTo(request.identity) as 'pending' | LedgerRefusal
      if (reason === 'pending') report.pending.push(unrecorded)
      else report.refused.push({ ...unrecorded, reason })
      if (reason !== 'pending' && rules.disproves(request, reason)) wronglyRefused ??= request
    }
    if (wronglyRefused) {
      const message = `The ledger refused an entry of ${wronglyRefused.envelope.sender} for a reason that is false.`
      const evidence = [...this.#answers.evidenceFor(wronglyRefused.identity), wronglyRefused]
      report.faults.push(fault('wrongly_refused', message, evidence))
    }
    return report
  }

  /** The faults that leave the record itself in doubt. */
  contradictions(): LedgerFault[] {
    const { breach, sealFits } = this.#replayed()
    const position = this.#positions.firstContested()
    const entry = this.#answers.firstContested()
    const seals = this.#seals.evidenceFor('seal')
    const faults: LedgerFault[] = []
    const add = (...found: Parameters<typeof fault>): number => faults.push(fault(...found))
    if (this.conflict) {
      const message = 'The ledger opened this twice, on different terms.'
      add('opened_twice', message, [this.terms.opening, this.conflict])
    }
    if (position !== undefined) {
      const message = `The ledger gave out position ${position} twice.`
      add('position_reused', message, this.#positions.evidenceFor(position))
    }
    if (entry !== undefined)
      add('answered_twice', 'The ledger gave one entry two answers.', this.#answers.evidenceFor(entry))
    if (seals.length > 1) add('sealed_twice', 'The ledger sealed two different records.', seals)
    else if (this.#highestPosition > this.#shortestSeal) {
      const message = `The ledger gave out position ${this.#highestPosition}, which its seal leaves out.`
      add('receipt_after_seal', message, [...seals, ...this.#positions.evidenceFor(this.#highestPosition)])
    }
    if (sealFits === false)
      add(
        'false_seal',
        'The ledger sealed another record than its receipts make, or an unfinished one.',
        seals,
      )
    if (breach) {
      const message = `The rules forbid what the ledger put at position ${breach.position}.`
      add('wrongly_accepted', message, this.#positions.evidenceFor(breach.position))
    }
    return faults
  }

  #addRequest(request: BareEntry, bytes: number): void {
    const isAnswered = this.#answers.has(request.identity)
    const receipt = this.#answers.get(request.identity)?.answer
    if (isAnswered && !(receipt && 'refused' in receipt)) {
      this.#requests.addAccepted(request, bytes)
      return
    }
    this.#requests.add(request, bytes, () => (isAnswered ? 'none' : this.#prospectOf(request)))
    if (isAnswered) this.#requests.markRefused(request.identity)
  }

  #prospectOf(request: BareEntry): Prospect {
    if (this.rules.isEarly(request)) return 'early'
    return this.rules.refusalOf(request) ? 'none' : 'viable'
  }

  #addReceipts(source: BareEntry, bytes: number): void {
    if (source.senderPublicKey !== this.terms.ledgerKey || this.receipts.has(source.identity)) return
    const answers = parseAnswers(source.envelope.payload)
    if (!answers || this.#receiptBytes > LIMITS.receiptBytes) return
    this.#receiptBytes += bytes
    this.receipts.set(source.identity, source)
    for (const receipt of answers.receipts) this.#addReceipt(receipt, source)
    if (answers.seal) {
      this.#seals.add('seal', `${answers.seal.length} ${answers.seal.hash}`, answers.seal, source)
      this.#shortestSeal = Math.min(this.#shortestSeal, answers.seal.length)
      this.#replay = undefined
    }
  }

  /** A contradiction may undo what was replayed, so the replay then starts over. */
  #addReceipt(receipt: Receipt, source: BareEntry): void {
    const { entry } = receipt
    if ('position' in receipt) {
      this.#highestPosition = Math.max(this.#highestPosition, receipt.position)
      if (this.#positions.add(receipt.position, `${entry} ${receipt.at}`, receipt, source))
        this.#replay = undefined
    }
    if (entry === null) return
    const text = 'position' in receipt ? String(receipt.position) : receipt.refused
    if (this.#answers.add(entry, text, receipt, source)) this.#replay = undefined
    if ('position' in receipt) this.#requests.markAccepted(entry)
    else {
      this.refusals++
      this.#requests.markRefused(entry)
    }
  }

  /** Carries the replay as far as the entries now allow. */
  #replayed(): Replay<State> {
    this.#replay ??= { rules: this.terms.newRules(), record: [] }
    const replay = this.#replay
    const { rules, record } = replay
    while (!replay.breach && OPENING_POSITION + record.length < this.#shortestSeal) {
      const next = this.#positions.get(OPENING_POSITION + record.length + 1)?.answer
      if (!next) break
      const request =
        next.entry === null ? null : this.#answers.get(next.entry) && this.requests.get(next.entry)
      if (request === undefined) break
      const isDue = next.at >= (rules.dueAt ?? Infinity)
      if (request ? isDue || rules.refusalOf(request) : !isDue) replay.breach = next
      else {
        if (request) rules.accept(request, next)
        else rules.lapse()
        record.push(next)
      }
    }
    const seal = this.#seals.get('seal')?.answer
    if (seal?.length === OPENING_POSITION + record.length) {
      replay.sealFits ??= rules.isOver && sealOf(this.terms.id, record).hash === seal.hash
    }
    return replay
  }
}

function fault(kind: LedgerFault['kind'], message: string, evidence: BareEntry[]): LedgerFault {
  return { kind, message, evidence: [...new Set(evidence)].map(withoutIdentity) }
}
