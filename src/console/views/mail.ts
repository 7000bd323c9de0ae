// The mailbox: what has arrived and what was sent, and the form for a new mail.
import { html } from 'hono/html'
import type { Link } from '../../control/link.js'
import { groupRelayedBy } from '../../features/groups/library.js'
import { isUnderWay, type Mail, type SentMail } from '../../features/mail/reports.js'
import { counted } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import { type Content, type Html, type Outcome, type Page, type Section, textIn } from '../section.js'
import { numberIn, type Visit } from '../visit.js'
import { downloadAttachment, fetchAttachment } from './attachments.js'
import { composer, folded, form } from './forms.js'
import {
  authorIn,
  DELIVERY_POLL_MS,
  deliveryBadge,
  mailAt,
  party,
  subjectOf,
  whyUndelivered,
} from './mail-parts.js'
import { mailPage, sentPage } from './mail-thread.js'
import { agent, badge, byline, card, href, list, time, words } from './parts.js'

const PAGE = 30

export const mailSection: Section = {
  pages: { mailbox: mailboxPage, mail: mailPage, sent: sentPage },
  downloads: { attachment: downloadAttachment },
  actions: {
    'fetch-attachment': fetchAttachment,

    async 'send-mail'(link, field): Promise<string> {
      if (field('to').trim() === '') throw new RookeryError('invalid_input', 'Say whom the mail is for.')
      const { did: to } = await link.call('agents.identify', { agent: field('to') })
      await refuseIfRelayed(link, to)
      await link.call('mail.send', { to, subject: field('subject') || undefined, content: textIn(field) })
      return href('mailbox')
    },

    async 'answer-mail'(link, field): Promise<string> {
      const mail = await mailAt(link, Number(field('cursor')))
      const [id, author] = [`#${mail.cursor}`, authorIn(mail)]
      await refuseIfRelayed(link, author.from)
      const sent = await link.call('mail.reply', { id, content: textIn(field), toAuthor: author !== mail })
      await link.call('mail.ack', { id })
      return href('sent', { id: sent.id })
    },

    async 'ack-mail'(link, field): Promise<string> {
      await link.call('mail.ack', { id: `#${field('cursor')}` })
      return href('mailbox')
    },

    async 'delete-mail'(link, field): Promise<Outcome> {
      const id = field('id') || `#${(await mailAt(link, Number(field('cursor')))).cursor}`
      await link.call('mail.delete', { id })
      return { next: href('mailbox'), notice: 'The mail is deleted.' }
    },
  },
}

/** What looks like a private word must not reach a whole group. */
async function refuseIfRelayed(link: Link, to: string): Promise<void> {
  const group = await groupRelayedBy(link, to)
  if (!group) return
  throw new RookeryError(
    'invalid_input',
    `Nothing was sent. ${to} relays the group ${JSON.stringify(group.name)}, so every member would get this. To write to them all, post in the group.`,
  )
}

/**
 * The query's `before` and `sentBefore` end the two lists. An open page keeps the mail that it has, and its `seen` and
 * `sentSeen` are the newest that there were. A list that is empty takes the first mail that comes.
 */
async function mailboxPage(visit: Visit): Promise<Page> {
  const { link } = visit
  const newestReceived = (await link.call('mail.newest', { limit: 1 }))[0]?.cursor ?? 0
  const newestSent = (await link.call('mail.newestSent', { limit: 1 }))[0]?.serial ?? 0
  const [seen, sentSeen] = [
    numberIn(visit, 'seen') || newestReceived,
    numberIn(visit, 'sentSeen') || newestSent,
  ]
  const ends = { before: numberIn(visit, 'before'), sentBefore: numberIn(visit, 'sentBefore') }
  const received = await link.call('mail.newest', { before: ends.before ?? seen + 1, limit: PAGE })
  const sent = await link.call('mail.newestSent', { before: ends.sentBefore ?? sentSeen + 1, limit: PAGE })
  const [before, sentBefore] = [received.at(-1)?.cursor ?? 1, sent.at(-1)?.serial ?? 1]
  const hasOlder = (await link.call('mail.newest', { before, limit: 1 })).length > 0
  const pager = (end: keyof typeof ends, older: number | false): Content =>
    (ends[end] !== undefined || older) &&
    html`<p class="pager">${ends[end] !== undefined && html`<a href="${href('mailbox', { ...ends, [end]: undefined })}">Newest</a>`}${older && html`<a href="${href('mailbox', { ...ends, [end]: older })}">Older</a>`}</p>`
  const receivedRows = received.map(
    (mail) => html`<div id="mail-${mail.cursor}">${mailSummary(visit, mail)}</div>`,
  )
  const sentRows = sent
    .filter(({ deleted }) => !deleted)
    .map((mail) => html`<div id="sent-${mail.serial}">${sentSummary(visit, mail)}</div>`)
  const news = newestReceived > seen ? 'Show new mail' : newestSent > sentSeen && 'Show newly sent mail'
  return {
    title: 'Mail',
    section: 'Mail',
    body: [
      card(false, folded('New mail', writing(''))),
      html`<div class="columns">
        ${card('Received', list(receivedRows, 'There is no mail.'), pager('before', hasOlder && before))}
        ${card('Sent', list(sentRows, 'There is no sent mail.'), pager('sentBefore', sentBefore > 1 && sentBefore))}
      </div>`,
    ],
    pinnedUrl: href('mailbox', { ...ends, seen, sentSeen }),
    newer: news && { text: news, url: href('mailbox') },
    refreshMs: sent.some(isUnderWay) ? DELIVERY_POLL_MS : undefined,
  }
}

export function mailForm(to: string): Html {
  return card('New mail', writing(to))
}

/** `draft` only keeps the drafts to different agents apart. */
function writing(to: string): Html {
  const head = html`<label>To<input name="to" value="${to}" placeholder="A name, or did:key:z6Mk…" required></label><label>Subject<input name="subject"></label>`
  return form('send-mail', to ? { draft: to } : {}, head, composer('Message', 'Send'))
}

export function mailSummary(visit: Visit, mail: Mail): Html {
  const { cursor, unread, receivedAt, attachments, wrapped } = mail
  return html`<b><a href="${href('mail', { cursor })}">${words(subjectOf(mail))}</a></b> ${unread && badge('unread', 'warn')}
    ${byline(
      party(visit, mail),
      wrapped[0] && html`passes on ${party(visit, wrapped[0])}`,
      time(receivedAt),
      attachments.length > 0 && counted(attachments.length, 'attachment'),
    )}`
}

export function sentSummary(visit: Visit, sent: SentMail): Html {
  return html`<b><a href="${href('sent', { id: sent.id })}">${words(subjectOf(sent))}</a></b> ${deliveryBadge(sent)}
    ${byline(html`to ${agent(visit, sent.to)}`, time(sent.sentAt), whyUndelivered(visit, sent))}`
}
