// Follows the mail, for invitations and for what belongs to a trusted-relay group. It sends nothing
// for an invitation, and dials nobody.
import { LogConsumer, type Source, type Step } from '../../core/log-consumer.js'
import { INVITATION_TYPE, invitationIn } from '../../protocol/groups/invitation.js'
import type { Change, Records } from '../../store/records.js'
import type { Mail } from '../mail/reports.js'
import type { GroupParts } from './mode.js'
import type { TrustedRelayGroup } from './trusted-relay.js'

/** The name of the mail's checkpoint. No group can have this id. */
const MAIL = 'mail'
/** With nothing else to write, the checkpoint is saved only this often. */
const UNSAVED_MAILS = 2000

interface MailSource extends Source {
  /** What is left of the page that was read last. */
  page: Mail[]
}

export class MailReader {
  readonly #parts: GroupParts
  readonly #relayedAt: (did: string) => TrustedRelayGroup | undefined
  readonly #checkpoints: Records<number>
  readonly #consumer: LogConsumer<MailSource>

  constructor(parts: GroupParts, relayedAt: (did: string) => TrustedRelayGroup | undefined) {
    this.#parts = parts
    this.#relayedAt = relayedAt
    this.#checkpoints = parts.store.records('groupMarks')
    this.#consumer = new LogConsumer({
      store: parts.store,
      checkpoints: this.#checkpoints,
      step: (source, after): Promise<Step> => this.#readOne(source, after),
    })
  }

  /** Write this with any change to a group. Otherwise a restart would judge old mail under the changed group. */
  get checkpoint(): Change {
    return this.#checkpoints.putting(MAIL, this.#consumer.cursorOf(MAIL))
  }

  /** Reads all that is stored now. Calls must not overlap. */
  catchUp(): Promise<void> {
    return this.#consumer.catchUp({ name: MAIL, tip: this.#parts.mail.inbox.tip, page: [] })
  }

  /** A step takes only one mail, since what it changes must be on disk before the next is judged. */
  async #readOne(source: MailSource, after: number): Promise<Step> {
    if (source.page.length === 0) source.page = (await this.#parts.mail.inbox.page(after, false)).mails
    this.#parts.stopping.throwIfAborted()
    const mail = source.page.shift()
    if (!mail) return { upTo: source.tip }
    const changes = mail.verified ? await this.#take(mail) : []
    const isWorthSaving = changes.length > 0 || mail.cursor % UNSAVED_MAILS === 0
    return { upTo: mail.cursor, changes: isWorthSaving ? changes : undefined }
  }

  /** A mail that a group takes is marked as read, since the inbox shows it as that group's message. */
  async #take(mail: Mail): Promise<Change[]> {
    if (mail.contentType === INVITATION_TYPE) return mail.encrypted ? this.#takeInvitation(mail) : []
    for (const did of new Set([mail.from, mail.to])) {
      const changes = (await this.#relayedAt(did)?.take(mail)) ?? []
      if (changes.length > 0) return [...changes, this.#parts.mail.inbox.markingRead(mail.cursor)]
    }
    return []
  }

  #takeInvitation({ from: owner, content, cursor }: Mail): Change[] {
    const { groupStore, key } = this.#parts
    const invitation = invitationIn(content, owner)
    if (!invitation || owner === key.identity.did) return []
    const { group: id, name, mode, proof, ticket, version } = invitation
    const record = groupStore.get(id) ?? { id, name, mode, owner, proof, tickets: {} }
    const isStale = version < Math.max(record.accepted?.version ?? 0, record.invitation?.version ?? 0)
    const isAnswered = ticket === record.accepted?.ticket && !record.hasLeft
    if (record.owner !== owner || record.mode !== mode || isStale || isAnswered) return []
    Object.assign(record, { name, invitation: { ticket, version, mailCursor: cursor } })
    return [groupStore.saving(record), ...groupStore.makingRoom()]
  }
}
