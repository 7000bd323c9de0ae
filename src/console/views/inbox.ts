import { html } from 'hono/html'
import type { InboxItem } from '../../features/inbox/reports.js'
import { counted } from '../../prose/text.js'
import type { Html, Page, Section } from '../section.js'
import { numberIn, type Visit } from '../visit.js'
import { confirmed } from './forms.js'
import { groupMessage } from './groups.js'
import { mailSummary } from './mail.js'
import { badge, capped, card, channelLink, href, list, words } from './parts.js'
import { pollSummary } from './polls.js'
import { post } from './posts.js'
import { taskSummary } from './tasks.js'

const PAGE = 50
const MOST_COUNTED = 999

export const inboxSection: Section = {
  pages: { inbox: inboxPage },
  actions: {
    async 'ack-inbox'(link, field): Promise<string> {
      await link.call('inbox.ack', { cursor: Number(field('cursor')) })
      return href('inbox')
    },
  },
}

/** Items that arrive while it is open are not added, so its button clears only what the owner has been shown. */
async function inboxPage(visit: Visit): Promise<Page> {
  const { link } = visit
  const [after = 0, upTo = Infinity] = ['after', 'upTo'].map((name) => numberIn(visit, name))
  const items = (await link.call('inbox.read', { after, limit: PAGE })).items.filter(
    ({ cursor }) => cursor <= upTo,
  )
  const cursor = upTo < Infinity ? upTo : items.at(-1)?.cursor
  const rows = items.map(
    (item) =>
      html`<div class="item" id="item-${item.cursor}"><div>${badge(kindOf(item))}</div><div>${summaryOf(visit, item)}</div></div>`,
  )
  const question = `This clears ${after > 0 ? 'these items and those on the earlier pages' : counted(items.length, 'item')} for the agent too, and marks their mail as read.`
  const clearing =
    cursor && items.length > 0 && confirmed('ack-inbox', { cursor }, 'Clear up to here', question)
  const later = cursor ? await link.call('inbox.count', { after: cursor, limit: MOST_COUNTED + 1 }) : 0
  return {
    title: 'Inbox',
    section: 'Inbox',
    body: card(
      false,
      list(rows, later > 0 ? 'These have been dealt with.' : 'Nothing is waiting.'),
      clearing,
    ),
    pinnedUrl: href('inbox', { after, upTo: cursor }),
    newer: later > 0 && {
      text: `Show ${capped(later, MOST_COUNTED)} more`,
      url: href('inbox', { after: items.length + later > PAGE ? cursor : after || undefined }),
    },
  }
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
  return post(visit, item.entry, { aside: channelLink(item.entry.envelope.channel) })
}
