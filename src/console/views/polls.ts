import { html } from 'hono/html'
import type { PollStanding } from '../../features/polls/polls.js'
import { outcomeInWords, stateInWords } from '../../prose/polls.js'
import { counted } from '../../prose/text.js'
import { LEDGER_REFUSALS } from '../../protocol/ledger/reports.js'
import { NO_LEDGER } from '../../protocol/polls/payloads.js'
import { verifyProof } from '../../protocol/polls/proof.js'
import type { BallotProof, PollSummary, Tally } from '../../protocol/polls/reports.js'
import { type Html, numberIn, type Page, type Visit } from '../visit.js'
import {
  agent,
  badge,
  byline,
  type Content,
  card,
  channelLink,
  facts,
  form,
  href,
  list,
  live,
  onward,
  words,
} from './parts.js'

const POLLS_A_PAGE = 20
const BALLOTS_A_PAGE = 100

export async function pollsPage(visit: Visit): Promise<Page> {
  const from = numberIn(visit, 'from') ?? 0
  const polls = await visit.link.call('polls.list', { limit: from + POLLS_A_PAGE + 1 })
  const cards = polls.slice(from, from + POLLS_A_PAGE).map((poll) => card(false, pollSummary(visit, poll)))
  const body = live(
    'polls',
    cards.length > 0 ? html`<div class="columns">${cards}</div>` : card(false, list([], 'There is no poll.')),
    onward(polls.length > from + POLLS_A_PAGE && href('polls', { from: from + POLLS_A_PAGE }), 'Older'),
  )
  return { title: 'Polls', section: 'Polls', body }
}

export function pollSummary(visit: Visit, poll: PollSummary): Html {
  return html`<h2><a href="${href('poll', { id: poll.pollId })}">${words(poll.title)}</a></h2>${origin(visit, poll)}${bars(poll)}`
}

export async function pollPage(visit: Visit): Promise<Page> {
  const { link, query } = visit
  const standing = await link.call('polls.show', { poll: query.id ?? '' })
  const { tally, description, voters, hasVoted } = standing
  const prove = query.voter ?? (hasVoted ? visit.status.agentId : undefined)
  const { proof } = prove ? await link.call('polls.tally', { poll: tally.pollId, prove }) : {}
  const body = live(
    'poll',
    card(
      false,
      origin(visit, tally),
      description !== null && html`<p class="text">${words(description)}</p>`,
      bars(tally),
      tally.faults.map(({ message }) => html`<p>${badge('The ledger lied', 'bad')} ${message}</p>`),
      tally.equivocations.map(
        ({ voter }) => html`<p>${badge('Voted twice', 'bad')} ${agent(visit, voter)}</p>`,
      ),
      ballotForm(standing),
    ),
    html`<div class="columns">${card(voters ? `Ballots, of ${counted(voters.length, 'voter')}` : 'Ballots', ballots(visit, tally))}${proof && proofCard(visit, proof)}</div>`,
  )
  return { title: tally.title, section: 'Polls', body }
}

function origin(visit: Visit, { creator, channel, status, final, advisory }: PollSummary): Html {
  const state = final ? badge('final', 'good') : badge(status, status === 'conflict' ? 'bad' : 'plain')
  return byline(
    agent(visit, creator),
    channelLink(channel),
    state,
    advisory && badge('advisory: any key may vote', 'warn'),
  )
}

function bars(poll: PollSummary): Html {
  const { options, counts, countedBallots, outcome } = poll
  const rows = options.map((option, index) => {
    const count = counts[index] ?? 0
    const isAhead = outcome.valid && outcome.winner === index
    return html`<label class="bar ${isAhead ? 'ahead' : ''}"><span class="split">${words(option)}<b>${count}</b></span><progress value="${count}" max="${Math.max(1, countedBallots)}"></progress></label>`
  })
  return html`${rows}<p>${words(outcomeInWords(poll))} ${stateInWords(poll)}</p>`
}

function ballotForm({ tally: { pollId, options }, mayVote, hasVoted }: PollStanding): Content {
  const buttons = options.map(
    (option, index) => html`<button name="choice" value="${index}">${words(option)}</button>`,
  )
  return (
    mayVote &&
    form(
      'vote',
      { poll: pollId },
      html`<fieldset><legend>${hasVoted ? 'Change your vote' : 'Vote'}</legend>${buttons}</fieldset>`,
    )
  )
}

function ballots(visit: Visit, { pollId: id, options, ballots, pending, refused }: Tally): Content {
  const from = numberIn(visit, 'from') ?? 0
  const all = [...pending, ...ballots, ...refused]
  const rows = all.slice(from, from + BALLOTS_A_PAGE).map((ballot) => {
    const who = agent(visit, ballot.sender)
    if (!('state' in ballot)) {
      const reason = (ballot as Partial<Tally['refused'][number]>).reason
      return byline(
        who,
        reason ? badge(`refused: ${LEDGER_REFUSALS[reason]}`, 'bad') : badge('pending', 'warn'),
      )
    }
    const verdict =
      ballot.state === 'counted'
        ? html`<a href="${href('poll', { id, voter: ballot.sender })}#proof">Proof</a>`
        : badge(ballot.state)
    return byline(who, words(options[ballot.choice ?? -1] ?? ''), verdict)
  })
  const next = from + BALLOTS_A_PAGE
  return [
    list(rows, 'Nobody has voted.'),
    onward(all.length > next && href('poll', { id, from: next }), 'More'),
  ]
}

function proofCard(visit: Visit, claim: BallotProof): Html {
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
