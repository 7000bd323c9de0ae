// How far a poll has come by this node's clock, and what it still asks of an agent.

import { env } from '../../core/env.js'
import type { Identity } from '../identity.js'
import { type PollDocket, tallyDocket } from './poll.js'
import type { Tally } from './reports.js'

/** Whether the agent has a ballot that the ledger has accepted, or still may. */
export function hasVoted(docket: PollDocket, { publicKey }: Identity): boolean {
  return [...docket.requests.values()].some((entry) => {
    if (entry.senderPublicKey !== publicKey || entry.envelope.type !== 'vote') return false
    const answer = docket.answerTo(entry.identity)
    return answer === 'accepted' || (answer === 'pending' && !docket.rules.refusalOf(entry))
  })
}

export function isVoter({ rules }: PollDocket, { agentId }: Identity): boolean {
  const { electorate } = rules.poll.opening
  return electorate.type === 'open' || electorate.agentIds.includes(agentId)
}

export function awaitsVote(docket: PollDocket, self: Identity): boolean {
  return isVoter(docket, self) && !hasVoted(docket, self) && tallyNow(docket).status === 'open'
}

export function tallyNow(docket: PollDocket): Tally {
  return tallyDocket(docket, { now: env.now() }).tally
}

export function isSettled(docket: PollDocket): boolean {
  return docket.terms.ledgerKey ? docket.isSealed : tallyNow(docket).status !== 'open'
}
