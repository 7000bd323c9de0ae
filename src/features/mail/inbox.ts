import { EventEmitter } from 'node:events'
import { Mutex } from '../../core/async/mutex.js'
import { openPayload } from '../../protocol/alf/sealing.js'
import type { AlfMessage } from '../../protocol/alf/types.js'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { type Change, numberKey, type Records } from '../../store/records.js'
import { attachmentOf, removeAttachments, type StoredAttachment } from './incoming-attachments.js'
import { type Filed, type Found, MailIndex, type Searched } from './mail-index.js'
import type { MailParts } from './parts.js'
import type { Mail } from './reports.js'
import { InboxUsage } from './usage.js'

export interface StoredMail extends Omit<Mail, 'unread' | 'attachments' | 'level'> {
  attachments: StoredAttachment[]
  /** Format 1 has none. */
  level?: Mail['level']
  /** What it takes of the strangers' share. */
  strangerBytes?: number
}

/** The key by which duplicates are found. An unsigned message has its own, so it cannot block a signed one. */
export function nameOf({ id, from }: Pick<AlfMessage, 'id' | 'from'>, isSigned: boolean): string {
  return `${id}\0${JSON.stringify([from, isSigned])}`
}

type Parts = Pick<MailParts, 'key' | 'store' | 'home' | 'changes'>

/** The mail that has arrived, and the original text of each. A duplicate is recognised however late it comes, even if the mail is deleted. */
export class MailInbox {
  readonly index: MailIndex<StoredMail>
  readonly usage: InboxUsage
  /** Held while stored mail is changed or deleted, so that nothing is counted twice. */
  readonly changing = new Mutex()
  readonly #parts: Parts
  readonly #mails: Records<StoredMail>
  readonly #originals: Records<string>
  readonly #cursors: Records<number>
  readonly #unread: Records<true>
  readonly #arrivals = new EventEmitter<{ mail: [{ cursor: number }] }>().setMaxListeners(0)
  #lastQueued = 0

  constructor(parts: Parts) {
    this.#parts = parts
    this.index = new MailIndex(parts.store, 'inbox', filed)
    this.usage = new InboxUsage(parts.store)
    this.#mails = parts.store.records('inbox')
    this.#originals = parts.store.texts('originals')
    this.#cursors = parts.store.records('inboxIds')
    this.#unread = parts.store.records('unread')
  }

  async load(): Promise<void> {
    // A repair may have dropped the newest mail from one table, and its cursor must not come again.
    const names = await Promise.all(
      [this.#mails, this.#originals, this.#unread].map((table) => table.lastName()),
    )
    this.index.tip = Math.max(...names.map((name) => Number(name ?? 0)))
    this.#lastQueued = Math.max(this.index.tip, this.#parts.store.cursorFloor)
    await this.usage.load(this.#mails)
  }

  /** The newest cursor that is on disk. */
  get tip(): number {
    return this.index.tip
  }

  onArrival(listener: (mail: { cursor: number }) => void): void {
    this.#arrivals.on('mail', listener)
  }

  has(name: string): boolean {
    const cursor = this.#cursors.get(name)
    return (
      cursor !== undefined && (this.#mails.get(numberKey(cursor)) !== undefined || this.#isDeleted(cursor))
    )
  }

  at(cursor: number): Mail | undefined {
    const stored = this.#mails.get(numberKey(cursor))
    return stored && this.mailOf(stored)
  }

  /** The mail, its name and `also` reach the disk together or not at all. */
  async add(name: string, mail: Omit<StoredMail, 'cursor'>, wire: string, also: Change[]): Promise<void> {
    const cursor = this.#lastQueued + 1
    const key = numberKey(cursor)
    const flushed = this.#parts.store.commit([
      this.#mails.putting(key, { ...mail, cursor }),
      this.#originals.putting(key, wire),
      this.#cursors.putting(name, cursor),
      this.#unread.putting(key, true),
      this.usage.counting([mail], []),
      ...also,
    ])
    this.#lastQueued = cursor
    await flushed
    this.index.grow(cursor)
    this.#parts.changes.notify()
    this.#arrivals.emit('mail', { cursor })
  }

  /** `next` is the cursor for the page after. With `signal`, it first waits for mail past `after`. */
  async page(
    after: number,
    onlyUnread: boolean,
    signal?: AbortSignal,
  ): Promise<{ mails: Mail[]; next: number }> {
    if (signal) await this.#parts.changes.until(() => this.index.tip > after, Boolean, { signal })
    const tip = this.index.tip
    const [firstUnread] = onlyUnread ? await this.#unread.after(numberKey(after), 1) : []
    if (onlyUnread && !firstUnread) return { mails: [], next: Math.max(after, tip) }
    const rows = await this.#mails.after(numberKey(firstUnread ? Number(firstUnread[0]) - 1 : after))
    const mails = rows.map(([, stored]) => this.mailOf(stored))
    return {
      mails: mails.filter(({ unread }) => unread || !onlyUnread),
      next: mails.at(-1)?.cursor ?? Math.max(after, tip),
    }
  }

  /**
   * `typed` is an id, a unique prefix of one, or `#` and a cursor. Senders choose ids, so they can clash.
   * @throws {RookeryError} `not_found` or `ambiguous_id`.
   */
  async find(typed: string): Promise<Mail> {
    const byCursor = /^#\d+$/.test(typed) ? this.at(Number(typed.slice(1))) : undefined
    if (byCursor) return byCursor
    let cursors: number[] = []
    // As a prefix, a cursor that lacks its `#` would now and then name another mail.
    const isBareCursor = /^[1-9]\d*$/.test(typed) && Number(typed) <= this.index.tip
    for (const start of [`${typed}\0`, ...(isBareCursor ? [] : [typed, `msg_${typed}`])]) {
      if (cursors.length === 0) cursors = await this.#cursorsStarting(start)
    }
    if (isBareCursor && cursors.length === 0) {
      const message = `No mail has the id "${typed}". For the one at that cursor, write "#${typed}", with the quotes in a shell.`
      throw new RookeryError('not_found', message)
    }
    if (cursors.length > 1) {
      const message = `More than one mail matches ${JSON.stringify(typed)}. Name it by its cursor, as in "#${cursors[0]}".`
      throw new RookeryError('ambiguous_id', message)
    }
    return onlyMatch(
      cursors.flatMap((cursor) => this.at(cursor) ?? []),
      'mail',
      typed,
    )
  }

  async threadOf(id: string): Promise<string | undefined> {
    const [cursor] = await this.#cursorsStarting(`${id}\0`)
    return cursor === undefined ? undefined : this.at(cursor)?.threadId
  }

  originalOf({ cursor }: Mail): string {
    return this.#originals.get(numberKey(cursor)) as string
  }

  /** The original message, with its payload decrypted. */
  open(mail: Mail): AlfMessage {
    const opened = openPayload(JSON.parse(this.originalOf(mail)), this.#parts.key)
    if (isRefusal(opened)) throw new RookeryError(opened.reason, opened.message)
    return opened.message
  }

  isUnread(cursor: number): boolean {
    return this.#unread.get(numberKey(cursor)) === true
  }

  async countUnread(): Promise<number> {
    let count = 0
    for await (const rows of this.#unread.pages('')) count += rows.length
    return count
  }

  /** One page of cursors. */
  async unreadAfter(after: number): Promise<number[]> {
    return (await this.#unread.after(numberKey(after))).map(([key]) => Number(key))
  }

  markingRead(cursor: number): Change {
    return this.#unread.deleting(numberKey(cursor))
  }

  async markRead(mail: Mail): Promise<Mail> {
    await this.#parts.store.commit([this.markingRead(mail.cursor)])
    return { ...mail, unread: false }
  }

  /** Records that an attachment by reference is now on disk. */
  async noteFetched(cursor: number, index: number, size: number): Promise<void> {
    await this.changing.run(() => {
      const before = this.stored(cursor)
      const fetched = { ...(before.attachments[index] as StoredAttachment), state: 'imported' as const, size }
      const after = { ...before, attachments: before.attachments.with(index, fetched) }
      return this.#parts.store.commit([
        this.#mails.putting(numberKey(cursor), after),
        this.usage.counting([after], [before]),
      ])
    })
  }

  /** The files go first, so that a crash leaves none that no mail names. The caller holds `changing`. */
  async delete(found: Found<StoredMail>[]): Promise<void> {
    const { home, store } = this.#parts
    const mails = found.map(({ stored }) => stored)
    for (const { attachments } of mails) await removeAttachments(home, attachments)
    const keys = mails.map(({ cursor }) => numberKey(cursor)).sort()
    // The empty original says that the mail was deleted, and not lost. It is written even at the quota.
    const marks = store.texts('originals', { isContent: false })
    await this.index.erase(found, [
      ...keys.flatMap((key) => [marks.putting(key, ''), this.#unread.deleting(key)]),
      store.eraser.erasing(marks.rangeOf(keys[0], keys.at(-1))),
      this.usage.counting([], mails),
    ])
  }

  /** @throws {RookeryError} `not_found`. */
  stored(cursor: number): StoredMail {
    const stored = this.#mails.get(numberKey(cursor))
    if (stored) return stored
    throw new RookeryError('not_found', `The mail #${cursor} has been deleted.`)
  }

  mailOf({ strangerBytes: _, ...stored }: StoredMail): Mail {
    const attachments = stored.attachments.map((each) => attachmentOf(this.#parts.home, each))
    const level = stored.level ?? (stored.encrypted ? 2 : stored.verified ? 1 : 0)
    return { ...stored, level, attachments, unread: this.isUnread(stored.cursor) }
  }

  /** The cursors of a few mails whose names start so, without those that are deleted. */
  async #cursorsStarting(start: string): Promise<number[]> {
    const cursors: number[] = []
    for await (const rows of this.#cursors.pages(start)) {
      for (const [, cursor] of rows)
        if (!this.#isDeleted(cursor) && cursors.push(cursor) === 2) return cursors
    }
    return cursors
  }

  #isDeleted(cursor: number): boolean {
    return this.#originals.get(numberKey(cursor)) === ''
  }
}

export function searchedIn(
  { subject, content, wrapped }: Pick<Mail, 'subject' | 'content' | 'wrapped'>,
  files: { filename: string }[],
): Searched {
  return {
    subject,
    content: wrapped.at(-1)?.content ?? content,
    filenames: files.map(({ filename }) => filename),
  }
}

function filed(mail: StoredMail): Filed {
  return {
    ...searchedIn(mail, mail.attachments),
    agent: mail.from,
    threadId: mail.threadId,
    at: mail.receivedAt,
  }
}
