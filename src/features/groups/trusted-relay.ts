// A group that one node relays. Members mail that node, and it forwards each message in a wrapper to every other
// member. Mail from anyone who is not a member stays ordinary mail.
import { type MailRefusal, refuse } from '../../protocol/alf/refusal.js'
import type { AlfMessage } from '../../protocol/alf/types.js'
import { asRookeryError, RookeryError } from '../../protocol/errors.js'
import { ACCEPT, LEAVE, ROSTER_NOTICE_TYPE, rosterNoticeSchema } from '../../protocol/groups/invitation.js'
import { sha256Hex } from '../../protocol/hash.js'
import type { Json } from '../../protocol/json.js'
import type { Change } from '../../store/records.js'
import type { AddressedDraft } from '../mail/egress.js'
import { deliveryOf, type Mail, throwIfFailed } from '../mail/reports.js'
import { wrappedIdOf, wrapperFor } from '../mail/requests.js'
import type { GroupRecord } from './group-store.js'
import type { GroupParts, Mode, RosterView } from './mode.js'
import type { GroupPost } from './reports.js'
import type { Line } from './transcripts.js'

const OWN_POST_MS = 5000
/** After one of these errors the work is tried again later. Any other error concerns only one mail, which is skipped. */
const TRANSIENT_ERRORS = ['busy', 'disk_full', 'not_running', 'quota_exceeded', 'store_failed']

export class TrustedRelayGroup implements Mode {
  readonly record: GroupRecord
  readonly #parts: GroupParts
  readonly #isRelay: boolean

  constructor(parts: GroupParts, record: GroupRecord) {
    this.record = record
    this.#parts = parts
    this.#isRelay = record.owner === parts.key.identity.did
  }

  get roster(): RosterView {
    const { roster: { version, members } = { version: 0, members: [] as string[] }, accepted } = this.record
    const isRemoved = version > (accepted?.version ?? 0) && !members.includes(this.#parts.key.identity.did)
    return { version, members, isRemoved }
  }

  async catchUp(): Promise<void> {
    const { record } = this
    if (!record.untold?.length) return
    const { version, members } = this.roster
    await this.#sendAll(
      record.untold.map((to) => ({
        to,
        subject: `The members of ${record.name}`,
        contentType: ROSTER_NOTICE_TYPE,
        content: { group: record.id, version, members: members.includes(to) ? members : [] },
      })),
    )
    record.untold = []
    await this.#parts.store.commit([this.#parts.groupStore.saving(record)])
  }

  /** The changes that a signed mail causes. There are none if the mail does not concern this group. */
  async take(mail: Mail): Promise<Change[]> {
    if (!this.record.accepted) return []
    return this.#isRelay ? this.#takeFromMember(mail) : this.#takeFromRelay(mail)
  }

  /** Bounces a post by an agent that has yet to hear of its removal. It would otherwise take the post for sent. */
  refusalOf({ from, payload }: AlfMessage): MailRefusal | undefined {
    if (payload.meta?.groupPost !== true || this.roster.members.includes(from)) return undefined
    return refuse('not_allowed', 'only members can post in its group')
  }

  async consent(): Promise<void> {
    await this.#parts.mail.egress.send({ to: this.record.id, content: ACCEPT })
  }

  async leave(): Promise<void> {
    if (!this.#isRelay && !this.roster.isRemoved)
      await this.#parts.mail.egress.send({ to: this.record.id, content: LEAVE })
  }

  async remove(member: string): Promise<void> {
    await this.#parts.store.commit([this.#without(member)])
    await this.catchUp()
  }

  /** The relay's own post comes back to it as mail. A member's does not, so that no agent answers itself. */
  async post(content: Json): Promise<{ done: Promise<GroupPost> }> {
    const { key, mail, store, transcripts, stopping } = this.#parts
    if (wordIn(content) === ACCEPT || wordIn(content) === LEAVE)
      throw new RookeryError('invalid_input', `A trusted relay takes ${ACCEPT} and ${LEAVE} as requests.`)
    const group = this.record.id
    const { id, sentAt } = await mail.egress.send({
      to: group,
      content,
      meta: { groupPost: true },
      isPrivate: true,
    })
    const from = key.identity.did
    const sent = { id, group, from, verified: true, content, sentAt: new Date(sentAt).toISOString() }
    if (this.#isRelay) {
      const arriving = mail.outbox.untilState(id, 'delivered', { ms: OWN_POST_MS, signal: stopping })
      return { done: arriving.then(throwIfFailed).then(() => this.#withDelivery(sent)) }
    }
    await store.commit(transcripts.adding(group, [{ sent }]))
    return { done: Promise.resolve(this.#withDelivery(sent)) }
  }

  async retract(): Promise<never> {
    throw new RookeryError(
      'invalid_input',
      "A trusted relay's messages are mail, which cannot be taken back once it is sent.",
    )
  }

  isValid(): boolean {
    return true
  }

  async messageAt(line: Exclude<Line, { storedSeq: number }>): Promise<GroupPost | undefined> {
    if ('sent' in line) return this.#withDelivery(line.sent)
    const mail = this.#parts.mail.inbox.at(line.mailCursor)
    if (!mail) return undefined
    const [inner] = mail.wrapped
    const common = { group: this.record.id, mail: `#${mail.cursor}` }
    if (this.#isRelay || !inner) {
      const { id, from, content, sentAt } = mail
      return { ...common, id, from, verified: true, content, sentAt }
    }
    const { payload } = mail.content as { payload: { content: Json; sent_at: string } }
    const { from, verified } = inner
    const { content, sent_at: sentAt } = payload
    return { ...common, id: wrappedIdOf(mail), from, verified, content, sentAt }
  }

  #withDelivery(post: GroupPost): GroupPost {
    const sent = this.#parts.mail.outbox.get(post.id)
    return sent ? { ...post, delivery: deliveryOf(sent) } : post
  }

  async #takeFromMember(mail: Mail): Promise<Change[]> {
    const { record } = this
    const { members } = this.roster
    const word = wordIn(mail.content)
    if (word === ACCEPT && record.tickets[mail.from]) {
      delete record.tickets[mail.from]
      return [this.#changing([...members, mail.from])]
    }
    if (record.hasLeft || !members.includes(mail.from) || !isForMembers(mail)) return []
    if (word === ACCEPT) {
      // It has missed its roster, or it would not ask again.
      record.untold = [...new Set(record.untold).add(mail.from)]
      return [this.#parts.groupStore.saving(record)]
    }
    if (word === LEAVE) return mail.from === record.owner ? [] : [this.#without(mail.from)]

    const recipients = members.filter((member) => member !== mail.from && member !== record.id)
    await this.#fanOut(mail, recipients)
    return this.#parts.transcripts.adding(record.id, [{ mailCursor: mail.cursor }])
  }

  #takeFromRelay({ cursor, contentType, content, wrapped }: Mail): Change[] {
    const { record } = this
    if (wrapped[0]?.wrapper === 'fanout')
      return this.#parts.transcripts.adding(record.id, [{ mailCursor: cursor }])
    const roster = contentType === ROSTER_NOTICE_TYPE ? rosterNoticeSchema.safeParse(content).data : undefined
    if (!roster) return []
    if (roster.version > this.roster.version) record.roster = roster
    return [this.#parts.groupStore.saving(record)]
  }

  /** A wrapper's id follows from the mail and the member, so a second try after a crash sends nothing twice. */
  async #fanOut(mail: Mail, members: string[]): Promise<void> {
    const { outbox } = this.#parts.mail
    const drafts = members
      .map((to) => ({ to, id: `msg_${sha256Hex(JSON.stringify([mail.from, mail.id, to])).slice(0, 32)}` }))
      .filter(({ id }) => !outbox.get(id))
    try {
      const wrapper = wrapperFor(this.#parts.mail, mail, 'fanout')
      await this.#sendAll(drafts.map((draft) => ({ ...wrapper, ...draft })))
    } catch (error) {
      this.#skip(error, `A mail from ${mail.from}`)
    }
  }

  /** One at a time, since a wrapper can have 25 MB. */
  async #sendAll(drafts: AddressedDraft[]): Promise<void> {
    for (const draft of drafts) {
      await this.#parts.mail.egress
        .send({ ...draft, isPrivate: true })
        .catch((error) => this.#skip(error, `A mail to ${draft.to}`))
    }
  }

  #skip(error: unknown, what: string): void {
    const { code, message } = asRookeryError(error)
    if (TRANSIENT_ERRORS.includes(code)) throw error
    this.#parts.warn(`${what} is not passed on in the group ${this.record.name}: ${message}`)
  }

  #without(member: string): Change {
    return this.#changing(this.roster.members.filter((each) => each !== member))
  }

  #changing(members: string[]): Change {
    const { record } = this
    const told = new Set([...(record.untold ?? []), ...this.roster.members, ...members])
    told.delete(record.id)
    record.untold = [...told]
    record.roster = { version: this.roster.version + 1, members: [...new Set(members)].sort() }
    return this.#parts.groupStore.saving(record)
  }
}

function wordIn(content: Json): string | undefined {
  return typeof content === 'string' ? content.trim().toLowerCase() : undefined
}

/** Bounces and other groups' mail are not forwarded. Two relays that are each other's members would never stop. */
function isForMembers({ wrapped, contentType }: Mail): boolean {
  const wrapper = wrapped[0]?.wrapper
  return (
    wrapper !== 'fanout' && wrapper !== 'error' && !contentType.startsWith('application/x-rookery-group-')
  )
}
