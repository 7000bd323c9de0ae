import { html } from 'hono/html'
import type { Mail, SentMail } from '../../features/mail/reports.js'
import { mailBodyOf } from '../../prose/posts.js'
import { counted } from '../../prose/text.js'
import { identityIn } from '../../protocol/identity.js'
import { type Html, numberIn, type Page, type Visit } from '../visit.js'
import {
  agent,
  badge,
  byline,
  card,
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

const PAGE = 30
const SUBJECT_LENGTH = 200
const BODY_LENGTH = 200_000
const TONE_OF_STATE = { queued: 'warn', held: 'plain', delivered: 'good', failed: 'bad' } as const

export async function mailboxPage(visit: Visit): Promise<Page> {
  const received = await visit.link.call('mail.newest', { before: numberIn(visit, 'before'), limit: PAGE })
  const sent = await visit.link.call('mail.newestSent', {
    before: numberIn(visit, 'sentBefore'),
    limit: PAGE,
  })
  const [before, sentBefore] = [received.at(-1)?.cursor ?? 1, sent.at(-1)?.serial ?? 1]
  const lists = html`<div class="columns">
    ${card(
      'Received',
      list(
        received.map((mail) => mailSummary(visit, mail)),
        'No mail has arrived.',
      ),
      onward(before > 1 && href('mailbox', { before }), 'Older'),
    )}
    ${card(
      'Sent',
      list(
        sent.map((mail) => sentSummary(visit, mail)),
        'None has been sent.',
      ),
      onward(sentBefore > 1 && href('mailbox', { sentBefore }), 'Older'),
    )}
  </div>`
  return { title: 'Mail', section: 'Mail', body: html`${live('mail', lists)}${mailForm('')}` }
}

export function mailForm(to: string): Html {
  const head = html`<label>To<input name="to" value="${to}" placeholder="A name, or did:key:z6Mk…" required></label><label>Subject<input name="subject"></label>`
  return card('New mail', form('send-mail', {}, head, composer('Message', 'Send')))
}

export function mailSummary(visit: Visit, mail: Mail): Html {
  const { cursor, subject, unread, receivedAt, attachments } = mail
  return html`<b><a href="${href('mail', { cursor })}">${words(subject || '(no subject)', SUBJECT_LENGTH)}</a></b> ${unread && badge('unread', 'warn')}
    ${byline(party(visit, mail), time(receivedAt), attachments.length > 0 && counted(attachments.length, 'attachment'))}`
}

export async function mailPage(visit: Visit): Promise<Page> {
  const mail = await visit.link.call('mail.show', { id: `#${visit.query.cursor}` })
  const { cursor, subject, verified, encrypted, receivedAt, wrapped, attachments, owner, unread } = mail
  const text = mailBodyOf(mail)
  const files = attachments.map(
    ({ filename, path, state }) =>
      html`<div>${words(filename, SUBJECT_LENGTH)} ${path ? html`<code>${words(path)}</code>` : badge(state)}</div>`,
  )
  const reading = card(
    false,
    byline(
      party(visit, mail),
      time(receivedAt),
      verified && badge('signed', 'good'),
      encrypted ? badge('encrypted', 'good') : badge('in the clear', 'warn'),
    ),
    wrapped.map((inner) => byline(html`passes on a message from ${party(visit, inner)}`)),
    html`<p class="text">${words(text, BODY_LENGTH)}</p>`,
    text.length > BODY_LENGTH && list([], `It goes on. "rookery mail show '#${cursor}'" prints it all.`),
    facts([
      ['Owner', owner?.attested && html`<code>${visit.names.showWithId(owner.did)}</code>`],
      ['Attached', files.length > 0 && files],
    ]),
    unread && form('ack-mail', { cursor }, html`<button class="quiet">Mark as read</button>`),
  )
  const writing = card(false, form('answer-mail', { cursor }, composer('Answer', 'Reply')))
  return {
    title: subject?.slice(0, SUBJECT_LENGTH) || '(no subject)',
    section: 'Mail',
    body: html`${live('mail', reading)}${writing}`,
  }
}

function sentSummary(visit: Visit, { to, subject, state, sentAt, message }: SentMail): Html {
  return html`<b>${words(subject || '(no subject)', SUBJECT_LENGTH)}</b> ${badge(state, TONE_OF_STATE[state])}
    ${byline(party(visit, { from: to, verified: true }), time(sentAt), message && words(message, SUBJECT_LENGTH))}`
}

/** A sender who did not sign is only a claim, and gets no name or colour. */
function party(visit: Visit, { from, verified }: Pick<Mail, 'from' | 'verified'>): Html {
  const identity = verified ? identityIn(from) : undefined
  return identity
    ? agent(visit, identity.agentId, identity.did)
    : html`${badge('unverified', 'bad')} <code>${words(from, 60)}</code>`
}
