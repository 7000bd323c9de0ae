import { basename } from 'node:path'
import type { MailDraft } from '../features/mail/options.js'
import type { Mail, SentMail } from '../features/mail/reports.js'
import { LIMITS } from '../protocol/limits.js'
import { following } from './following.js'
import type { Link } from './link.js'
import type { Mailer, MailFilter } from './mail-interface.js'
import type { InputOf } from './operations.js'
import { demandStrictJson } from './plain-json.js'
import { type Spool, withSpool } from './spool.js'
import { callWatching, sourcePathOf } from './transfer-facade.js'

type Packed = Omit<InputOf<'mail.send'>, 'to'>

/** `closing` aborts when the owner of the link closes it. */
export function mailOver(link: Link, home: string, closing: AbortSignal): Mailer {
  return {
    send: (to, mail, { signal, waitMs } = {}) =>
      withSpool(home, async (spool) =>
        link.call('mail.send', { ...(await packed(mail, spool)), to, waitMs }, signal),
      ),
    reply: (id, mail, { signal, waitMs } = {}) =>
      withSpool(home, async (spool) =>
        link.call('mail.reply', { ...(await packed(mail, spool)), id, waitMs }, signal),
      ),
    forward: (id, to, { signal, ...options } = {}) =>
      link.call('mail.forward', { ...options, id, to }, signal),
    sent: (id, { signal, waitMs } = {}) => link.call('mail.sent', { id, waitMs }, signal),
    show: (id) => link.call('mail.show', { id }),
    original: async (id) => JSON.parse(await link.call('mail.original', { id })),
    ack: (id) => link.call('mail.ack', { id }),
    fetch: (id, { filename, allowPrivate, ...watching } = {}) =>
      callWatching(link, 'mail.fetch', { id, filename, allowPrivate }, watching),
    resolve: (agent?: string, options?: { allowPrivate?: boolean }) =>
      link.call('mail.resolve', { ...options, agent }),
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

export async function* inboxPages(link: Link, { after = 0, unread }: MailFilter): AsyncGenerator<Mail[]> {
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

async function packed(mail: string | MailDraft, spool: Spool): Promise<Packed> {
  const { attachments, ...draft } = typeof mail === 'string' || !mail ? { content: mail } : mail
  demandStrictJson(draft, 'send')
  if (!attachments) return draft
  const bytes = attachments.reduce((sum, each) => sum + ('data' in each ? each.data.length : 0), 0)
  const files: Packed['attachments'] = []
  for (const each of attachments) {
    if ('path' in each) {
      const path = await sourcePathOf(each.path)
      files.push({ ...each, path, filename: each.filename ?? basename(each.path) })
    } else if ('data' in each) {
      const { data, ...names } = each
      const isSmall = bytes <= LIMITS.mailSendBytes
      files.push({
        ...names,
        ...(isSmall ? { data: Buffer.from(data).toString('base64') } : { path: await spool(data) }),
      })
    } else {
      files.push(each)
    }
  }
  return { ...draft, attachments: files }
}
