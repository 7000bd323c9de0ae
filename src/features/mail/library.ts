// The library's mail. An agent is named by its DID, or by its agent id or handle if the node knows it.
// A mail is named by its id, a unique prefix of that, or `#` and its cursor.
import { basename } from 'node:path'
import { type Caller, type Client, withOptions } from '../../core/library/client.js'
import { allOf, following } from '../../core/library/following.js'
import { demandStrictJson } from '../../core/library/plain-json.js'
import type { Input } from '../../core/operation.js'
import type { Inspected } from '../../protocol/alf/attestation.js'
import type { AlfMessage, Attestation, Grant } from '../../protocol/alf/types.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { type NamesOf, OR_TEXT } from '../../protocol/unknown-options.js'
import { type ProgressOptions, sourcePathOf, watching } from '../transfer/library.js'
import { type Spool, withSpool } from '../transfer/spool.js'
import type { mailOperations } from './operations.js'
import type { AttachmentDraft, MailDraft, MailQuery, MailSettings } from './options.js'
import type { Mail, Resolution, SentMail } from './reports.js'

const ASK_MS = 300_000

/** When the time is up, the call does not reject: it resolves to how things stand. */
export interface WaitAtMost {
  waitMs?: number
  signal?: AbortSignal
}

export interface MailFilter {
  /** A cursor; 0 is the start. */
  after?: number
  unread?: boolean
}

export interface Mailer {
  /**
   * Resolves once the mail is in the outbox, on disk; with `waitMs`, once it is held, delivered or
   * failed. Text stands for `{ content: text }`.
   */
  send(to: string, mail: string | MailDraft, options?: WaitAtMost): Promise<SentMail>
  /**
   * In the same thread, to the sender. If that is a group's trusted relay, every member gets the reply.
   * With `toAuthor`, a mail that was passed on, by a relay or by `forward`, is answered to its author instead.
   */
  reply(
    id: string,
    mail: string | MailDraft,
    options?: WaitAtMost & { toAuthor?: boolean },
  ): Promise<SentMail>
  /**
   * Sends a mail, and resolves to the recipient's first reply in its thread, which it marks as read. It rejects with `timeout`
   * after `waitMs`, by default five minutes. The question then stands, and a later reply arrives as any mail does.
   */
  ask(
    to: string,
    mail: string | MailDraft,
    options?: { waitMs?: number; signal?: AbortSignal },
  ): Promise<Mail>
  /** Passes a mail on in a wrapper, with its author's signature. */
  forward(
    id: string,
    to: string,
    options?: WaitAtMost &
      Pick<MailDraft, 'level' | 'ttlMs' | 'route' | 'url'> & { wrapper?: 'forward' | 'fanout' | 'error' },
  ): Promise<SentMail>
  /** It has the mail's text. With `waitMs`, waits for it to be delivered or to fail. */
  sent(id: string, options?: WaitAtMost): Promise<SentMail>
  /** All that this agent has sent, oldest first. */
  outbox(): Promise<SentMail[]>

  /** Oldest first. Reading marks nothing. */
  list(options?: MailFilter & MailQuery & { limit?: number }): Promise<Mail[]>
  /** How many of the mails that have arrived match. */
  count(options?: MailQuery & { unread?: boolean }): Promise<number>
  /** The mail that arrived and was sent in a thread, oldest first. `id` is the thread's, or that of any mail in it. */
  thread(id: string): Promise<(Mail | SentMail)[]>
  /**
   * Deletes a mail that has arrived, with its attachments, or the text and subject of one that was sent. That erases it from this
   * home's files, and from no other. One that is still in the outbox is no longer sent.
   */
  delete(id: string): Promise<{ received: number; sent: number }>
  /**
   * Deletes all that match. `from` and `read` choose among the mail that has arrived, `to` among what was sent, and the others among
   * both. Without `yes`, it rejects with `needs_consent`, and says how many it would take.
   */
  deleteAll(
    options: MailQuery & { to?: string; read?: boolean; yes?: boolean },
  ): Promise<{ received: number; sent: number }>
  /** Yields what `list` would, and then mail as it arrives. It ends as `channels.follow` does. */
  follow(options?: MailFilter & { signal?: AbortSignal }): AsyncIterableIterator<Mail>
  show(id: string): Promise<Mail>
  /** The message as it arrived, which still verifies. */
  original(id: string): Promise<AlfMessage>
  /** Marks a mail as read. */
  ack(id: string): Promise<Mail>
  /** Fetches its attachments by reference, or one of them, and checks their digests. One from the mesh resumes, and reports progress. */
  fetch(id: string, options?: { filename?: string; allowPrivate?: boolean } & ProgressOptions): Promise<Mail>

  /** An agent's card and addresses, by default this one's. It works while the agent is offline. */
  resolve(agent?: string): Promise<Resolution>
  /** The same, from the http(s) URL of a card. It must lead to a public address, unless `allowPrivate` is set. */
  resolve(url: string, options?: { allowPrivate?: boolean }): Promise<Resolution>
  /** The settings, after any changes. A change is remembered, and shows on the card at once. A `keepMs` that deletes mail at once needs `yes`. */
  settings(changes?: Partial<MailSettings>, options?: { yes?: boolean }): Promise<MailSettings>
  readonly attestations: Attestations
}

/** What others say of this agent. `attest` and `revoke`, in `rookery/protocol`, do the signing. */
export interface Attestations {
  list(): Promise<Inspected[]>
  /** Puts it on the card. With an owner's grant, each message then carries the owner's proof. */
  add(grant: Grant | Attestation): Promise<Inspected>
  remove(id: string): Promise<Inspected>
  /** Honours a revocation for good, and mails it to the attestation's subject and to `notify`. */
  revoke(revocation: AlfMessage, options?: { notify?: string[] }): Promise<SentMail[]>
}

const ATTACHMENT: NamesOf<AttachmentDraft> = {
  path: true,
  filename: true,
  contentType: true,
  data: true,
  url: true,
  digest: true,
  size: true,
}
const DRAFT: NamesOf<MailDraft> = {
  [OR_TEXT]: true,
  content: true,
  contentType: true,
  subject: true,
  attachments: ATTACHMENT,
  meta: true,
  level: true,
  ttlMs: true,
  route: true,
  url: true,
}

/** @internal */
export function mailLibrary(client: Client<typeof mailOperations>, home: string): Mailer {
  const { call, method, closing } = client
  const sending = { 1: DRAFT, 2: { waitMs: true, signal: true } } as const
  return {
    send: withOptions(sending, (to, mail, { signal, waitMs } = {}) =>
      withSpool(home, async (spool) =>
        call('mail.send', { ...(await packed(mail, spool)), to, waitMs }, signal),
      ),
    ),
    reply: withOptions(
      { 1: DRAFT, 2: { ...sending[2], toAuthor: true } },
      (id, mail, { signal, waitMs, toAuthor } = {}) =>
        withSpool(home, async (spool) =>
          call('mail.reply', { ...(await packed(mail, spool)), id, waitMs, toAuthor }, signal),
        ),
    ),
    ask: withOptions(sending, async (to, mail, { signal, waitMs = ASK_MS } = {}) => {
      const after = await call('mail.tip', {})
      const { id } = await withSpool(home, async (spool) => {
        const draft = await packed(mail, spool)
        return call('mail.send', { ...draft, to, meta: { ...draft.meta, expectsReply: true } }, signal)
      })
      const answer = await call('mail.answer', { id, after, waitMs }, signal)
      if (answer) return call('mail.ack', { id: `#${answer.cursor}` })
      throw new RookeryError(
        'timeout',
        `The wait is over, and ${id} has no reply yet. One that comes later will be in the inbox.`,
      )
    }),
    forward: method('mail.forward', ['id', 'to']),
    sent: method('mail.sent', ['id']),
    show: method('mail.show', ['id']),
    count: method('mail.count'),
    thread: method('mail.thread', ['id']),
    delete: method('mail.delete', ['id']),
    deleteAll: method('mail.deleteAll'),
    ack: method('mail.ack', ['id']),
    resolve: method('mail.resolve', ['agent']),
    settings: method('mail.settings', ['changes']),
    original: async (id) => JSON.parse(await call('mail.original', { id })),
    outbox: () => allOf(outboxPages(client)),
    fetch: withOptions(
      { 1: { filename: true, allowPrivate: true, onProgress: true, signal: true } },
      (id, { filename, allowPrivate, ...options } = {}) =>
        watching(options, (...watch) => call('mail.fetch', { id, filename, allowPrivate }, ...watch)),
    ),
    list: withOptions(
      {
        0: {
          unread: true,
          after: true,
          limit: true,
          from: true,
          thread: true,
          search: true,
          olderThanMs: true,
        },
      },
      ({ limit = Infinity, ...filter } = {}) => oldestMail(client, filter, limit),
    ),
    follow: withOptions(
      { 0: { after: true, unread: true, signal: true } },
      ({ after = 0, unread, signal } = {}) => {
        const pageAfter = async (cursor: number): Promise<[Mail[], number]> => {
          const { mails, next } = await call('mail.page', { after: cursor, unread, wait: true }, signal)
          return [mails, next]
        }
        return following(Promise.resolve(after), pageAfter, signal, closing)
      },
    ),
    attestations: {
      list: method('attestations.list'),
      add: method('attestations.add', ['grant']),
      remove: method('attestations.remove', ['id']),
      revoke: method('attestations.revoke', ['revocation']),
    },
  }
}

/** @internal */
export function hasQuery({ from, thread, search, olderThanMs }: MailQuery): boolean {
  return [from, thread, search, olderThanMs].some((each) => each !== undefined)
}

/** @internal The first `limit` that match. The index gives the newest first, so a query reads all that match. */
export async function oldestMail(
  link: Caller<typeof mailOperations>,
  filter: MailFilter & MailQuery,
  limit: number,
): Promise<Mail[]> {
  const mails: Mail[] = []
  if (!hasQuery(filter)) {
    for await (const page of inboxPages(link, filter)) if (mails.push(...page) >= limit) break
    return mails.slice(0, limit)
  }
  for await (const page of newestPages(link, filter, Infinity)) mails.splice(0, mails.push(...page) - limit)
  return mails.reverse()
}

/** @internal The last `limit` that match, the newest first. */
export async function* newestPages(
  link: Caller<typeof mailOperations>,
  filter: MailFilter & MailQuery,
  limit: number,
): AsyncGenerator<Mail[]> {
  for (let left = limit, before: number | undefined; left > 0; ) {
    const page = await link.call('mail.newest', {
      ...filter,
      before,
      limit: Math.min(left, LIMITS.pageEntries),
    })
    if (page.length === 0) return
    yield page
    left -= page.length
    before = page.at(-1)?.cursor
  }
}

/** @internal */
export async function* inboxPages(
  link: Caller<typeof mailOperations>,
  { after = 0, unread }: MailFilter,
): AsyncGenerator<Mail[]> {
  const tip = await link.call('mail.tip', {})
  for (let cursor = after; cursor < tip; ) {
    const { mails, next } = await link.call('mail.page', { after: cursor, unread })
    yield mails
    cursor = next
  }
}

/** @internal */
export async function* outboxPages(link: Caller<typeof mailOperations>): AsyncGenerator<SentMail[]> {
  for (let page = await link.call('mail.outboxPage', { after: 0 }); page.mails.length > 0; ) {
    yield page.mails
    page = await link.call('mail.outboxPage', { after: page.next })
  }
}

type Packed = Omit<Input<(typeof mailOperations)['mail.send']>, 'to'>

/** Turns a draft into JSON. Bytes that are too many for one request go through files in the node's home. */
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
