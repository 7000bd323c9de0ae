// The list of groups, each group's page, and what their forms do.
import { html } from 'hono/html'
import { untilRelayed } from '../../features/groups/library.js'
import type { Group } from '../../features/groups/reports.js'
import { isUnderWay } from '../../features/mail/reports.js'
import { counted } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import { type Html, type Outcome, type Page, type Section, textIn } from '../section.js'
import { textInQuery, type Visit } from '../visit.js'
import { composer, form } from './forms.js'
import { conversation, messagePage } from './group-conversation.js'
import { invitationButtons, roster, stateBadge } from './group-members.js'
import { DELIVERY_POLL_MS } from './mail-parts.js'
import { agent, byline, card, href, list, words } from './parts.js'

export { groupMessage } from './group-conversation.js'

/** Long enough for an owner that is online to answer. The page shows a later answer when it comes. */
const ACCEPT_WAIT_MS = 2000

export const groupsSection: Section = {
  pages: { groups: groupsPage, group: groupPage, 'group-message': messagePage },
  actions: {
    async 'create-group'(link, field): Promise<string> {
      if (field('name').trim() === '') throw new RookeryError('invalid_input', 'Give the group a name.')
      return href('group', { id: (await link.call('groups.create', { name: field('name') })).id })
    },

    async invite(link, field): Promise<string> {
      if (field('agent').trim() === '') throw new RookeryError('invalid_input', 'Say whom to invite.')
      await link.call('groups.invite', { group: field('group'), agent: field('agent'), waitMs: 0 })
      return href('group', { id: field('group') })
    },

    async 'accept-group'(link, field): Promise<string> {
      const { id } = await link.call('groups.accept', { group: field('group'), waitMs: ACCEPT_WAIT_MS })
      return href('group', { id })
    },

    async 'remove-member'(link, field): Promise<string> {
      await link.call('groups.remove', { group: field('group'), agent: field('agent') })
      return href('group', { id: field('group') })
    },

    async 'leave-group'(link, field): Promise<string> {
      await link.call('groups.leave', { group: field('group') })
      return href('groups')
    },

    async 'post-to-group'(link, field): Promise<string> {
      await untilRelayed(
        link,
        await link.call('groups.post', { group: field('group'), content: textIn(field) }),
      )
      return href('group', { id: field('group') })
    },

    async 'retract-in-group'(link, field): Promise<Outcome> {
      await link.call('groups.retract', { group: field('group'), id: `#${field('at')}` })
      return { next: href('group', { id: field('group') }), notice: 'The post is retracted.' }
    },
  },
}

async function groupsPage(visit: Visit): Promise<Page> {
  const rows = (await visit.link.call('groups.list', {})).map(
    ({ id, name, state, members, owner }) =>
      html`<div id="group-${id}"><b><a href="${href('group', { id })}">${words(name)}</a></b>${byline(
        stateBadge(state),
        state === 'member' && counted(members.length, 'member'),
        html`owned by ${agent(visit, owner)}`,
      )}</div>`,
  )
  const creating = form(
    'create-group',
    {},
    html`<label>Make a private group<input name="name" placeholder="planning" required></label><button>Create</button>`,
  )
  const body = [card(false, list(rows, 'This agent is in no group.')), card(false, creating)]
  return { title: 'Groups', section: 'Groups', body }
}

async function groupPage(visit: Visit): Promise<Page> {
  const group = await visit.link.call('groups.show', { group: textInQuery(visit, 'id') })
  const page = { title: group.name, section: 'Groups' }
  if (group.state === 'invited') {
    const invitation = card(
      'This agent is invited',
      html`<p>${agent(visit, group.owner)} owns this group.</p>`,
      invitationButtons(group),
    )
    return { ...page, body: invitation }
  }
  const { body, refreshMs, ...place } = await conversation(visit, group)
  return {
    ...page,
    ...place,
    body: html`<div class="group-page"><div class="stack group-side">${roster(visit, group)}</div><div class="stack">${body}</div></div>`,
    footer: writingBox(group),
    refreshMs: group.invitations.some(isUnderWay) ? DELIVERY_POLL_MS : refreshMs,
  }
}

function writingBox({ id, state }: Group): Html {
  if (state === 'member') return form('post-to-group', { group: id }, composer('Write as this agent', 'Post'))
  if (state === 'joining')
    return html`<p class="empty">This agent has accepted, and can write once the owner admits it. <a href="${href('group', { id })}">Look again</a></p>`
  const cause = state === 'left' ? 'has left' : 'was removed from'
  return list([], `This agent ${cause} the group. Coming back takes a new invitation.`)
}
