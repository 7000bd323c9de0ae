// Follows the mail, for invitations and for what belongs to a trusted-relay group. It sends nothing
// for an invitation, and dials nobody.
import { INVITATION_TYPE, invitationIn } from '../../protocol/groups/invitation.js'
import type { Change, Records } from '../../store/records.js'
import type { Mail } from '../mail/reports.js'
import type { GroupParts } from './mode.js'
import type { TrustedRelayGroup } from './trusted-relay.js'

/** No group can have this id. */
const MARK = 'mail'
/** With nothing else to write, the mark is saved only this often. */
const UNSAVED_MAILS = 2000

export class MailReader {
  readonly #parts: GroupParts
  readonly #relayedAt: (did: string) => TrustedRelayGroup | undefined
  readonly #marks: Records<number>
  #mark: number

  constructor(parts: GroupParts, relayedAt: (did: string) => TrustedRelayGroup | undefined) {
    this.#parts = parts
    this.#relayedAt = relayedAt
    this.#marks = parts.store.records('groupMarks')
    this.#mark = this.#marks.get(MARK) ?? 0
  }

  /** To be written with any change to a group, so that no old mail is judged again under it. */
  get marking(): Change {
    return this.#marks.putting(MARK, this.#mark)
  }

  /** Reads all that is stored now. Calls must not overlap. */
  async catchUp(): Promise<void> {
    const { mail: service, store, stopping } = this.#parts
    for (const tip = service.inbox.tip; this.#mark < tip; ) {
      const { mails, next } = await service.inbox.page(this.#mark, false)
      for (const mail of mails) {
        stopping.throwIfAborted()
        const changes = mail.verified ? await this.#take(mail) : []
        if (changes.length > 0 || mail.cursor % UNSAVED_MAILS === 0)
          await store.commit([...changes, this.#marks.putting(MARK, mail.cursor)])
        this.#mark = mail.cursor
      }
      this.#mark = next
    }
  }

  /** What a group takes counts as read, since the inbox shows it as the group's. */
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
