// The messages that this node has yet to deliver: its own mail, its acknowledgements, and what it relays.
import { type Wait, Waiter } from '../../core/async/waiter.js'
import type { Answer } from '../../protocol/alf/acknowledgement.js'
import { decryptText } from '../../protocol/alf/cipher.js'
import { isAboutTime, isPassing, type MailRefusal } from '../../protocol/alf/refusal.js'
import type { AlfPayload, Level } from '../../protocol/alf/types.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { onlyMatch } from '../../protocol/prefix.js'
import type { Eraser } from '../../store/eraser.js'
import { type Change, numberKey, type Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import { Queue, type Waiting } from './queue.js'
import type { MailboxQuota } from './quota.js'
import type { SentMail } from './reports.js'
import type { WireFiles } from './wire-files.js'

/** Of a mail that has level 3, or may yet get it. */
export interface Secrecy {
  /** The prekey to which it is sealed. Until there is one, it has level 2, and has not left this node. */
  prekey?: string
  isRequired: boolean
  /** In hex, the key that opens it, so that it can be sealed anew. */
  messageKey?: string
  /** The recipient no longer has that prekey's secret. */
  isRefused?: true
}

export interface Outgoing extends Waiting {
  /** The final recipient. */
  to: string
  level: Level
  /** Set for this agent's own mail, which stays until it is acknowledged. Others stay until the next stop has them. */
  own?: {
    sent: SentMail
    serial: number
    stampBits: number
    /** It carries an owner's proof, or needs none. */
    hasOwner: boolean
    route: string[]
    /** The digests that it had before it was sealed anew. */
    earlier?: string[]
    secrecy?: Secrecy
  }
  /** Whose quota it counts against. Set only for relayed messages, and for a relay's notices. */
  depositor?: string
  /** The IP address from which its sender left it at an alias. A bounce may go back there. */
  senderAddress?: string
  /** This node wrote it as a relay, such as a bounce or the grant of an alias. */
  isNotice?: boolean
}

type Cause = Required<Pick<SentMail, 'reason' | 'message'>>

/** Refusals that the sender can fix by sealing the mail again for the recipient's current card. */
const FIXABLE: Cause['reason'][] = [
  'pow_required',
  'encryption_required',
  'signature_required',
  'owner_required',
]

const PROGRESS: SentMail['state'][] = ['queued', 'held', 'delivered', 'failed']

/** Whether the message should be kept and sent again. A refusal for its date may come from a wrong clock. */
export function isRetryable(refusal: MailRefusal): boolean {
  return isPassing(refusal) || isAboutTime(refusal)
}

export class Outbox {
  /** Resolves to whether the mail will be sealed anew and sent again. */
  canReseal: (item: Outgoing) => Promise<boolean> = async () => false
  readonly queue: Queue<Outgoing>
  /** Mail that was bounced for its date, and is kept. A socket's pong does not deliver it. */
  readonly deferred = new WeakSet<Outgoing>()
  readonly #sent: Records<SentMail>
  readonly #serials: Records<number>
  /** Of the mail that was queued with a `secrecy` that has no `messageKey`. Nothing is added to it. */
  readonly #payloads: Records<string>
  readonly #files: WireFiles | undefined
  /** Why each mail was not delivered at the last try. This is kept only in memory. */
  readonly #obstacles = new Map<string, Cause>()
  /** It is notified with a mail's id when its new state is on disk. */
  readonly #changes = new Waiter()
  #lastSerial = 0

  /** With no `files`, large messages are kept in the store too. */
  constructor(store: Store, quota: MailboxQuota, files?: WireFiles) {
    const count = ({ depositor, stop, bytes }: Outgoing, sign: 1 | -1): void => {
      if (depositor) quota.count({ depositor, stop, bytes }, sign)
    }
    this.queue = new Queue(store, 'outgoing', count, files)
    this.queue.onLost = (item): Promise<void> =>
      this.finish(item, {
        reason: 'expired',
        message: 'Its file in the outbox is missing or damaged. It may have arrived.',
      })
    this.#files = files
    this.#sent = store.records('sent')
    this.#serials = store.records('sentIds')
    this.#payloads = store.texts('outgoingPayloads')
  }

  async load(): Promise<void> {
    await this.queue.load()
    this.#lastSerial = Number((await this.#sent.lastName()) ?? 0)
  }

  /**
   * `changesFor` gives what is written with the mail, given its serial number.
   * @throws {RookeryError} `busy` if the outbox is full, `disk_full` or `quota_exceeded`.
   */
  async enqueue(
    sent: SentMail,
    fields: Pick<Outgoing, 'stop' | 'digest' | 'level'> & {
      hasOwner: boolean
      route: string[]
      secrecy?: Secrecy
    },
    wire: string | Buffer,
    changesFor: (serial: number) => Change[],
  ): Promise<void> {
    const bytes = Buffer.byteLength(wire)
    if (!this.#hasRoomFor(bytes))
      throw new RookeryError('busy', 'The outbox is full. Wait for earlier mail to be delivered.')
    const { id, to, expiresAt } = sent
    const { hasOwner, route, secrecy, ...label } = fields
    this.#files?.demandRoom(bytes)
    await this.queue.storing({ key: id, stop: label.stop }, wire, async (stored) => {
      // It is numbered only now, so that mails reach the disk in the order of their numbers.
      const serial = ++this.#lastSerial
      const own = { sent, serial, stampBits: 0, hasOwner, route, secrecy }
      const also = [this.#recording(own), this.#serials.putting(id, serial), ...changesFor(serial)]
      await this.queue.add({ ...label, key: id, to, expiresAt, own }, stored, also)
    })
  }

  /** The payload in the clear of a mail that has a `secrecy`, given the one that it is sealed with. */
  payloadOf({ key, own }: Outgoing, sealed: AlfPayload): AlfPayload {
    const messageKey = own?.secrecy?.messageKey
    if (messageKey) return JSON.parse(decryptText(sealed.content, Buffer.from(messageKey, 'hex')) as string)
    const text = this.#payloads.get(key)
    // There is no text if the sender had encrypted the payload itself.
    return text === undefined ? sealed : JSON.parse(text)
  }

  /** With `sealed`, the mail has been sealed anew at level 3. */
  async changeSecrecy(
    item: Outgoing,
    secrecy: Secrecy | undefined,
    sealed?: { wire: string; digest: string },
  ): Promise<void> {
    const own = { ...(item.own as NonNullable<Outgoing['own']>), secrecy }
    if (!sealed)
      return this.queue.update(item, { own }, undefined, secrecy ? [] : [this.#payloads.deleting(item.key)])
    Object.assign(own, { sent: { ...own.sent, level: 3 }, earlier: [...(own.earlier ?? []), item.digest] })
    await this.queue.update(item, { own, level: 3, digest: sealed.digest }, sealed.wire, [
      this.#recording(own),
    ])
  }

  serialOf(id: string): number | undefined {
    return this.#serials.get(id)
  }

  /** Stops sending these mails, and gives the changes that leave only their recipients and states. */
  async forgetting(ids: string[], eraser: Eraser): Promise<Change[]> {
    const cause = {
      reason: 'expired',
      message: 'It was deleted before it was acknowledged. It may have arrived.',
    } as const
    await Promise.all(ids.flatMap((id) => this.queue.get(id) ?? []).map((item) => this.finish(item, cause)))
    const changes = ids.flatMap((id) => {
      const [sent, serial] = [this.get(id), this.serialOf(id) as number]
      return sent ? this.#recording({ serial, sent: { ...sent, subject: null, deleted: true } }) : []
    })
    const ranges = [this.#sent.rangeOf(), this.#payloads.rangeOf(), ...this.queue.ranges]
    return [...changes, ...ranges.map((range) => eraser.erasing(range))]
  }

  /** The state of a sent mail, as it is on disk. */
  get(id: string): SentMail | undefined {
    const serial = this.#serials.get(id)
    const sent = serial === undefined ? undefined : this.#sent.get(numberKey(serial))
    return sent && this.#withObstacle(sent)
  }

  /** @throws {RookeryError} `not_found` or `ambiguous_id`. */
  async find(typed: string): Promise<SentMail> {
    const matches = this.get(typed)
      ? [typed]
      : (await this.#serials.starting(typed.startsWith('msg_') ? typed : `msg_${typed}`, 2)).map(([id]) => id)
    return this.get(onlyMatch(matches, 'sent mail', typed)) as SentMail
  }

  /** Resolves to a mail once it has reached `state` or failed, or to how it stands when the time is up. */
  untilState(id: string, state: SentMail['state'], wait: Wait): Promise<SentMail> {
    const hasReached = (sent: SentMail): boolean => PROGRESS.indexOf(sent.state) >= PROGRESS.indexOf(state)
    return this.#changes.until(() => this.get(id) as SentMail, hasReached, { ...wait, key: id })
  }

  /** Oldest first. `next` is the cursor of the page after, which is empty at the end. */
  async page(after: number): Promise<{ mails: SentMail[]; next: number }> {
    const rows = await this.#sent.after(numberKey(after))
    const mails = rows.map(([, sent]) => this.#withObstacle(sent))
    return { mails, next: Number(rows.at(-1)?.[0] ?? after) }
  }

  /** Newest first, from before a serial number. */
  async newest(before: number, limit: number): Promise<(SentMail & { serial: number })[]> {
    const rows = await this.#sent.before(numberKey(before), limit)
    return rows.map(([key, sent]) => ({ ...this.#withObstacle(sent), serial: Number(key) }))
  }

  /** Notes why these mails are still queued, for the owner to see. */
  noteObstacle(items: Outgoing[], reason: Cause['reason'], message: string): void {
    for (const { key, own } of items)
      if (own?.sent.state === 'queued' && this.queue.get(key)) this.#obstacles.set(key, { reason, message })
  }

  /** Records that a mailbox, a relay or the recipient has stored the message. */
  async taken(item: Outgoing): Promise<void> {
    if (!item.own) return this.queue.remove(item)
    if (item.own.sent.state === 'held') return
    const own = { ...item.own, sent: { ...item.own.sent, state: 'held' as const } }
    this.#obstacles.delete(item.key)
    await this.queue.update(item, { own }, undefined, [this.#recording(own)])
    this.#changes.notify(item.key)
  }

  /** Removes the message. It has failed if `cause` is given, and was delivered otherwise. */
  finish(item: Outgoing, cause?: Cause): Promise<void> {
    return this.#end(item, { state: cause ? 'failed' : 'delivered', ...cause })
  }

  /** Records that a URL or a socket accepted the message. `also` is written in the same transaction. */
  handedOver(item: Outgoing, transport: SentMail['transport'], also: Change[]): Promise<void> {
    return this.#end(item, { state: 'delivered', transport }, also)
  }

  /** The mail fails, unless the refusal is retryable, or the mail can be sealed again to meet a newer card. */
  async refused(item: Outgoing, refuser: string, refusal: MailRefusal): Promise<void> {
    const { reason } = refusal
    const message = `${refuser} refused it: ${refusal.message}`
    if (isRetryable(refusal)) return this.noteObstacle([item], reason, message)
    const secrecy = item.own?.secrecy
    if (reason === 'unknown_prekey' && secrecy) {
      // It waits for the recipient's newer record, however long that takes to come.
      this.noteObstacle([item], reason, message)
      await this.changeSecrecy(item, { ...secrecy, isRefused: true })
      return void (await this.canReseal(item))
    }
    const { digest } = item
    const isResealed = item.own && FIXABLE.includes(reason) && (await this.canReseal(item))
    if (isResealed || item.digest !== digest) this.noteObstacle([item], reason, message)
    else await this.finish(item, { reason, message })
  }

  /** `signer` signed these answers. Only the recipient's can deliver a mail; a relay's can bounce it. */
  async answered(signer: string, answers: Answer[]): Promise<void> {
    const finishing = answers.map(({ id, digest, refusal }) => {
      const item = this.queue.get(id)
      if (!item && !refusal) return this.#arrivedAfterAll(id, signer)
      if (!item?.own || (signer !== item.to && !(refusal && item.own.route.includes(signer))))
        return undefined
      // A copy from before a stamp was added may be the one that arrived.
      if (!refusal)
        return digest === item.digest || item.own.earlier?.includes(digest) ? this.finish(item) : undefined
      if (digest !== item.digest) return undefined
      if (isAboutTime(refusal)) this.deferred.add(item)
      return this.refused(item, signer, refusal)
    })
    await Promise.all(finishing)
  }

  async dropExpired(now: number): Promise<void> {
    const expiring = this.queue.expired(now).map((item) => {
      const obstacle = this.#obstacles.get(item.key)
      const message = obstacle
        ? `It expired. ${obstacle.message}`
        : 'It expired with no acknowledgement. It may have arrived.'
      return this.finish(item, { reason: 'expired', message })
    })
    await Promise.all(expiring)
  }

  async #end(item: Outgoing, outcome: Partial<SentMail>, also: Change[] = []): Promise<void> {
    if (!item.own) return this.queue.remove(item, also)
    const sent = { ...item.own.sent, ...outcome }
    this.#obstacles.delete(item.key)
    const payload = item.own.secrecy ? [this.#payloads.deleting(item.key)] : []
    await this.queue.remove(item, [this.#recording({ ...item.own, sent }), ...payload, ...also])
    this.#changes.notify(item.key)
  }

  /** Marks a failed mail as delivered. That happens if another mailbox brings a copy, and the recipient accepts it. */
  async #arrivedAfterAll(id: string, signer: string): Promise<void> {
    const failed = this.get(id)
    if (failed?.state !== 'failed' || failed.to !== signer) return
    const { reason, message, ...sent } = failed
    await this.#sent.put(numberKey(this.#serials.get(id) as number), { ...sent, state: 'delivered' })
  }

  #hasRoomFor(bytes: number): boolean {
    return this.queue.size < LIMITS.outboxMessages && this.queue.bytes + bytes <= LIMITS.outboxBytes
  }

  #recording({ serial, sent }: { serial: number; sent: SentMail }): Change {
    return this.#sent.putting(numberKey(serial), sent)
  }

  #withObstacle(sent: SentMail): SentMail {
    return { ...sent, ...this.#obstacles.get(sent.id) }
  }
}
