// The pieces that the pages of mail and of groups share.
import { html } from 'hono/html'
import type { Link } from '../../control/link.js'
import type { Delivery, Mail, SentMail, WrappedMail } from '../../features/mail/reports.js'
import { cut } from '../../prose/text.js'
import { RookeryError, unlessNotFound } from '../../protocol/errors.js'
import { identityIn } from '../../protocol/identity.js'
import type { Content, Html } from '../section.js'
import type { Visit } from '../visit.js'
import { sentenceOf } from './errors.js'
import { agent, badge, words } from './parts.js'

/** The node does not announce why a mail is still queued, so a page that shows such a mail asks again this often. */
export const DELIVERY_POLL_MS = 3000

const SUBJECT_LENGTH = 200
const GIST_LENGTH = 60
const REASON_LENGTH = 400
const TONE_OF_STATE = { queued: 'warn', held: 'plain', delivered: 'good', failed: 'bad' } as const

/** A sender chooses its mail's id, which could pass for the cursor of a mail that is deleted. */
export async function mailAt(link: Link, cursor: number | undefined): Promise<Mail> {
  const mail = await link.call('mail.show', { id: `#${cursor}` }).catch(unlessNotFound)
  if (mail && mail.cursor === cursor) return mail
  throw new RookeryError('not_found', 'There is no such mail. It may have been deleted.')
}

/** Whom a reply is for: the member whose message a group's relay passed on, and otherwise the sender. */
export function authorIn(mail: Mail): Mail | WrappedMail {
  return mail.wrapped[0]?.wrapper === 'fanout' ? mail.wrapped[0] : mail
}

/** A mail with no subject goes by its first words. */
export function subjectOf(mail: Mail | SentMail): string {
  if (mail.subject?.trim()) return cut(mail.subject, SUBJECT_LENGTH)
  const { content } = ('wrapped' in mail && mail.wrapped.at(-1)) || mail
  const start =
    typeof content === 'string' ? content.slice(0, SUBJECT_LENGTH).replace(/\s+/g, ' ').trim() : ''
  return cut(start, GIST_LENGTH) || '(no subject)'
}

/** A sender who did not sign is only a claim, and gets no name or colour. */
export function party(visit: Visit, { from, verified }: Pick<Mail, 'from' | 'verified'>): Html {
  const identity = verified ? identityIn(from) : undefined
  return identity
    ? agent(visit, identity.did)
    : html`${badge('unverified', 'bad')} <code>${words(from, GIST_LENGTH)}</code>`
}

export function deliveryBadge({ state }: Delivery): Html {
  return badge(state, TONE_OF_STATE[state])
}

/** Why a mail has failed, or what it waits for. */
export function whyUndelivered(visit: Visit, { message }: Delivery): Content {
  return message && words(sentenceOf(visit, message), REASON_LENGTH)
}
