// Builds a poll's ledger state from its opening, and its tally from that state.
import { sha256Hex } from '../hash.js'
import { type BareEntry, byClaimedTime } from '../ledger/bare-entry.js'
import { OPENING_POSITION } from '../ledger/receipt.js'
import { LedgerState } from '../ledger/state.js'
import { ledgerKeyOf } from '../ledger/subject.js'
import { type Counted, type Cutoff, countRecord, type Recorded } from './count.js'
import { countLedgerFree, marginOf } from './ledger-free.js'
import { isMeshHub, NO_LEDGER, type Opening, parseOpening } from './payloads.js'
import type { Count, PollSummary, Tally } from './reports.js'
import { PollRules } from './rules.js'

export type PollState = LedgerState<PollRules>

/** A mesh poll's id follows from its payload, so no other poll can have it. It has the form of a UUID v4. */
export function meshPollId(channel: string, pollHash: string): string {
  const digits = sha256Hex(`rookery-poll-v1|${channel}|${pollHash}`)
  return digits.replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5')
}

/** Given a valid opening of a poll or task, whether it opens a poll that names no hub. */
export function isMeshPoll({ envelope }: BareEntry): boolean {
  return envelope.type === 'poll' && isMeshHub((envelope.payload as Opening).ledger.hub)
}

/** Checks what ties the id of a mesh poll, or a team's, to its creator and its terms. */
export function faultOfOrigin(
  { envelope, senderPublicKey }: BareEntry,
  opening: Opening,
): string | undefined {
  if (opening.creatorKey !== senderPublicKey) return "creatorKey must be the sender's key"
  const isOwnId = envelope.id === meshPollId(envelope.channel, envelope.checksum)
  return isOwnId ? undefined : 'the id must follow from the payload'
}

/** An empty ledger state for the poll that a verified entry opens, or why it opens none. */
export function openPoll(entry: BareEntry): PollState | string {
  const { envelope } = entry
  if (envelope.type !== 'poll') return 'the type must be "poll"'
  const opening = parseOpening(envelope.payload, 'mesh')
  if (typeof opening === 'string') return opening
  const { hub } = opening.ledger
  const fault = isMeshHub(hub) && faultOfOrigin(entry, opening)
  if (fault) return fault
  const margin = hub === NO_LEDGER ? marginOf(opening) : undefined
  if (typeof margin === 'string') return margin

  const newRules = (): PollRules => new PollRules({ envelope, opening, hasRegistry: false })
  return new LedgerState({
    kind: 'poll',
    id: envelope.id,
    opening: entry,
    ledgerKey: ledgerKeyOf(hub),
    newRules,
  })
}

/** `cutoff.now` can show a poll as closed whose ledger has yet to say so. It changes no count. */
export function tallyPoll(state: PollState, cutoff: Cutoff = {}): Counted<Tally> {
  const { poll } = state.rules
  if (state.terms.ledgerKey) return tallyReceipts(state, cutoff)

  const requests = [...state.requests.values()]
  if (poll.opening.ledger.hub === NO_LEDGER) {
    const { tally, leaves } = countLedgerFree(poll, requests)
    return { tally: { ...asTally(tally, 'none'), ...tally }, leaves }
  }
  const guessed = requests
    .sort(byClaimedTime)
    .map(({ envelope }, index) => ({ envelope, storedSeq: OPENING_POSITION + index + 1 }))
  const { tally, leaves } = countRecord(poll, OPENING_POSITION, guessed, { now: cutoff.now })
  return { tally: { ...asTally(tally, 'unordered'), tallyId: null }, leaves }
}

function tallyReceipts(state: PollState, { atSeq = Infinity, now }: Cutoff): Counted<Tally> {
  const { poll, isPastDeadline } = state.rules
  const record = state.record.flatMap(({ entry, position }): Recorded | [] => {
    const request = entry === null ? undefined : state.requests.get(entry)
    return request ? { envelope: request.envelope, storedSeq: position } : []
  })
  const isCut = atSeq < (record.at(-1)?.storedSeq ?? OPENING_POSITION)
  const clock = isPastDeadline ? Infinity : now
  const { tally, leaves } = countRecord(poll, OPENING_POSITION, record, {
    atSeq,
    now: isCut ? undefined : clock,
  })
  const report = state.report()
  const final = state.isSealed && !isCut && report.faults.length === 0
  return { tally: { ...asTally(tally, 'receipts'), ...report, final }, leaves }
}

/** A count with nothing outside its record, and not final. */
export function asTally(count: Count, order: Tally['order']): Tally {
  const advisory = count.electorateBasis === 'any-key'
  return { ...count, final: false, order, advisory, pending: [], refused: [], faults: [], equivocations: [] }
}

export function summaryOf(tally: Tally): PollSummary {
  const { ballots, rejectedCloses, equivocations, pending, refused, faults, ...summary } = tally
  return summary
}
