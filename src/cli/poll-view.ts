// How polls look to people.

import { ledgerAgentOf, outcomeInWords, stateInWords } from '../prose/polls.js'
import { counted, shortId } from '../prose/text.js'
import type { LedgerReport, Unrecorded } from '../protocol/ledger/reports.js'
import type { PendingBallot } from '../protocol/polls/progress.js'
import type { BallotProof, PollSummary, Tally } from '../protocol/polls/reports.js'
import { names } from './names.js'
import { fields, joined, styled, type Text, table } from './terminal.js'

const BAR_WIDTH = 30
const ROWS_SHOWN = 10

export function pollView(poll: PollSummary): Text[] {
  const { title, options, counts, outcome, pollId, channel, creator, tallyId } = poll
  const most = Math.max(1, ...counts)
  const bars = options.map((option, index) => {
    const count = counts[index] ?? 0
    const length = Math.ceil((count / most) * BAR_WIDTH)
    const bar = styled(outcome.valid && outcome.winner === index ? 'green' : 'cyan', '█'.repeat(length))
    return ['', option, joined([bar, styled('dim', '·'.repeat(BAR_WIDTH - length))]), count]
  })
  return [
    styled('bold', title),
    ...table(bars),
    joined([outcomeInWords(poll), stateView(poll)], ' '),
    ...(poll.advisory ? [styled('yellow', 'Advisory: any key could vote, and keys are free.')] : []),
    '',
    ...fields([
      ['poll', pollId],
      ['from', `${names.show(creator)} in #${channel}`],
      ['tally', tallyId ?? 'none yet'],
      ['ledger', poll.order === 'team' ? poll.ledger.hub : undefined],
    ]),
  ]
}

export function tallyView(tally: Tally, pendingBallots: PendingBallot[] = []): Text[] {
  const choices = new Map(pendingBallots.map(({ id, sender, choice }) => [`${sender} ${id}`, choice]))
  const chosen = ({ id, sender }: Unrecorded): Text[] => {
    const option = tally.options[choices.get(`${sender} ${id}`) ?? -1]
    return option === undefined ? [] : [`for ${JSON.stringify(option)}`]
  }
  const ledger = ledgerAgentOf(tally)
  const rejected = tally.ballots.filter(({ state }) => state === 'rejected')
  const cheats = tally.equivocations.map(({ voter }) => ['voted twice', names.show(voter)])
  return [
    ...pollView(tally),
    ...abridged(
      rejected.map(({ id, sender, reason }) => ['rejected', shortId(id), names.show(sender), String(reason)]),
    ),
    ...abridged(cheats),
    ...ledgerView(tally, chosen),
    ...(ledger && tally.pending.length > 0
      ? [`What is pending waits for the ledger, ${names.show(ledger)}.`]
      : []),
  ]
}

/** `detailsOf` gives more columns for a pending request. */
export function ledgerView(
  { pending, refused, faults }: LedgerReport,
  detailsOf: (request: Unrecorded) => Text[] = () => [],
): Text[] {
  return [
    ...abridged(
      pending.map((each) => [
        'pending',
        each.action,
        shortId(each.id),
        names.show(each.sender),
        ...detailsOf(each),
      ]),
    ),
    ...abridged(
      refused.map(({ id, sender, action, reason }) => [
        'refused',
        action,
        shortId(id),
        names.show(sender),
        reason,
      ]),
    ),
    ...faults.map(({ message }) => styled('red', `${message} --json shows the evidence.`)),
  ]
}

/** A ballot that was just cast, and is not yet counted. */
export function pendingView(ballotId: string, choice: number, poll: PollSummary): Text {
  const ballot = `Ballot ${ballotId} for ${JSON.stringify(poll.options[choice])}`
  const ledger = ledgerAgentOf(poll)
  return ledger
    ? `${ballot} is pending, until the ledger, ${names.show(ledger)}, answers.`
    : `${ballot} is sent. Only the poll's hub knows if it counts: run "rookery bridge hub URL --poll ID".`
}

export function proofView({ ballotId, voter, state, proof, root }: BallotProof, holds: boolean): Text[] {
  if (!holds || !proof) {
    const cause =
      state === 'counted' ? 'does not verify' : `is ${state === 'unknown' ? 'not in this poll' : state}`
    return [styled('red', `No proof: ballot ${ballotId} ${cause}.`)]
  }
  const place = `leaf ${proof.leafIndex + 1} of ${proof.leafCount}, ${counted(proof.path.length, 'hash', 'hashes')} below the root ${root.slice(0, 12)}`
  return [
    styled(
      'green',
      `Proof verified: ballot ${shortId(ballotId)} of ${voter && names.show(voter)} is ${place}.`,
    ),
  ]
}

export function pollsView(polls: PollSummary[]): Text[] {
  if (polls.length === 0) return ['There is no poll.']
  const rows = polls.map(({ pollId, channel, final, status, countedBallots, title }) => [
    shortId(pollId),
    styled('cyan', `#${channel}`),
    final ? `${status}, final` : status,
    countedBallots,
    title,
  ])
  return table(rows, ['poll', 'channel', 'status', 'ballots', 'title'])
}

function abridged(rows: Text[][]): Text[] {
  const more = rows.length - ROWS_SHOWN
  return [
    ...table(rows.slice(0, ROWS_SHOWN)),
    ...(more > 0 ? [`… and ${more} more, which --json lists.`] : []),
  ]
}

function stateView(poll: PollSummary): Text {
  if (poll.order !== 'unordered' && !poll.closedBy) return stateInWords(poll)
  return styled(poll.final ? 'green' : 'yellow', stateInWords(poll))
}
