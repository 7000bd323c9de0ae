// One mail, received or sent, among the others of its thread.
import { html } from 'hono/html'
import { groupRelayedBy } from '../../features/groups/library.js'
import { isUnderWay, type Mail, type SentMail } from '../../features/mail/reports.js'
import { counted, inert } from '../../prose/text.js'
import { RookeryError, unlessNotFound } from '../../protocol/errors.js'
import { identityIn } from '../../protocol/identity.js'
import type { Json } from '../../protocol/json.js'
import type { Content, Html, Page } from '../section.js'
import { numberIn, textInQuery, type Visit } from '../visit.js'
import { attachmentList, FETCH_POLL_MS, fileName, isFetching } from './attachments.js'
import { composer, confirmed, form } from './forms.js'
import {
  authorIn,
  DELIVERY_POLL_MS,
  deliveryBadge,
  mailAt,
  party,
  subjectOf,
  whyUndelivered,
} from './mail-parts.js'
import { agent, badge, byline, facts, handleOf, href, list, time, words } from './parts.js'
import { receivedInWords, sentInWords } from './protocol-mail.js'
import { preview, whole } from './rich-text.js'

/** How many mails are shown on each side of the marked one. */
const AROUND = 20

type AnyMail = Mail | SentMail

/** Opening it marks nothing as read, since the agent may have yet to act on the mail. */
export async function mailPage(visit: Visit): Promise<Page> {
  const mail = await mailAt(visit.link, numberIn(visit, 'cursor'))
  const page = await threadAround(visit, mail)
  const refreshMs = isFetching(visit.link, mail) ? FETCH_POLL_MS : page.refreshMs
  return { ...page, footer: await answering(visit, mail), refreshMs }
}

export async function sentPage(visit: Visit): Promise<Page> {
  const sent = await visit.link.call('mail.sent', { id: textInQuery(visit, 'id') })
  if (sent.deleted) throw new RookeryError('not_found', 'This mail has been deleted.')
  return threadAround(visit, sent)
}

async function threadAround(visit: Visit, chosen: AnyMail): Promise<Page> {
  const id = 'state' in chosen ? chosen.id : `#${chosen.cursor}`
  const found = (await visit.link.call('mail.thread', { id }).catch(unlessNotFound)) ?? []
  const thread = found.filter(({ threadId }) => threadId === chosen.threadId)
  // Only the newest mail of a long thread is found.
  if (!thread.some((each) => urlOf(each) === urlOf(chosen))) thread.unshift(chosen)
  const at = thread.findIndex((each) => urlOf(each) === urlOf(chosen))
  const [start, end] = [Math.max(0, at - AROUND), at + AROUND + 1]
  const shown = thread.slice(start, end)
  const articles = await Promise.all(shown.map((each) => article(visit, each, each === thread[at])))
  const [earlier, later] = [thread[start - 1], thread[end]]
  return {
    title: subjectOf(chosen),
    section: 'Mail',
    body: [
      earlier && html`<p class="pager"><a href="${urlOf(earlier)}">Earlier</a></p>`,
      html`<section class="card mails" id="posts">${articles}</section>`,
      later &&
        html`<p class="pager"><a href="${urlOf(later)}">${counted(thread.length - end, 'later mail')}</a></p>`,
    ],
    refreshMs: shown.some((each) => 'state' in each && isUnderWay(each)) ? DELIVERY_POLL_MS : undefined,
  }
}

function urlOf(mail: AnyMail): string {
  return 'state' in mail ? href('sent', { id: mail.id }) : href('mail', { cursor: mail.cursor })
}

async function article(visit: Visit, mail: AnyMail, isChosen: boolean): Promise<Html> {
  const parts = 'state' in mail ? sent(visit, mail, isChosen) : await received(visit, mail, isChosen)
  const marks = isChosen ? html`class="post chosen" tabindex="-1" autofocus` : html`class="post"`
  return html`<article id="${urlOf(mail)}" ${marks}>${parts}</article>`
}

async function received(visit: Visit, mail: Mail, isChosen: boolean): Promise<Content> {
  const { cursor, verified, encrypted, receivedAt, wrapped, attachments, owner, unread, content } = mail
  const head = byline(
    party(visit, mail),
    time(receivedAt),
    unread && badge('unread', 'warn'),
    isChosen && verified && badge('signed', 'good'),
    encrypted ? isChosen && badge('encrypted', 'good') : badge('in the clear', 'warn'),
    !isChosen && attachments.length > 0 && counted(attachments.length, 'attachment'),
    !isChosen && html`<a href="${urlOf(mail)}">Open</a>`,
  )
  const body = (await receivedInWords(visit, mail, isChosen)) ?? [
    wrapped.map((inner) => byline(html`passes on a message from ${party(visit, inner)}`)),
    text(visit, mail, wrapped.at(-1)?.content ?? content, isChosen),
  ]
  if (!isChosen) return [head, body]
  return [
    head,
    body,
    attachmentList(visit, mail),
    owner?.attested && facts([['Owner', agent(visit, owner.did)]]),
    html`<div class="choices">${unread && form('ack-mail', { cursor }, html`<button class="quiet">Mark as read</button>`)}${confirmed(
      'delete-mail',
      { cursor },
      'Delete',
      'This erases the mail and its attachments from this node, for the agent too. It cannot be undone.',
    )}</div>`,
  ]
}

function sent(visit: Visit, mail: SentMail, isChosen: boolean): Content {
  const { id, to, sentAt, content, filenames = [] } = mail
  const question = isUnderWay(mail)
    ? 'This erases the mail from this node, which stops sending it. It may still arrive.'
    : 'This erases the mail from this node. Its recipient keeps what it has. It cannot be undone.'
  return [
    byline(
      html`${agent(visit, visit.status.did)} to ${agent(visit, to)}`,
      time(sentAt),
      deliveryBadge(mail),
      whyUndelivered(visit, mail),
      !isChosen && html`<a href="${urlOf(mail)}">Open</a>`,
    ),
    content === undefined
      ? list([], 'Its text was not kept. It passed on another mail, or the store was short of room.')
      : (sentInWords(visit, content) ?? text(visit, mail, content, isChosen)),
    facts([
      ['Attached', filenames.length > 0 && filenames.map((name) => html`<div>${fileName(name)}</div>`)],
    ]),
    isChosen && html`<div class="choices">${confirmed('delete-mail', { id }, 'Delete', question)}</div>`,
  ]
}

function text(visit: Visit, mail: AnyMail, content: Json, isChosen: boolean): Content {
  return isChosen ? whole(visit, content, 'state' in mail ? 'sent' : 'mail') : preview(content, urlOf(mail))
}

/** The box for a reply, which names who will get it, or the reason for which there is none. */
async function answering(visit: Visit, mail: Mail): Promise<Html> {
  const author = authorIn(mail)
  if (!author.verified) return list([], 'This mail is not signed, so there is nobody to answer.')
  const group = await groupRelayedBy(visit.link, author.from)
  if (group)
    return html`<p class="empty">${agent(visit, author.from)} cannot be answered in private, since it passes all mail on to the group <a href="${href('group', { id: group.id })}">${words(group.name)}</a>.</p>`
  const name = handleOf(visit, identityIn(author.from)?.agentId ?? '') ?? 'its author'
  const label = author === mail ? 'Answer the marked mail' : `Answer ${inert(name)} alone, and not the group`
  return form('answer-mail', { cursor: mail.cursor }, composer(label, 'Reply'))
}
