// A poll with no ledger needs no order. It counts distinct (voter, option) pairs, so counts only
// grow, and two options can both reach a threshold above half only if enough voters sign for both.
import { sha256Hex } from '../hash.js'
import { type BareEntry, byClaimedTime, withoutIdentity } from '../ledger/bare-entry.js'
import { OPENING_POSITION } from '../ledger/receipt.js'
import { BallotBox, type Poll } from './ballot-box.js'
import { type Counted, isAbout, judge, summarise } from './count.js'
import { votesNeeded } from './outcome.js'
import type { Opening } from './payloads.js'
import type { Count, Tally } from './reports.js'

/** How many voters it takes to decide, of how many; or why the poll cannot do without a ledger. */
export function marginOf(opening: Opening): { need: number; voters: number } | string {
  const { electorate, rule, revote, closes, closePolicy } = opening
  if (electorate.type !== 'list') return 'a poll with no ledger needs a list of voters'
  if (revote === 'latest') return 'a poll with no ledger cannot tell which ballot is the latest'
  if (closes.at !== undefined || closePolicy?.creator)
    return 'a poll with no ledger cannot be closed at a time, or by its creator'
  const voters = electorate.agentIds.length
  const need = rule.method === 'threshold' && rule.of === 'electorate' ? votesNeeded(rule, voters) : 0
  return 2 * need > voters
    ? { need, voters }
    : 'a poll with no ledger needs a threshold above half of its voters'
}

export function countLedgerFree(
  poll: Poll,
  requests: BareEntry[],
): Counted<Count & Pick<Tally, 'final' | 'equivocations'>> {
  const { need, voters } = marginOf(poll.opening) as { need: number; voters: number }
  const ballots = requests.filter(
    ({ envelope }) => envelope.type === 'vote' && isAbout(poll.envelope, envelope),
  )
  // A box for each option, so that only a second ballot for the same one is a repeat.
  const boxes = new Map<number | undefined, BallotBox>()
  const signed = new Map<string, BareEntry[]>()
  const judged = ballots.sort(byClaimedTime).map((entry, index) => {
    const { envelope } = entry
    const { choice } = envelope.payload as { choice?: unknown }
    const key = typeof choice === 'number' ? choice : undefined
    const box = boxes.get(key) ?? new BallotBox({ ...poll, opening: { ...poll.opening, closes: {} } })
    boxes.set(key, box)
    const result = judge(box, { envelope, storedSeq: OPENING_POSITION + index + 1 })
    if (result.vote) signed.set(envelope.sender, [...(signed.get(envelope.sender) ?? []), entry])
    return result
  })
  const equivocations = [...signed]
    .filter(([, entries]) => entries.length > 1)
    .map(([voter, entries]) => ({ voter, ballots: entries.map(withoutIdentity) }))

  const { tally, leaves } = summarise(poll, judged, OPENING_POSITION + judged.length)
  const undecided = { ...tally, tallyId: null, final: false, equivocations }
  if (equivocations.length >= 2 * need - voters) {
    const reason = `conflict: ${equivocations.length} of ${voters} voters signed for more than one option`
    return {
      tally: { ...undecided, status: 'conflict', outcome: { valid: false, winner: null, reason } },
      leaves,
    }
  }
  if (tally.outcome.valid) {
    const tallyId = sha256Hex(
      `rookery-poll-decision-v1|${tally.pollId}|${tally.pollHash}|${tally.outcome.winner}`,
    )
    return { tally: { ...undecided, status: 'closed', closedBy: 'threshold', tallyId, final: true }, leaves }
  }
  const allVoted = tally.distinctVoters === voters
  return { tally: allVoted ? { ...undecided, status: 'closed', closedBy: 'allVoted' } : undecided, leaves }
}
