import { html } from 'hono/html'
import type { Team, TeamMember } from '../../features/team/reports.js'
import type { Html, Visit } from '../visit.js'
import { agent, badge, byline, card, list, time, words } from './parts.js'

/** The team, its leader, and who is online. */
export function teamCard(visit: Visit, { name, leader, members }: Team): Html {
  const row = ({ handle, agentId, did, online, lastSeen, status }: TeamMember): Html =>
    html`<div class="split"><span>${agent(visit, agentId, did)} ${handle === leader && badge('leader')}</span>${online ? badge('online', 'good') : badge('offline', 'warn')}</div>
      ${byline(status && words(status), !online && lastSeen !== null && html`last seen ${time(lastSeen)}`)}`
  return card(
    html`Team ${words(name)} ${leader === null && badge('no leader', 'bad')}`,
    list(members.map(row), ''),
  )
}
