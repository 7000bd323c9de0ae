// Lists, counts and deletes stored mail, both what has arrived and what was sent.
import { env } from '../../core/env.js'
import { RookeryError, unlessNotFound } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { StoredMail } from './inbox.js'
import type { Filter, Found } from './mail-index.js'
import type { MailQuery } from './options.js'
import type { MailParts } from './parts.js'
import type { Mail, SentMail } from './reports.js'
import type { SentText } from './sent-texts.js'

/** How many mails are deleted in one commit, unless they are large. */
const STEP_MAILS = 256

type Parts = Pick<
  MailParts,
  'agents' | 'settings' | 'stopping' | 'inbox' | 'outbox' | 'sentTexts' | 'attachments'
>

export interface Query extends MailQuery {
  unread?: boolean
  read?: boolean
  to?: string
  after?: number
  before?: number
}

export interface Deleted {
  received: number
  sent: number
}

export class MailArchive {
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** Of the mail that has arrived, newest first. Large mails make the page shorter. */
  async newest(query: Query, limit: number): Promise<Mail[]> {
    const page = await firstPage(this.#received(query), limit)
    return page.map(({ stored }) => this.#parts.inbox.mailOf(stored))
  }

  /** The same for the mail that was sent, with its text. */
  async newestSent(query: Query, limit: number): Promise<SentMail[]> {
    const { outbox, sentTexts } = this.#parts
    const page = await firstPage(this.#sent(query), limit)
    return Promise.all(
      page.flatMap(({ stored }) => outbox.get(stored.id) ?? []).map((each) => sentTexts.withContent(each)),
    )
  }

  /** Of the mail that has arrived. */
  count({ unread, ...query }: Query): Promise<number> {
    return unread && isEmpty(query)
      ? this.#parts.inbox.countUnread()
      : countOf(this.#received({ ...query, unread }))
  }

  /** The newest of a thread's mail in both directions, oldest first. */
  async thread(thread: string): Promise<(Mail | SentMail)[]> {
    const received = await this.newest({ thread }, LIMITS.threadEntries)
    const sent = await this.newestSent({ thread }, LIMITS.threadEntries)
    if (received.length + sent.length === 0)
      throw new RookeryError('not_found', `No mail or thread matches ${JSON.stringify(thread)}.`)
    const timeOf = (mail: Mail | SentMail): number => ('state' in mail ? mail.sentAt : mail.receivedAt)
    return [...sent.reverse(), ...received.reverse()].sort((a, b) => timeOf(a) - timeOf(b))
  }

  /** A mail to this agent itself has both of its copies deleted. */
  deleteOne(typed: string): Promise<Deleted> {
    const { inbox, sentTexts } = this.#parts
    return inbox.changing.run(async () => {
      const named = await this.#named(typed)
      const { mail } = named
      const own = named.sent && (await sentTexts.find(named.sent.id))
      const sent = own ? [own] : []
      // This throws, and says why there is no such mail.
      if (!mail && !own) await inbox.find(typed)
      const received = await inbox.index.rowsAt(mail ? [mail.cursor] : [])
      if (received.length > 0) await inbox.delete(received.map((row) => inbox.index.parse(row)))
      if (sent.length > 0) await this.#deleteSent(sent)
      return { received: received.length, sent: sent.length }
    })
  }

  /** @throws {RookeryError} `needs_consent` without `yes`, saying how many it would take. */
  async deleteAll(query: Query, yes: boolean): Promise<Deleted> {
    if (isEmpty(query))
      throw new RookeryError(
        'invalid_input',
        'Name a mail, or give a filter. All mail is older than 0 seconds.',
      )
    if (query.to !== undefined && (query.from !== undefined || query.read))
      throw new RookeryError(
        'invalid_input',
        'A recipient chooses among sent mail, so it does not go with a sender, or with mail that is read.',
      )
    if (yes) return this.#delete(query, () => true)
    await this.refuseIfAnyMatch(query)
    return { received: 0, sent: 0 }
  }

  /** @throws {RookeryError} `needs_consent`, saying how many mails the query would delete. */
  async refuseIfAnyMatch(query: Query): Promise<void> {
    const [received, sent] = [await countOf(this.#received(query)), await countOf(this.#sent(query))]
    if (received + sent === 0) return
    const message = `That would delete ${received + sent} mail${received + sent === 1 ? '' : 's'} (${received} received, ${sent} sent), for good. Pass --yes to go on.`
    throw new RookeryError('needs_consent', message)
  }

  /** Deletes what is older than the setting `keepMs`, but nothing that is still on its way. */
  async applyRetention(): Promise<void> {
    const { settings, outbox } = this.#parts
    const { keepMs } = settings.current
    if (keepMs !== null) await this.#delete({ olderThanMs: keepMs }, ({ id }) => !outbox.queue.get(id))
  }

  #delete(query: Query, mayGo: (sent: SentText) => boolean): Promise<Deleted> {
    const { inbox, stopping } = this.#parts
    async function inSteps<Stored>(
      found: (before: number) => AsyncGenerator<Found<Stored>>,
      remove: (mails: Found<Stored>[]) => Promise<void>,
      isWanted: (stored: Stored) => boolean = () => true,
    ): Promise<number> {
      for (let [count, before] = [0, Infinity]; ; ) {
        stopping.throwIfAborted()
        const page = await firstPage(found(before), STEP_MAILS)
        const going = page.filter(({ stored }) => isWanted(stored))
        if (page.length === 0) return count
        if (going.length > 0) await remove(going)
        count += going.length
        before = page.at(-1)?.storedSeq as number
      }
    }
    return inbox.changing.run(async () => {
      // The mail that names a thread may be among the first to go.
      const fixed = { ...query, thread: query.thread && (await this.#threadOf(query.thread)) }
      return {
        received: await inSteps(
          (before) => this.#received({ ...fixed, before }),
          (mails) => inbox.delete(mails),
        ),
        sent: await inSteps(
          (before) => this.#sent({ ...fixed, before }),
          (mails) => this.#deleteSent(mails),
          mayGo,
        ),
      }
    })
  }

  async *#received(query: Query): AsyncGenerator<Found<StoredMail>> {
    const { inbox } = this.#parts
    if (query.to !== undefined) return
    for await (const found of inbox.index.matching(await this.#filterOf(query, query.from))) {
      const isUnread = (query.unread || query.read) && inbox.isUnread(found.storedSeq)
      if (!(query.unread && !isUnread) && !(query.read && isUnread)) yield found
    }
  }

  async *#sent(query: Query): AsyncGenerator<Found<SentText>> {
    if (query.from === undefined && !query.read)
      yield* this.#parts.sentTexts.index.matching(await this.#filterOf(query, query.to))
  }

  async #filterOf(
    { thread, search, olderThanMs, after, before }: Query,
    typed: string | undefined,
  ): Promise<Filter> {
    return {
      agent: typed && (await this.#parts.agents.didOf(typed)),
      threadId: thread && (await this.#threadOf(thread)),
      until: olderThanMs === undefined ? undefined : env.now() - olderThanMs + 1,
      search,
      after,
      before,
    }
  }

  /** A thread's own id comes first, since anyone can give a mail that id and another thread. */
  async #threadOf(typed: string): Promise<string> {
    const { inbox, outbox } = this.#parts
    const sent = outbox.get(typed)
    if (sent) return sent.threadId
    if ((await firstPage(inbox.index.matching({ threadId: typed }), 1)).length > 0) return typed
    const named = await this.#named(typed)
    return (named.mail ?? named.sent)?.threadId ?? typed
  }

  /**
   * It gives both only for a mail to this agent itself.
   * @throws {RookeryError} `ambiguous_id`.
   */
  async #named(typed: string): Promise<{ mail?: Mail; sent?: SentMail }> {
    const { inbox, outbox } = this.#parts
    const mail = await inbox.find(typed).catch(unlessNotFound)
    // A number is meant as a cursor, with or without its `#`, and must not pass for the start of an id.
    const isNumber = /^#?\d+$/.test(typed)
    const sent = isNumber ? mail && outbox.get(mail.id) : await outbox.find(typed).catch(unlessNotFound)
    if (!mail || !sent || (mail.id === sent.id && mail.to === sent.to)) return { mail, sent }
    if (isNumber) return { mail }
    const message = `${JSON.stringify(typed)} matches both the mail "#${mail.cursor}" and the sent mail ${sent.id}. Give more of the id, or that cursor.`
    throw new RookeryError('ambiguous_id', message)
  }

  /** The copies of large files go first, so that a crash leaves none that no mail names. */
  async #deleteSent(mails: Found<SentText>[]): Promise<void> {
    await this.#parts.attachments.withdraw(mails.map(({ stored }) => stored.id))
    await this.#parts.sentTexts.delete(mails)
  }
}

function isEmpty(query: Query): boolean {
  return Object.values(query).every((value) => value === undefined || value === false)
}

async function firstPage<Stored>(
  found: AsyncIterable<Found<Stored>>,
  limit: number,
): Promise<Found<Stored>[]> {
  const page: Found<Stored>[] = []
  let bytes = 0
  for await (const each of limit > 0 ? found : []) {
    bytes += each.wire.length
    if (page.push(each) === limit || bytes > LIMITS.pageBytes) break
  }
  return page
}

async function countOf(found: AsyncIterable<unknown>): Promise<number> {
  let count = 0
  for await (const _ of found) count++
  return count
}
