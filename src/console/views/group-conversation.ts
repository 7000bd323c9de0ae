// What is said in a group.
import { html } from 'hono/html'
import type { Group, GroupMessage } from '../../features/groups/reports.js'
import { isUnderWay } from '../../features/mail/reports.js'
import { COPIES_MAY_REMAIN } from '../../prose/posts.js'
import { counted } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Content, Html, Page } from '../section.js'
import { numberIn, textInQuery, type Visit } from '../visit.js'
import { POSTS_A_PAGE } from './channel-window.js'
import { confirmed } from './forms.js'
import { DELIVERY_POLL_MS, party, whyUndelivered } from './mail-parts.js'
import { badge, byline, card, href, list, time, words } from './parts.js'
import type { PostOptions } from './posts.js'
import { preview, whole } from './rich-text.js'

/** An open page takes new messages until it has this many. After that it only says how many more there are. */
const MOST_SHOWN = 4 * POSTS_A_PAGE

/** By default it opens at the newest message. The query's `at` is one to open at, and `after` or `before` begins or ends the page. */
export async function conversation(
  visit: Visit,
  group: Group,
): Promise<Pick<Page, 'body' | 'pinnedUrl' | 'newer' | 'refreshMs'>> {
  const { link } = visit
  const { id } = group
  const [at, after] = ['at', 'after'].map((name) => numberIn(visit, name))
  const { tip } = await link.call('groups.span', { group: id })
  // What arrives from here on is left for the next refresh.
  const messages = (await shownOf(visit, id)).filter(({ cursor }) => cursor <= tip)
  const [first, end] = [messages[0]?.cursor ?? (after ?? 0) + 1, messages.at(-1)?.cursor ?? after ?? 0]
  const hasEarlier = (await link.call('groups.newest', { group: id, before: first, limit: 1 })).length > 0
  const [newest] = await link.call('groups.newest', { group: id, before: tip + 1, limit: 1 })
  const hasLater = (newest?.cursor ?? 0) > end
  const here = (query: Parameters<typeof href>[1] = {}): string => href('group', { id, ...query })
  const posts = messages.map((message) =>
    article(visit, message, { isChosen: message.cursor === at, aside: retracting(visit, group, message) }),
  )
  const opensAtEnd = after === undefined && !messages.some(({ cursor }) => cursor === at)
  return {
    body: [
      hasEarlier &&
        html`<p class="pager"><a href="${here({ after: 0 })}">First</a><a href="${here({ before: first })}">Earlier</a></p>`,
      html`<section class="card" id="posts">${posts.length > 0 ? posts : list([], 'There is nothing to read.')}</section>`,
      hasLater &&
        html`<p class="pager"><a href="${here({ after: end })}">Later</a><a href="${here()}">Newest</a></p>`,
      html`<div id="end" tabindex="-1" ${opensAtEnd && 'autofocus'}></div>`,
    ],
    pinnedUrl: here({ after: first - 1, before: hasLater ? end + 1 : undefined, at, pinned: 1 }),
    newer: hasLater && { text: `${counted(tip - end, 'newer post')} ↓`, url: here() },
    refreshMs: messages.some(({ delivery }) => isUnderWay(delivery)) ? DELIVERY_POLL_MS : undefined,
  }
}

async function shownOf(visit: Visit, group: string): Promise<GroupMessage[]> {
  const [at, after, before] = ['at', 'after', 'before'].map((name) => numberIn(visit, name))
  const upTo = async (before: number | undefined, limit: number): Promise<GroupMessage[]> =>
    (await visit.link.call('groups.newest', { group, before, limit })).reverse()
  const from = async (after: number, limit: number): Promise<GroupMessage[]> =>
    (await visit.link.call('groups.page', { group, after, limit })).messages.filter(
      ({ cursor }) => cursor < (before ?? Infinity),
    )
  if (after !== undefined) return from(after, visit.query.pinned === undefined ? POSTS_A_PAGE : MOST_SHOWN)
  if (at === undefined) return upTo(before, POSTS_A_PAGE)
  return [...(await upTo(at + 1, POSTS_A_PAGE / 2)), ...(await from(at, POSTS_A_PAGE / 2))]
}

/** One message, whole. */
export async function messagePage(visit: Visit): Promise<Page> {
  const group = await visit.link.call('groups.show', { group: textInQuery(visit, 'id') })
  const at = numberIn(visit, 'at') || 1
  const [message] = await visit.link.call('groups.newest', { group: group.id, before: at + 1, limit: 1 })
  if (message?.cursor !== at)
    throw new RookeryError('not_found', 'The group has no such post. It may have been retracted.')
  return {
    title: group.name,
    section: 'Groups',
    body: [
      byline(html`<a href="${href('group', { id: group.id, at })}">Show in ${words(group.name)}</a>`),
      card(false, article(visit, message, { isWhole: true, aside: retracting(visit, group, message) })),
    ],
  }
}

/** A message outside its group's page. */
export function groupMessage(visit: Visit, message: GroupMessage, aside?: Content): Html {
  return article(visit, message, { aside })
}

function article(visit: Visit, message: GroupMessage, { isChosen, isWhole, aside }: PostOptions): Html {
  const { group, cursor, sentAt, content, mail, retracted, delivery } = message
  const url = href('group-message', { id: group, at: cursor })
  const head = byline(
    party(visit, message),
    time(Date.parse(sentAt)),
    retracted && badge('retracted a post'),
    delivery?.state === 'failed' && badge('not sent', 'bad'),
    isUnderWay(delivery) && badge('not yet with the relay', 'warn'),
    delivery && whyUndelivered(visit, delivery),
    aside,
    mail && html`<a href="${href('mail', { cursor: mail.slice(1) })}">As mail</a>`,
  )
  const marks = isChosen ? html`class="post chosen" tabindex="-1" autofocus` : html`class="post"`
  return html`<article id="${url}" ${marks}>${head}${isWhole ? whole(visit, content, 'group-message') : preview(content, url)}</article>`
}

/** What has gone through a trusted relay is mail, which cannot be taken back. */
function retracting({ status }: Visit, { id, mode, state }: Group, message: GroupMessage): Content {
  const isOwn = message.from === status.did && !message.retracted
  return (
    isOwn &&
    mode === 'shared-key' &&
    state !== 'left' &&
    confirmed('retract-in-group', { group: id, at: message.cursor }, 'Retract', [
      'This cannot be undone. ',
      COPIES_MAY_REMAIN,
    ])
  )
}
