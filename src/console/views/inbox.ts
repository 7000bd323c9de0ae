import { html } from 'hono/html'
import type { InboxItem } from '../../features/inbox/reports.js'
import { type Html, numberIn, type Page, type Visit } from '../visit.js'
import { groupMessage } from './groups.js'
import { mailSummary } from './mail.js'
import { badge, card, channelLink, form, href, list, live, onward, words } from './parts.js'
import { pollSummary } from './polls.js'
import { post } from './posts.js'
import { taskSummary } from './tasks.js'

export async function inboxPage(visit: Visit): Promise<Page> {
  const { items, cursor, more } = await visit.link.call('inbox.read', { after: numberIn(visit, 'after') })
  const rows = items.map(
    (item) =>
      html`<div class="item"><div>${badge(kindOf(item))}</div><div>${summaryOf(visit, item)}</div></div>`,
  )
  const clearing = form(
    'ack-inbox',
    { cursor },
    html`<button class="quiet">Clear up to here, for the agent too</button>`,
  )
  const body = live(
    'inbox',
    card(false, list(rows, 'Nothing is waiting.'), items.length > 0 && clearing),
    onward(more && href('inbox', { after: cursor }), 'Later'),
  )
  return { title: 'Inbox', section: 'Inbox', body }
}

function kindOf(item: InboxItem): string {
  if (item.kind === 'pollEnd') return 'poll ended'
  return item.kind === 'task' ? `task ${item.task.status}` : item.kind
}

function summaryOf(visit: Visit, item: InboxItem): Html {
  if (item.kind === 'mail') return mailSummary(visit, item.mail)
  if (item.kind === 'group') {
    const { message, groupName } = item
    return groupMessage(
      visit,
      message,
      html`<a href="${href('group', { id: message.group })}">${words(groupName)}</a>`,
    )
  }
  if (item.kind === 'poll' || item.kind === 'pollEnd') return pollSummary(visit, item.poll)
  if (item.kind === 'task') return taskSummary(visit, item.task)
  return post(visit, item.entry, false, channelLink(item.entry.envelope.channel))
}
