import { agentIdOf } from '../protocol/identity.js'
import { ledgerKeyOf } from '../protocol/ledger/subject.js'
import { missedQuorum } from '../protocol/polls/outcome.js'
import type { PollSummary } from '../protocol/polls/reports.js'
import { counted, timeView } from './text.js'

const CLOSED_BY = {
  creator: 'Closed by its creator',
  allVoted: 'Closed, as everyone has voted',
  deadline: 'Closed at its deadline',
  threshold: 'Decided',
} as const

/** It quotes the options, which are the creator's text. */
export function outcomeInWords({
  options,
  counts,
  outcome,
  status,
  quorumMet,
  distinctVoters,
  countedBallots,
}: PollSummary): string {
  if (status === 'conflict') return 'No decision: too many voters signed for more than one option.'
  if (countedBallots === 0) return 'No ballot is counted.'
  if (!quorumMet)
    return `No decision: ${counted(distinctVoters, 'voter has', 'voters have')} voted, and the quorum is ${missedQuorum(outcome)}.`
  const most = Math.max(...counts)
  const leaders = options.filter((_, index) => counts[index] === most).map((option) => JSON.stringify(option))
  if (outcome.valid) {
    return `${leaders[0]} ${status === 'open' ? 'leads' : 'wins'} with ${most} of ${counted(countedBallots, 'vote')}.`
  }
  return outcome.reason.startsWith('tie')
    ? `A tie between ${leaders.join(' and ')}.`
    : `No winner: ${outcome.reason}.`
}

export function stateInWords({ order, final, status, closedBy, deadlineAt }: PollSummary): string {
  if (order === 'unordered') return "Unordered: only its hub's record settles this poll."
  if (status === 'conflict') return ''
  if (closedBy) return `${CLOSED_BY[closedBy]}, ${final ? 'and final' : 'but not final'}.`
  if (deadlineAt !== null) return `Open until ${timeView(deadlineAt)}.`
  return order === 'none' ? 'Open.' : 'Open until everyone has voted, with no deadline.'
}

/** The id of the agent for which a pending ballot waits. Undefined unless an agent keeps the poll's ledger. */
export function ledgerAgentOf({ ledger }: PollSummary): string | undefined {
  const key = ledgerKeyOf(ledger.hub)
  return key && agentIdOf(key)
}
