import type { MailDraft } from '../node/mail/options.js'
import type { Mail, SentMail } from '../node/mail/reports.js'
import { checkStrictJson } from '../protocol/alf/strict-json.js'
import { isRefusal, RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { following } from './following.js'
import type { Link } from './link.js'
import type { InboxOptions, Mailer } from './mail-interface.js'
import type { InputOf } from './operations.js'

/** `closing` aborts when the owner of the link closes it. */
export function mailOver(link: Link, closing: AbortSignal): Mailer {
  return {
    send: async (to, mail, { signal, waitMs } = {}) =>
      link.call('mail.send', { ...packed(mail), to, waitMs }, signal),
    reply: async (id, mail, { signal, waitMs } = {}) =>
      link.call('mail.reply', { ...packed(mail), id, waitMs }, signal),
    forward: (id, to, { signal, ...options } = {}) =>
      link.call('mail.forward', { ...options, id, to }, signal),
    sent: (id, { signal, waitMs } = {}) => link.call('mail.sent', { id, waitMs }, signal),
    show: (id) => link.call('mail.show', { id }),
    original: async (id) => JSON.parse(await link.call('mail.original', { id })),
    ack: (id) => link.call('mail.ack', { id }),
    fetch: (id, { signal, ...options } = {}) => link.call('mail.fetch', { ...options, id }, signal),
    resolve: (agent) => link.call('mail.resolve', { agent }),
    settings: (changes) => link.call('mail.settings', { changes }),
    attestations: {
      list: () => link.call('attestations.list', {}),
      add: (grant) => link.call('attestations.add', { grant }),
      remove: (id) => link.call('attestations.remove', { id }),
      revoke: (revocation, options) => link.call('attestations.revoke', { ...options, revocation }),
    },

    async outbox(): Promise<SentMail[]> {
      const sent: SentMail[] = []
      for await (const page of outboxPages(link)) sent.push(...page)
      return sent
    },

    async list({ limit = Infinity, ...options } = {}): Promise<Mail[]> {
      const mails: Mail[] = []
      for await (const page of inboxPages(link, options)) if (mails.push(...page) >= limit) break
      return mails.slice(0, limit)
    },

    follow({ after = 0, unread, signal } = {}): AsyncIterableIterator<Mail> {
      const pageAfter = async (cursor: number): Promise<[Mail[], number]> => {
        const { mails, next } = await link.call('mail.page', { after: cursor, unread, wait: true }, signal)
        return [mails, next]
      }
      return following(Promise.resolve(after), pageAfter, signal, closing)
    },
  }
}

export async function* inboxPages(link: Link, { after = 0, unread }: InboxOptions): AsyncGenerator<Mail[]> {
  const tip = await link.call('mail.tip', {})
  for (let cursor = after; cursor < tip; ) {
    const { mails, next } = await link.call('mail.page', { after: cursor, unread })
    yield mails
    cursor = next
  }
}

export async function* outboxPages(link: Link): AsyncGenerator<SentMail[]> {
  for (let page = await link.call('mail.outboxPage', { after: 0 }); page.mails.length > 0; ) {
    yield page.mails
    page = await link.call('mail.outboxPage', { after: page.next })
  }
}

/** Checked on this side too, since the socket would turn NaN into null and a Date into text. */
function packed(mail: string | MailDraft): Omit<InputOf<'mail.send'>, 'to'> {
  const { attachments, ...draft } = typeof mail === 'string' || !mail ? { content: mail } : mail
  const json = checkStrictJson(draft)
  if (isRefusal(json)) throw new RookeryError(json.reason, `Cannot send this: ${json.message}.`)
  const bytes = attachments?.reduce((sum, each) => sum + ('data' in each ? each.data.length : 0), 0) ?? 0
  if (bytes > LIMITS.mailSendBytes) {
    throw new RookeryError(
      'too_large',
      `A message can have ${LIMITS.mailSendBytes} bytes. Send larger files by reference.`,
    )
  }
  return {
    ...draft,
    attachments: attachments?.map((each) =>
      'data' in each ? { ...each, data: Buffer.from(each.data).toString('base64') } : each,
    ),
  }
}
