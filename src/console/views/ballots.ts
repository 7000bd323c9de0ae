// A poll's ballots, and the proof that one of them is counted.
import { html } from 'hono/html'
import type { PollStanding } from '../../features/polls/polls.js'
import { ledgerAgentOf } from '../../prose/polls.js'
import { counted } from '../../prose/text.js'
import { LEDGER_REFUSALS } from '../../protocol/ledger/reports.js'
import { NO_LEDGER } from '../../protocol/polls/payloads.js'
import { verifyProof } from '../../protocol/polls/proof.js'
import type { BallotProof } from '../../protocol/polls/reports.js'
import type { Content, Html } from '../section.js'
import { numberIn, type Visit } from '../visit.js'
import { agent, badge, byline, card, facts, href, list, onward, words } from './parts.js'

const BALLOTS_A_PAGE = 100
const ABSENT_NAMED = 20

interface Row {
  id: string
  sender: string
  choice?: number | null
  verdict: Content
}

export function ballotsCard(visit: Visit, standing: PollStanding): Html {
  const { tally, voters } = standing
  const from = numberIn(visit, 'from') ?? 0
  const next = from + BALLOTS_A_PAGE
  const all = rowsOf(visit, standing)
  const rows = all.slice(from, next).map(({ id, sender, choice, verdict }) => {
    const option = tally.options[choice ?? -1]
    return html`<div class="ballot" id="ballot-${sender}-${id}">${byline(agent(visit, sender), option && html`<b>${words(option)}</b>`, verdict)}</div>`
  })
  return card(
    voters ? `Ballots, of ${counted(voters.length, 'voter')}` : 'Ballots',
    list(rows, 'Nobody has voted.'),
    onward(all.length > next && href('poll', { id: tally.pollId, from: next }), 'More'),
    absentVoters(visit, standing),
  )
}

/** Names the agent that has yet to answer a ballot or a close. */
export function waitingForLedger(visit: Visit, { tally }: PollStanding): Content {
  const ledger = ledgerAgentOf(tally)
  return ledger && html`waits for the ledger, ${agent(visit, ledger)}`
}

function rowsOf(visit: Visit, standing: PollStanding): Row[] {
  const { pollId, ballots, refused } = standing.tally
  const pending = html`${badge('pending', 'warn')} ${waitingForLedger(visit, standing)}`
  const proofLink = (voter: string): Html =>
    html`<a href="${href('poll', { id: pollId, voter })}#proof">Proof</a>`
  return [
    ...standing.pendingBallots.map((ballot) => ({ ...ballot, verdict: pending })),
    ...ballots.map((ballot) => ({
      ...ballot,
      verdict: ballot.state === 'counted' ? proofLink(ballot.sender) : badge(ballot.state),
    })),
    ...refused.map((request) => ({
      ...request,
      verdict: badge(`${request.action} refused: ${LEDGER_REFUSALS[request.reason]}`, 'bad'),
    })),
  ]
}

function absentVoters(visit: Visit, { tally, voters, pendingBallots }: PollStanding): Content {
  const cast = [...tally.ballots.filter(({ state }) => state !== 'rejected'), ...pendingBallots]
  const voted = new Set(cast.map(({ sender }) => sender))
  const absent = voters?.filter((voter) => !voted.has(voter)) ?? []
  return (
    absent.length > 0 &&
    html`<div class="absent-voters" id="absent-voters">${byline(
      tally.status === 'open' ? 'Yet to vote:' : 'Did not vote:',
      ...absent.slice(0, ABSENT_NAMED).map((voter) => agent(visit, voter)),
      absent.length > ABSENT_NAMED && `and ${absent.length - ABSENT_NAMED} more`,
    )}</div>`
  )
}

export function proofCard(visit: Visit, claim: BallotProof): Html {
  const { voter, state, proof, leafBytes = '', root, tallyId, ledger } = claim
  if (!proof || !voter) return card('Proof', list([], `There is none: this ballot is ${state}.`))
  const meaning =
    ledger.hub === NO_LEDGER
      ? 'The ballot hashes up to the root.'
      : 'The ballot hashes up to the root, and the root into the tally id.'
  return card(
    html`<span id="proof">Proof</span> ${verifyProof(claim) ? badge('verified', 'good') : badge('does not verify', 'bad')}`,
    html`<p>${meaning} That shows it was counted, and nothing about other ballots.</p>`,
    facts([
      ['Voter', agent(visit, voter)],
      [`Leaf ${proof.leafIndex + 1} of ${proof.leafCount}`, html`<code>${words(leafBytes)}</code>`],
      ...proof.path.map((hash, height): [string, Content] => [
        `Sibling ${height + 1}`,
        html`<code>${hash}</code>`,
      ]),
      ['Root', html`<code>${root}</code>`],
      ['Tally id', tallyId !== null && html`<code>${tallyId}</code>`],
    ]),
  )
}
