// What needs the owner.
import { html } from 'hono/html'
import type { Finding } from '../../core/reports.js'
import type { Activity } from '../../features/tasks/activity.js'
import type { Team } from '../../features/team/reports.js'
import { counted } from '../../prose/text.js'
import type { Content, Html } from '../section.js'
import type { Visit } from '../visit.js'
import { holdsWork, type Worker } from './members.js'
import { agent, badge, card, href, list, words } from './parts.js'
import { taskLink } from './task-parts.js'

/** How many of each kind are named. */
const EXAMPLES = 3
/** How many of the newest polls are looked at. */
const POLLS_EXAMINED = 30

export interface Need {
  /** Unique on the page. */
  id: string
  label: string
  tone: 'plain' | 'warn' | 'bad'
  text: Content
}

/** `ofTeam` come first. */
export async function attentionCard(visit: Visit, ofTeam: Need[] = []): Promise<Html> {
  const { link } = visit
  const findings = (await link.call('doctor', {})).filter(({ level }) => level !== 'ok')
  const isUrgent = ({ level, check }: Finding): boolean => level === 'problem' || check === 'team'
  const needs = [
    ...findings.filter(isUrgent).map(needOf),
    ...ofTeam,
    ...(await ballotsDue(visit)),
    ...unreadMail(await link.call('mail.count', { unread: true })),
    ...warnings(findings.filter((finding) => !isUrgent(finding))),
  ]
  const rows = needs.map(
    ({ id, label, tone, text }) =>
      html`<div class="need" id="need-${id}">${badge(label, tone)}<div>${text}</div></div>`,
  )
  return card('Needs you', list(rows, 'Nothing needs you.'))
}

export async function needsOfTeam(
  visit: Visit,
  team: Team,
  { totals }: Activity,
  workers: Worker[],
): Promise<Need[]> {
  return [
    ...fragileCommittee(team),
    ...(await endedBadly(visit, 'failed', totals.failed)),
    ...(await endedBadly(visit, 'expired', totals.expired)),
    ...absentWorkers(
      visit,
      workers.filter((worker) => !worker.online && holdsWork(worker)),
    ),
  ]
}

function needOf({ level, check, message }: Finding, index: number): Need {
  return {
    id: `${check}-${level}-${index}`,
    label: level,
    tone: level === 'problem' ? 'bad' : 'warn',
    text: words(message),
  }
}

/** They are folded, since each peer that is away has a long one. */
function warnings(findings: Finding[]): Need[] {
  if (findings.length === 0) return []
  const text = html`<details id="warnings"><summary>The doctor has ${counted(findings.length, 'warning')}</summary>${findings.map(({ message }) => html`<p>${words(message)}</p>`)}</details>`
  return [{ id: 'warnings', label: 'warning', tone: 'warn', text }]
}

/** The doctor speaks of a committee that has no leader, or too few seats to survive any loss. */
function fragileCommittee({ leader, committee, survives }: Team): Need[] {
  if (leader === null || committee.length < 3 || survives > 0) return []
  const text = 'The committee survives no more losses. If another seat goes, nothing can be written.'
  return [{ id: 'committee', label: 'committee', tone: 'bad', text }]
}

async function endedBadly({ link }: Visit, status: 'failed' | 'expired', count: number): Promise<Need[]> {
  if (count === 0) return []
  const tasks = await link.call('tasks.page', { status, skip: 0, limit: Math.min(count, EXAMPLES) })
  const text = examples(tasks.map(taskLink), count, href('tasks', { status }))
  return [{ id: status, label: status, tone: status === 'failed' ? 'bad' : 'warn', text }]
}

function absentWorkers(visit: Visit, absent: Worker[]): Need[] {
  const lines = absent.slice(0, EXAMPLES).map(({ agentId, did, inHand: { count }, locks: { length } }) => {
    const held = [count > 0 && counted(count, 'task'), length > 0 && counted(length, 'lock')]
    return html`${agent(visit, agentId, did)} still holds ${held.filter(Boolean).join(' and ')}`
  })
  const text = examples(lines, absent.length, '#members')
  return absent.length > 0 ? [{ id: 'offline', label: 'offline', tone: 'warn', text }] : []
}

async function ballotsDue({ link, team }: Visit): Promise<Need[]> {
  // Only a team keeps its open polls apart. Elsewhere, asking for them would replay every poll that has closed.
  const polls = await link.call('polls.list', { status: team && 'open', limit: POLLS_EXAMINED })
  const open = polls.filter(({ status }) => status === 'open')
  const standings = await Promise.allSettled(
    open.map(({ pollId }) => link.call('polls.show', { poll: pollId })),
  )
  const due = standings.flatMap((each) =>
    each.status === 'fulfilled' && each.value.mayVote && !each.value.hasVoted ? each.value.tally : [],
  )
  const links = due
    .slice(0, EXAMPLES)
    .map(({ pollId, title }) => html`<a href="${href('poll', { id: pollId })}">${words(title)}</a>`)
  return due.length > 0
    ? [{ id: 'polls', label: 'your vote', tone: 'plain', text: examples(links, due.length, 'polls') }]
    : []
}

function unreadMail(count: number): Need[] {
  const text = html`<a href="mailbox">${counted(count, 'unread mail')}</a>`
  return count > 0 ? [{ id: 'mail', label: 'mail', tone: 'plain', text }] : []
}

function examples(lines: Html[], count: number, url: string): Content {
  const more = count - lines.length
  return [
    lines.map((line) => html`<div>${line}</div>`),
    more > 0 && html`<small><a href="${url}">and ${more.toLocaleString('en')} more</a></small>`,
  ]
}
