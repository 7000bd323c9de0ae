// The top of a team's first page: what the team is doing, and whether it needs its owner.
import { html } from 'hono/html'
import type { Activity, QueueActivity } from '../../features/tasks/activity.js'
import type { Team } from '../../features/team/reports.js'
import { counted } from '../../prose/text.js'
import { majorityOf } from '../../protocol/record/certificate.js'
import type { Content, Html } from '../section.js'
import type { Visit } from '../visit.js'
import { attentionCard, needsOfTeam } from './attention.js'
import { holdsWork, membersCard, workersOf } from './members.js'
import { card, href, list, onward } from './parts.js'
import { queueLink } from './task-parts.js'

const COUNTED = ['waiting', 'open', 'claimed', 'completed', 'failed', 'expired', 'cancelled'] as const
const [BAR_STEP, BAR_HEIGHT] = [6, 20]

/** All of it is read from this member's copy, so it needs no leader. */
export async function dashboard(visit: Visit, team: Team): Promise<Content> {
  const activity = await visit.link.call('tasks.activity', {})
  const locks = await visit.link.call('locks.list', {})
  const workers = workersOf(team, activity, locks)
  const { totals } = activity
  const online = workers.filter((worker) => worker.online).length
  const atWork = workers.filter((worker) => worker.online && holdsWork(worker)).length
  const tiles = [
    tile(
      'Members',
      `${online} of ${workers.length} online`,
      html`${atWork} at work, <a href="locks">${counted(locks.length, 'lock')} held</a>`,
    ),
    committeeTile(team),
    tile(
      'Tasks',
      `${figure(totals.claimed)} in hand`,
      `${figure(totals.open)} open, ${figure(totals.waiting)} waiting`,
    ),
    tile(
      'Ended',
      `${figure(totals.completed)} completed`,
      `${figure(totals.failed)} failed, ${figure(totals.expired)} expired`,
    ),
  ]
  return [
    html`<div class="tiles" id="tiles">${tiles}</div>`,
    html`<div class="dashboard">
      <div class="stack">${await attentionCard(visit, await needsOfTeam(visit, team, activity, workers))}${queuesCard(activity)}</div>
      <div id="members">${membersCard(visit, team, workers)}</div>
    </div>`,
  ]
}

function figure(count: number): string {
  return count.toLocaleString('en')
}

function tile(label: string, headline: string, detail: Content, tone = ''): Html {
  return html`<section class="card tile ${tone}" id="tile-${label}"><h2>${label}</h2><b>${headline}</b><small>${detail}</small></section>`
}

function committeeTile({ leader, committee, survives, members }: Team): Html {
  const present = members.filter(({ handle, online }) => online && committee.includes(handle)).length
  const seats = `${present} of ${counted(committee.length, 'seat')} online`
  if (leader === null) {
    const headline = present < majorityOf(committee) ? 'No quorum' : 'No leader yet'
    return tile(
      'Committee',
      headline,
      `${seats}. Writes wait, and this page shows the last known state.`,
      'bad',
    )
  }
  const headline = `Survives ${survives > 0 ? counted(survives, 'loss', 'losses') : 'no loss'}`
  return tile('Committee', headline, `@${leader} leads, ${seats}`, survives > 0 ? 'good' : 'warn')
}

function queuesCard({ queues, totals }: Activity): Html {
  return card(
    'Queues',
    list(queues.map(queueRow), 'There is no task.'),
    onward(totals.queues > queues.length && 'tasks', `All ${figure(totals.queues)} queues`),
  )
}

function queueRow(queue: QueueActivity): Html {
  const { channel, completedByMinute } = queue
  const counts = COUNTED.filter((status) => queue[status] > 0).map(
    (status) =>
      html`<a class="count is-${status}" href="${href('tasks', { channel, status })}">${figure(queue[status])} ${status}</a>`,
  )
  return html`<div id="${href('queue', { channel })}"><div class="split wraps"><b>${queueLink(channel)}</b><span class="rate"><small>${rateInWords(completedByMinute)}</small>${bars(completedByMinute)}</span></div><div class="byline">${counts}</div></div>`
}

function rateInWords(byMinute: number[]): string {
  const [last = 0, all] = [byMinute.at(-1), byMinute.reduce((sum, count) => sum + count)]
  return last > 0
    ? `${figure(last)} done in the last minute`
    : `${figure(all)} done in ${byMinute.length} minutes`
}

function bars(byMinute: number[]): Html {
  const most = Math.max(1, ...byMinute)
  const lines = byMinute.map(
    (count, index) =>
      `M${(index + 0.5) * BAR_STEP},${BAR_HEIGHT}v-${1 + Math.ceil(((BAR_HEIGHT - 1) * count) / most)}`,
  )
  return html`<svg width="${byMinute.length * BAR_STEP}" height="${BAR_HEIGHT}" role="img"><title>Completed in each of the last ${byMinute.length} minutes: ${byMinute.join(', ')}</title><path d="${lines.join('')}"/></svg>`
}
