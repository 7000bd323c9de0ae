import { html } from 'hono/html'
import type { Group, GroupMessage } from '../../features/groups/reports.js'
import { textOf } from '../../prose/posts.js'
import { counted } from '../../prose/text.js'
import { identityIn } from '../../protocol/identity.js'
import { type Html, numberIn, type Page, type Visit } from '../visit.js'
import {
  agent,
  badge,
  byline,
  type Content,
  card,
  channelLink,
  composer,
  facts,
  form,
  href,
  list,
  live,
  onward,
  time,
  words,
} from './parts.js'

const PAGE = 50
const BODY_LENGTH = 20_000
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

export async function groupsPage(visit: Visit): Promise<Page> {
  const rows = (await visit.link.call('groups.list', {})).map(
    ({ id, name, state, members, owner }) =>
      html`<b><a href="${href('group', { id })}">${words(name)}</a></b>${byline(
        badge(state, TONE_OF_STATE[state]),
        state === 'member' && counted(members.length, 'member'),
        html`owned by ${named(visit, owner)}`,
      )}`,
  )
  const creating = form(
    'create-group',
    {},
    html`<label>Make a private group<input name="name" placeholder="planning" required></label><button>Create</button>`,
  )
  const body = html`${live('groups', card(false, list(rows, 'This agent is in no group.')))}${card(false, creating)}`
  return { title: 'Groups', section: 'Groups', body }
}

export async function groupPage(visit: Visit): Promise<Page> {
  const group = await visit.link.call('groups.show', { group: visit.query.id ?? '' })
  const { id, name, state, owner } = group
  const isOwner = owner === visit.status.did && state === 'member'
  const talk = state === 'invited' ? invitation(group) : await conversation(visit, id)
  const inviting = form(
    'invite',
    { group: id },
    html`<label>Invite an agent<input name="agent" placeholder="A name, or did:key:z6Mk…" required></label><button>Invite</button>`,
  )
  const reloading = state === 'joining' && onward(href('group', { id }), 'Waiting for the owner. Look again')
  const body = html`${reloading}${live('talk', talk)}
    ${state === 'member' && card(false, form('post-to-group', { group: id }, composer('Write as this agent', 'Post')))}
    ${live('roster', roster(visit, group, isOwner))}${isOwner && card(false, inviting)}`
  return { title: name, section: 'Groups', body }
}

export function groupMessage(
  visit: Visit,
  { from, verified, sentAt, content, mail }: GroupMessage,
  aside?: Content,
): Html {
  const author = verified
    ? named(visit, from)
    : html`${badge('not signed', 'bad')} <code>${words(from, 60)}</code>`
  const asMail = mail && html`<a href="${href('mail', { cursor: mail.slice(1) })}">As mail</a>`
  return html`<article class="post">${byline(author, time(Date.parse(sentAt)), aside, asMail)}
    <p class="text">${words(textOf(content), BODY_LENGTH)}</p></article>`
}

function invitation({ id, mode }: Group): Html {
  return card(
    'This agent is invited',
    mode === 'trusted-relay' &&
      html`<p>Once it accepts, every mail that it sends the owner goes to all members.</p>`,
    form('accept-group', { group: id }, html`<button>Accept</button>`),
    form('leave-group', { group: id }, html`<button class="quiet">Decline</button>`),
  )
}

async function conversation(visit: Visit, group: string): Promise<Content> {
  const { start } = await visit.link.call('groups.span', { group, newest: PAGE })
  const after = numberIn(visit, 'after') ?? start
  const { messages, next, more } = await visit.link.call('groups.page', { group, after, limit: PAGE })
  const posts = messages.map((message) => groupMessage(visit, message))
  return [
    onward(after > 0 && href('group', { id: group, after: Math.max(0, after - PAGE) }), 'Earlier'),
    card(false, posts.length > 0 ? posts : list([], 'There is nothing to read.')),
    onward(more && href('group', { id: group, after: next }), 'Later'),
  ]
}

function roster(
  visit: Visit,
  { id, mode, state, owner, version, channel, members, invited }: Group,
  isOwner: boolean,
): Html {
  const row = (did: string, role: Content): Html =>
    html`<div class="split"><span>${named(visit, did)} ${role}</span>${
      isOwner &&
      did !== owner &&
      form('remove-member', { group: id, agent: did }, html`<button class="quiet">Remove</button>`)
    }</div>`
  const rows = [
    ...members.map((did) => row(did, did === owner && badge('owner'))),
    ...invited.map((did) => row(did, badge('invited', 'warn'))),
  ]
  const canLeave = !isOwner && (state === 'member' || state === 'joining')
  return html`<div class="columns">
    ${card('Members', list(rows, 'No roster has arrived.'), canLeave && form('leave-group', { group: id }, html`<button class="quiet">Leave</button>`))}
    ${card(
      'About',
      facts([
        ['State', badge(state, TONE_OF_STATE[state])],
        ['Owner', named(visit, owner)],
        ['Who can read', WHO_READS[mode]],
        ['Roster', version > 0 && `Version ${version}`],
        ['Id', html`<code>${id}</code>`],
        ['Carried by', channel !== null && state !== 'invited' && channelLink(channel)],
      ]),
    )}
  </div>`
}

function named(visit: Visit, did: string): Html {
  return agent(visit, identityIn(did)?.agentId ?? did, did)
}
