import { html } from 'hono/html'
import type { PollStanding } from '../../features/polls/polls.js'
import { outcomeInWords, stateInWords } from '../../prose/polls.js'
import { counted } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { PollSummary } from '../../protocol/polls/reports.js'
import type { Content, Html, Page, Section } from '../section.js'
import { numberIn, textInQuery, type Visit } from '../visit.js'
import { ballotsCard, proofCard, waitingForLedger } from './ballots.js'
import { confirmed, form } from './forms.js'
import { agent, badge, byline, card, channelLink, href, list, onward, words } from './parts.js'
import { openPoll, pollForm } from './poll-form.js'
import { whole } from './rich-text.js'

const POLLS_A_PAGE = 20
/** An open list keeps its polls until more than this many newer ones have come. */
const MOST_NEWER = 100

export const pollsSection: Section = {
  pages: { polls: pollsPage, poll: pollPage },
  actions: {
    'open-poll': openPoll,
    async vote(link, field): Promise<string> {
      const { tally } = await link.call('polls.show', { poll: field('poll') })
      const option = tally.options[Number.parseInt(field('choice'), 10)]
      if (option === undefined) throw new RookeryError('invalid_choice', 'This poll has no such option.')
      await link.call('polls.vote', { poll: tally.pollId, option })
      return href('poll', { id: tally.pollId })
    },
    async 'close-poll'(link, field): Promise<string> {
      const { pollId } = await link.call('polls.close', { poll: field('poll') })
      return href('poll', { id: pollId })
    },
  },
}

/** The query's `top` is the poll that was newest when the list was opened, and `from` counts from there. */
async function pollsPage(visit: Visit): Promise<Page> {
  const from = numberIn(visit, 'from') ?? 0
  const next = from + POLLS_A_PAGE
  const { polls, newer } = await pollsFrom(visit, visit.query.top, next + 1)
  const top = polls[0]?.pollId
  const cards = polls
    .slice(from, next)
    .map((poll) => html`<section class="card" id="poll-${poll.pollId}">${pollSummary(visit, poll)}</section>`)
  const body = [
    card(false, pollForm(visit)),
    cards.length > 0 ? html`<div class="columns">${cards}</div>` : card(false, list([], 'There is no poll.')),
    onward(polls.length > next && href('polls', { top, from: next }), 'Older'),
  ]
  return {
    title: 'Polls',
    section: 'Polls',
    body,
    pinnedUrl: href('polls', { top, from }),
    newer: newer > 0 && { text: `Show ${counted(newer, 'new poll')}`, url: href('polls') },
  }
}

/** At least `count` polls from `top` on, if there are so many, and how many are newer than that one. */
async function pollsFrom(
  { link }: Visit,
  top: string | undefined,
  count: number,
): Promise<{ polls: PollSummary[]; newer: number }> {
  const newest = (limit: number): Promise<PollSummary[]> =>
    link.call('polls.list', { limit: Math.min(limit, LIMITS.listResults) })
  const first = await newest(count)
  if (top === undefined || first[0]?.pollId === top) return { polls: first, newer: 0 }
  const placeIn = (polls: PollSummary[]): number => polls.findIndex(({ pollId }) => pollId === top)
  const more = await newest(count + (placeIn(first) > 0 ? placeIn(first) : MOST_NEWER))
  const newer = placeIn(more) > MOST_NEWER ? 0 : Math.max(0, placeIn(more))
  return { polls: more.slice(newer), newer }
}

export function pollSummary(visit: Visit, poll: PollSummary): Html {
  return html`<h2><a href="${href('poll', { id: poll.pollId })}">${words(poll.title)}</a></h2>${origin(visit, poll)}${bars(poll)}`
}

async function pollPage(visit: Visit): Promise<Page> {
  const { link, query } = visit
  const standing = await link.call('polls.show', { poll: textInQuery(visit, 'id') })
  const { tally, description } = standing
  const { agentId } = visit.status
  const accepted = tally.ballots.find(({ sender, state }) => sender === agentId && state === 'counted')
  const pending = standing.pendingBallots.findLast(({ sender }) => sender === agentId)
  const prove = query.voter ?? accepted?.sender
  const { proof } = prove ? await link.call('polls.tally', { poll: tally.pollId, prove }) : {}
  const ownChoice = (pending ?? accepted)?.choice
  const ownOption = tally.options[ownChoice ?? -1]
  const body = [
    card(
      false,
      origin(visit, tally),
      description !== null && whole(visit, description, 'poll'),
      bars(tally, (choice) => standing.mayVote && voteButton(standing, choice, choice === ownChoice)),
      ownOption !== undefined &&
        html`<p id="own-vote">You voted for <b>${words(ownOption)}</b>.${pending && html` It is not counted yet, and ${waitingForLedger(visit, standing)}.`}</p>`,
      tally.faults.map(({ message }) => html`<p>${badge('The ledger lied', 'bad')} ${message}</p>`),
      tally.equivocations.map(
        ({ voter }) => html`<p>${badge('Voted twice', 'bad')} ${agent(visit, voter)}</p>`,
      ),
      closing(visit, standing),
    ),
    html`<div class="columns">${ballotsCard(visit, standing)}${proof && proofCard(visit, proof)}</div>`,
  ]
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

function bars(poll: PollSummary, beside: (choice: number) => Content = () => false): Html {
  const { options, counts, countedBallots, outcome } = poll
  const rows = options.map((option, index) => {
    const count = counts[index] ?? 0
    const isAhead = outcome.valid && outcome.winner === index
    return html`<div class="poll-option"><label class="bar ${isAhead ? 'ahead' : ''}"><span class="split">${words(option)}<b>${count}</b></span><progress value="${count}" max="${Math.max(1, countedBallots)}"></progress></label>${beside(index)}</div>`
  })
  return html`${rows}<p>${words(outcomeInWords(poll))} ${stateInWords(poll)}</p>`
}

function voteButton({ tally, allowsRevote }: PollStanding, choice: number, isChosen: boolean): Html {
  const ballot = { poll: tally.pollId, choice }
  if (isChosen) return html`<span class="own-choice">Your vote</span>`
  if (allowsRevote) return form('vote', ballot, html`<button>Vote</button>`)
  const question = html`Vote for <b>${words(tally.options[choice] as string)}</b>? The vote cannot be changed.`
  return confirmed('vote', ballot, 'Vote', question)
}

function closing(visit: Visit, standing: PollStanding): Content {
  const { pollId, creator, pending } = standing.tally
  if (standing.mayClose) {
    const question = 'The ballots so far decide the poll, and it cannot be opened again.'
    return confirmed('close-poll', { poll: pollId }, 'Close the poll', question)
  }
  return (
    pending.some(({ sender, action }) => action === 'close' && sender === creator) &&
    html`<p>Its creator has asked to close it. That ${waitingForLedger(visit, standing)}.</p>`
  )
}
