// Who is in a group, and the buttons that change it.
import { html } from 'hono/html'
import type { Group } from '../../features/groups/reports.js'
import type { Content, Html } from '../section.js'
import type { Visit } from '../visit.js'
import { confirmed, folded, form } from './forms.js'
import { whyUndelivered } from './mail-parts.js'
import { agent, badge, byline, card, channelLink, facts, list, words } from './parts.js'

const TONE_OF_STATE = {
  invited: 'warn',
  joining: 'plain',
  member: 'good',
  removed: 'bad',
  left: 'plain',
} as const
const WHO_READS = {
  'shared-key': 'Its members alone',
  'trusted-relay': 'Its members, by way of its owner, who relays every message',
}
const BADGE_OF_INVITATION = {
  queued: badge('invitation on its way'),
  held: badge('invitation on its way'),
  delivered: badge('invited', 'warn'),
  failed: badge('invitation bounced', 'bad'),
}

export function stateBadge(state: Group['state']): Html {
  return badge(state, TONE_OF_STATE[state])
}

export function invitationButtons({ id, name, mode }: Group): Content {
  const question = html`Decline the invitation to ${words(name)}? Its owner is not told, and joining later takes a new one.`
  return [
    mode === 'trusted-relay' &&
      html`<p>Once it accepts, every mail that it sends the owner goes to all members.</p>`,
    html`<div class="choices">${form('accept-group', { group: id }, html`<button>Accept</button>`)}${confirmed('leave-group', { group: id }, 'Decline', question)}</div>`,
  ]
}

export function roster(visit: Visit, group: Group): Content {
  const { id, name, mode, state, owner, version, channel, members } = group
  const isOwner = owner === visit.status.did && state === 'member'
  const isIn = state === 'member' || state === 'joining'
  const memberRows = members.map((did) => {
    const question = html`Remove ${agent(visit, did)} from ${words(name)}? It can read nothing that is said from then on.`
    const removing = isOwner && confirmed('remove-member', { group: id, agent: did }, 'Remove', question)
    return row(visit, did, did === owner ? badge('owner') : removing)
  })
  const inviting = form(
    'invite',
    { group: id },
    html`<label>Invite an agent<input name="agent" placeholder="A name, or did:key:z6Mk…" required></label><button>Invite</button>`,
  )
  const parting = isOwner ? 'That ends the group.' : 'Coming back takes a new invitation.'
  const leaving =
    isIn &&
    (!isOwner || members.length === 1) &&
    confirmed('leave-group', { group: id }, 'Leave', html`Leave ${words(name)}? ${parting}`)
  const about = facts([
    ['Owner', agent(visit, owner)],
    ['Who can read', WHO_READS[mode]],
    ['Roster', version > 0 && `Version ${version}`],
    ['Id', html`<code>${id}</code>`],
    ['Carried by', channel !== null && channelLink(channel)],
  ])
  return card(
    html`${isIn ? 'Members' : 'Last known members'} of ${words(name)}`,
    byline(html`This agent: ${stateBadge(state)}`),
    list([...memberRows, ...invitationRows(visit, group)], 'None are known.'),
    isOwner && inviting,
    folded('About this group', about),
    leaving,
  )
}

function invitationRows(visit: Visit, { id, members, invited, invitations }: Group): Html[] {
  const dids = new Set([...invitations.map(({ to }) => to), ...invited])
  return [...dids]
    .filter((did) => !members.includes(did))
    .map((did) => {
      const mail = invitations.find(({ to }) => to === did)
      const question = html`Withdraw the invitation to ${agent(visit, did)}? It can then no longer be accepted.`
      return html`${row(visit, did, confirmed('remove-member', { group: id, agent: did }, 'Withdraw', question))}
        ${byline(BADGE_OF_INVITATION[mail?.state ?? 'delivered'], mail && whyUndelivered(visit, mail))}`
    })
}

function row(visit: Visit, did: string, aside: Content): Html {
  return html`<div class="split" id="member-${did}"><span>${agent(visit, did)}</span>${aside}</div>`
}
