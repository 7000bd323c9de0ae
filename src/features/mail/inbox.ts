import { EventEmitter } from 'node:events'
import { openPayload } from '../../protocol/alf/sealing.js'
import type { AlfMessage } from '../../protocol/alf/types.js'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { digestSchema, referenceIn } from '../../protocol/file-reference.js'
import { LIMITS } from '../../protocol/limits.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { type Change, numberKey, type Records } from '../../store/records.js'
import type { Watch } from '../transfer/files/reports.js'
import { download } from './download.js'
import { attachmentOf, preparePath, type StoredAttachment } from './incoming-attachments.js'
import type { MailParts } from './parts.js'
import type { Mail } from './reports.js'

export type StoredMail = Omit<Mail, 'unread' | 'attachments'> & { attachments: StoredAttachment[] }

/** The key by which duplicates are found. An unsigned message has its own, so it cannot block a signed one. */
export function nameOf({ id, from }: Pick<AlfMessage, 'id' | 'from'>, isSigned: boolean): string {
  return `${id}\0${JSON.stringify([from, isSigned])}`
}

type Parts = Pick<MailParts, 'key' | 'store' | 'home' | 'changes' | 'files'>

/** The mail that has arrived, and the original text of each. A duplicate is recognised however late it comes. */
export class MailInbox {
  readonly #parts: Parts
  readonly #mails: Records<StoredMail>
  readonly #originals: Records<string>
  readonly #cursors: Records<number>
  readonly #unread: Records<true>
  readonly #arrivals = new EventEmitter<{ mail: [{ cursor: number }] }>().setMaxListeners(0)
  #lastQueued = 0
  #tip = 0

  constructor(parts: Parts) {
    this.#parts = parts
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
    this.#tip = Math.max(...names.map((name) => Number(name ?? 0)))
    this.#lastQueued = Math.max(this.#tip, this.#parts.store.cursorFloor)
  }

  /** The newest cursor that is on disk. */
  get tip(): number {
    return this.#tip
  }

  onArrival(listener: (mail: { cursor: number }) => void): void {
    this.#arrivals.on('mail', listener)
  }

  has(name: string): boolean {
    const cursor = this.#cursors.get(name)
    return cursor !== undefined && this.#mails.get(numberKey(cursor)) !== undefined
  }

  at(cursor: number): Mail | undefined {
    const stored = this.#mails.get(numberKey(cursor))
    return stored && this.#mailOf(stored)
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
      ...also,
    ])
    this.#lastQueued = cursor
    await flushed
    this.#tip = Math.max(this.#tip, cursor)
    this.#parts.changes.notify()
    this.#arrivals.emit('mail', { cursor })
  }

  /** `next` is the cursor for the page after. With `signal`, it first waits for mail past `after`. */
  async page(
    after: number,
    onlyUnread: boolean,
    signal?: AbortSignal,
  ): Promise<{ mails: Mail[]; next: number }> {
    if (signal) await this.#parts.changes.until(() => this.#tip > after, Boolean, { signal })
    const tip = this.#tip
    const [firstUnread] = onlyUnread ? await this.#unread.after(numberKey(after), 1) : []
    if (onlyUnread && !firstUnread) return { mails: [], next: Math.max(after, tip) }
    const rows = await this.#mails.after(numberKey(firstUnread ? Number(firstUnread[0]) - 1 : after))
    const mails = rows.map(([, stored]) => this.#mailOf(stored))
    return {
      mails: mails.filter(({ unread }) => unread || !onlyUnread),
      next: mails.at(-1)?.cursor ?? Math.max(after, tip),
    }
  }

  /** Newest first, from before a cursor. Large mails make the page shorter. */
  async newest(before: number, limit: number): Promise<Mail[]> {
    return (await this.#mails.before(numberKey(before), limit)).map(([, stored]) => this.#mailOf(stored))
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
    const isBareCursor = /^[1-9]\d*$/.test(typed) && Number(typed) <= this.#tip
    for (const start of [`${typed}\0`, ...(isBareCursor ? [] : [typed, `msg_${typed}`])]) {
      if (cursors.length === 0) cursors = (await this.#cursors.starting(start, 2)).map(([, cursor]) => cursor)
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
    const [match] = await this.#cursors.starting(`${id}\0`, 1)
    return match && this.at(match[1])?.threadId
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

  /** Fetches those of a mail's attachments by reference that are not yet here. One that fails stops no other. */
  async fetch(
    { cursor, attachments }: Mail,
    wanted: { filename?: string; allowPrivate: boolean },
    watch: Watch,
  ): Promise<Mail> {
    const { filename, allowPrivate } = wanted
    const isWanted = (name: string): boolean => filename === undefined || name === filename
    if (!attachments.some((each) => each.url && isWanted(each.filename))) {
      throw new RookeryError('not_found', 'This mail has no such attachment by reference.')
    }
    const failures: unknown[] = []
    for (const [index, attachment] of this.#stored(cursor).attachments.entries()) {
      if (attachment.state !== 'reference' || !isWanted(attachment.filename)) continue
      const length = await this.#download(attachment, allowPrivate, watch).catch((error) => {
        failures.push(error)
      })
      if (length === undefined) continue
      const fetched = { ...attachment, state: 'imported' as const, size: length }
      const stored = this.#stored(cursor)
      await this.#mails.put(numberKey(cursor), {
        ...stored,
        attachments: stored.attachments.with(index, fetched),
      })
      const reference = referenceIn(attachment.url ?? '')
      if (reference) await this.#parts.files.release(reference)
    }
    if (failures.length > 0) throw failures[0]
    return this.#mailOf(this.#stored(cursor))
  }

  /** Resolves to the file's size. */
  async #download(
    { url = '', digest = '', size, file }: StoredAttachment,
    allowPrivate: boolean,
    watch: Watch,
  ): Promise<number> {
    const path = await preparePath(this.#parts.home, file)
    const reference = referenceIn(url)
    if (!reference) return download({ url, digest, size, path, allowPrivate, signal: watch.signal })
    const { data } = digestSchema.safeParse(digest)
    if (!data) throw new RookeryError('fetch_failed', 'Only a sha256 digest can name a file on the mesh.')
    const order = { digest: data, from: reference.holder, out: path, overwrite: true }
    return (await this.#parts.files.get({ ...order, maxBytes: size ?? LIMITS.fetchedBytes }, watch)).size
  }

  #stored(cursor: number): StoredMail {
    return this.#mails.get(numberKey(cursor)) as StoredMail
  }

  #mailOf(stored: StoredMail): Mail {
    const attachments = stored.attachments.map((each) => attachmentOf(this.#parts.home, each))
    return { ...stored, attachments, unread: this.isUnread(stored.cursor) }
  }
}
