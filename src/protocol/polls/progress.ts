// How far a poll has come by this node's clock, and what it still asks of an agent.

import { env } from '../../core/env.js'
import type { Identity } from '../identity.js'
import { parseBallot } from './payloads.js'
import { type PollState, tallyPoll } from './poll.js'
import type { Tally } from './reports.js'

/** Whether the agent has a ballot that the ledger has accepted, or still may. */
export function hasVoted(state: PollState, { publicKey }: Identity): boolean {
  return [...state.requests.values()].some((entry) => {
    if (entry.senderPublicKey !== publicKey || entry.envelope.type !== 'vote') return false
    const answer = state.answerTo(entry.identity)
    return answer === 'accepted' || (answer === 'pending' && !state.rules.refusalOf(entry))
  })
}

/** A ballot that the ledger has not answered. `choice` is an index into the options, unless the ballot is not well formed. */
export interface PendingBallot {
  id: string
  sender: string
  choice: number | null
}

export function pendingBallotsOf(state: PollState): PendingBallot[] {
  if (!state.terms.ledgerKey) return []
  return state.unrecorded.flatMap(({ identity, envelope: { id, sender, type, payload } }) => {
    if (type !== 'vote' || state.answerTo(identity) !== 'pending') return []
    const ballot = parseBallot(payload)
    const isChoice = typeof ballot !== 'string' && ballot.choice < state.rules.poll.opening.options.length
    return { id, sender, choice: isChoice ? ballot.choice : null }
  })
}

export function isVoter({ rules }: Pick<PollState, 'rules'>, { agentId }: Identity): boolean {
  const { electorate } = rules.poll.opening
  return electorate.type === 'open' || electorate.agentIds.includes(agentId)
}

export function awaitsVote(state: PollState, self: Identity): boolean {
  return isVoter(state, self) && !hasVoted(state, self) && tallyNow(state).status === 'open'
}

export function tallyNow(state: PollState): Tally {
  return tallyPoll(state, { now: env.now() }).tally
}

export function isSettled(state: PollState): boolean {
  return state.terms.ledgerKey ? state.isSealed : tallyNow(state).status !== 'open'
}
