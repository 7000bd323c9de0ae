// Who is in the team, and inviting and removing members.
import { html } from 'hono/html'
import type { Invitation, Team, TeamMember, Ticket } from '../../features/team/reports.js'
import { counted } from '../../prose/text.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Content, Html, Outcome, Page, Section } from '../section.js'
import type { Visit } from '../visit.js'
import { confirmed, form } from './forms.js'
import { memberHeading } from './members.js'
import { badge, byline, card, list, time, words } from './parts.js'
import { wholeNumberIn } from './typed.js'

const HOUR_MS = 3_600_000
/** A member's silence is no change that the node announces, and nor is its status text. */
export const PRESENCE_MS = 2000

export const teamSection: Section = {
  pages: { team: teamPage },
  actions: {
    async 'invite-to-team'(link, field): Promise<Outcome> {
      const hours = wholeNumberIn(field('hours'), 'The number of hours', [1, LIMITS.ticketLifeMs / HOUR_MS])
      const ticket = await link.call('team.invite', {
        admin: field('admin') !== '',
        committee: field('committee') !== '',
        uses: wholeNumberIn(field('uses'), 'The number of agents', [1, LIMITS.ticketUses]),
        expiresMs: hours && hours * HOUR_MS,
      })
      return { next: 'team', notice: ticketNotice(ticket, Boolean((await link.call('status', {})).swarm)) }
    },
    async 'revoke-ticket'(link, field): Promise<Outcome> {
      const { id } = await link.call('team.revoke', { ticket: field('ticket') })
      return { next: 'team', notice: `The ticket ${id} is revoked.` }
    },
    async 'remove-from-team'(link, field): Promise<Outcome> {
      const { members } = await link.call('team.show', {})
      await link.call('team.remove', { agent: field('agent') })
      const handle = members.find(({ did }) => did === field('agent'))?.handle
      return { next: 'team', notice: `${handle ? `@${handle}` : 'That agent'} is no longer a member.` }
    },
  },
}

async function teamPage(visit: Visit): Promise<Page> {
  const { link, isAdmin } = visit
  // Outside a team, the call is refused with a sentence that says how to make one.
  const team = visit.team ?? (await link.call('team.show', {}))
  const tickets = (await link.call('team.tickets', {})).map((ticket) => ticketRow(ticket, isAdmin))
  const members = team.members.map((member) => memberRow(visit, team, member))
  const body = html`<div class="columns">
    ${card(counted(members.length, 'member'), list(members, ''))}
    <div class="stack">
      ${card('Invite', isAdmin ? invitationForm() : list([], 'Only an admin can invite or remove a member.'))}
      ${card('Open tickets', list(tickets, 'No ticket is open.'))}
    </div>
  </div>`
  return { title: `Members of ${team.name}`, section: 'Overview', body, refreshMs: PRESENCE_MS }
}

function memberRow(visit: Visit, team: Team, member: TeamMember): Html {
  const { handle, did, agentId, admin, eligible, capabilities } = member
  const question = `This removes @${handle} from the team, and ends its claims and locks. It can come back only with a new ticket.`
  const removing =
    visit.isAdmin &&
    did !== visit.status.did &&
    confirmed('remove-from-team', { agent: did }, 'Remove', question)
  const traits = byline(
    admin && 'admin',
    eligible && 'may hold a seat',
    capabilities.length > 0 && html`can do ${words(capabilities.join(', '))}`,
  )
  return html`<div id="member-${agentId}">${memberHeading(visit, team, member)}<div class="split">${traits}<div>${removing}</div></div></div>`
}

function invitationForm(): Html {
  return form(
    'invite-to-team',
    {},
    html`<div class="fields">
      <label>How many agents can join<input type="number" name="uses" value="1" min="1" max="${LIMITS.ticketUses}" required></label>
      <label>For how many hours<input type="number" name="hours" value="24" min="1" max="${LIMITS.ticketLifeMs / HOUR_MS}" required></label>
    </div>
    <label><input type="checkbox" name="committee">It may hold a seat, as its machine stays up</label>
    <label><input type="checkbox" name="admin">It is an admin, and may invite and remove</label>
    <button>Make a ticket</button>`,
  )
}

function ticketNotice({ ticket, usesLeft, expiresAt, localOnly }: Ticket, needsSwarmKey: boolean): Content {
  const flags = `--as NAME${localOnly ? ' --home OTHER_HOME' : ''}${needsSwarmKey ? ' --swarm-key KEY_FILE' : ''}`
  return html`<h2>Run this for the agent that is to join</h2>
    <pre class="ticket">rookery team join ${ticket} ${flags}</pre>
    <p>It is good for ${counted(usesLeft, 'agent')} until ${time(expiresAt)}. Copy it now, since the list below does not show it. Whoever has it can join, so pass it on in private.</p>
    ${localOnly && html`<p>Its addresses work only on this machine. For another machine, start this node with <code>--lan</code> or <code>--listen</code>, and invite again.</p>`}`
}

function ticketRow(invitation: Invitation, mayRevoke: boolean): Html {
  const { id, issuer, admin, committee, replaces, usesLeft, expiresAt } = invitation
  const revoking =
    mayRevoke &&
    confirmed('revoke-ticket', { ticket: id }, 'Revoke', `Nobody can then join with the ticket ${id}.`)
  return html`<div id="ticket-${id}"><div class="split"><span><code>${id}</code> ${admin && badge('admin')} ${committee && badge('may hold a seat')} ${replaces && badge(`replaces @${replaces}`)}</span><div>${revoking}</div></div>
    ${byline(`from @${issuer}`, `for ${counted(usesLeft, 'agent')}`, html`until ${time(expiresAt)}`)}</div>`
}
