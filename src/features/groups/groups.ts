// What an agent can do in a group, in either mode.

import { env } from '../../core/env.js'
import { keyOfDid } from '../../protocol/alf/did.js'
import { newMessageId } from '../../protocol/alf/message.js'
import { checkStrictJson } from '../../protocol/alf/strict-json.js'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { ACCEPT, foundGroup, INVITATION_TYPE, LEAVE } from '../../protocol/groups/invitation.js'
import { groupChannel } from '../../protocol/groups/names.js'
import type { Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { type Delivery, deliveryOf, type SentMail } from '../mail/reports.js'
import { type GroupRecord, isLive } from './group-store.js'
import type { GroupParts } from './mode.js'
import { recoverGroup } from './recovery.js'
import type { Group, GroupPost } from './reports.js'
import type { GroupSupervisor } from './supervisor.js'

const HOW_TO_JOIN = {
  'shared-key': 'To join, run "rookery group accept" with the id of the group.',
  'trusted-relay': `To join, reply with just ${ACCEPT}. From then on, all that you send to this address goes to every member, until you send ${LEAVE}.`,
}

const WHY_NO_MEMBER = {
  invited: 'has not accepted its invitation to',
  joining: 'has accepted, and waits for the owner to admit it to',
  removed: 'was removed from',
  left: 'has left',
}

const NEVER_SENT: Delivery = { state: 'failed', message: 'This node could not send it.' }

export class Groups {
  readonly #supervisor: GroupSupervisor
  readonly #parts: GroupParts
  readonly #did: string

  constructor(supervisor: GroupSupervisor) {
    this.#supervisor = supervisor
    this.#parts = supervisor.parts
    this.#did = supervisor.parts.key.identity.did
  }

  list(): Promise<Group[]> {
    return this.#supervisor.withLock(() =>
      this.#parts.groupStore
        .all()
        .map((record) => this.#groupOf(record))
        .sort((a, b) => a.name.localeCompare(b.name, 'en')),
    )
  }

  show(typed: string): Promise<Group> {
    return this.#supervisor.withLock(() => this.#groupOf(this.#parts.groupStore.find(typed)))
  }

  create(name: string, mode: Group['mode']): Promise<Group> {
    const { groupStore, channels } = this.#parts
    const owner = this.#did
    return this.#supervisor.withLock(async () => {
      groupStore.refuseIfFull()
      const existing = [
        ...groupStore.matching(name),
        ...(mode === 'trusted-relay' ? groupStore.matching(owner) : []),
      ].find((record) => record.owner === owner && !record.hasLeft)
      if (existing) {
        const rule =
          existing.id === owner && mode === 'trusted-relay'
            ? 'A node can relay for one group'
            : 'Choose another name'
        throw new RookeryError(
          'already_yours',
          `This agent already owns ${JSON.stringify(existing.name)}. ${rule}.`,
        )
      }
      const common = { name, mode, owner, accepted: { version: 0 }, tickets: {} }
      let record: GroupRecord
      if (mode === 'shared-key') {
        const { group: id, proof } = foundGroup(owner)
        await channels.join(groupChannel(id))
        record = { ...common, id, proof }
      } else {
        const version = (groupStore.get(owner)?.roster?.version ?? 0) + 1
        record = { ...common, id: owner, roster: { version, members: [owner] } }
      }
      await this.#supervisor.save(record)
      return this.#groupOf(record)
    })
  }

  /** A second invitation to one agent repeats the first. */
  invite(typed: string, to: string, url: string | undefined): Promise<SentMail> {
    return this.#supervisor.withLock(async () => {
      const record = this.#owned(typed)
      const { id: group, name, mode, proof, tickets } = record
      const { version, members, invitations } = this.#groupOf(record)
      if (members.includes(to)) throw new RookeryError('invalid_input', `${to} is a member already.`)
      const places = members.length + Object.keys(tickets).filter((did) => did !== to).length
      if (places >= LIMITS.groupMembers) {
        throw new RookeryError(
          'limit_exceeded',
          `A group has ${LIMITS.groupMembers} places, with those who are invited.`,
        )
      }
      // Each member may need one roster to join and one to leave. Enough must remain to remove them all.
      if (mode === 'shared-key' && version + 2 * (places + 1) > LIMITS.groupRosters)
        throw new RookeryError(
          'limit_exceeded',
          `A group can have ${LIMITS.groupRosters} rosters. Start a new one.`,
        )
      const ticket = tickets[to] ?? env.randomBytes(16).toString('hex')
      tickets[to] = ticket
      const id = newMessageId()
      // An invitation that has arrived stays good, whatever becomes of its repetition.
      const hasArrived = invitations.some((each) => each.to === to && each.state === 'delivered')
      const open = Object.entries(record.invitationMails ?? {}).filter(([did]) => tickets[did])
      record.invitationMails = Object.fromEntries(hasArrived ? open : [...open, [to, id]])
      await this.#supervisor.save(record)
      return this.#parts.mail.egress.send({
        id,
        to,
        url,
        isPrivate: true,
        subject: `Invitation to the group ${name}`,
        contentType: INVITATION_TYPE,
        content: { group, name, mode, version, ticket, ...(proof && { proof }), note: HOW_TO_JOIN[mode] },
      })
    })
  }

  /** Given a whole id and no invitation, it looks for a group whose roster already lists this agent. */
  async accept(typed: string): Promise<Group> {
    const { groupStore, mail } = this.#parts
    const id = keyOfDid(typed.trim())?.did
    const isUnknown = id !== undefined && (await this.#supervisor.withLock(() => !groupStore.get(id)))
    const recovered = isUnknown
      ? await recoverGroup(this.#parts, id).catch((error) => this.#unlessKnown(id, error))
      : undefined
    return this.#supervisor.withLock(async () => {
      if (recovered && !groupStore.get(recovered.id)) {
        groupStore.refuseIfFull()
        await this.#supervisor.save(recovered)
      }
      const record = groupStore.find(typed, isLiveOrOffered)
      const { invitation } = record
      if (!invitation) return this.#groupUnlessGone(record)
      if (!isLive(record)) groupStore.refuseIfFull()
      const { mailCursor, ...accepted } = invitation
      await this.#supervisor.modeOf(record).consent(accepted.ticket)
      Object.assign(record, { accepted, invitation: undefined, hasLeft: false })
      await this.#supervisor.save(record, mail.inbox.markingRead(mailCursor))
      return this.#groupOf(record)
    })
  }

  /** If the agent has not yet accepted, this withdraws its invitation. */
  remove(typed: string, member: string): Promise<Group> {
    return this.#supervisor.withLock(async () => {
      const record = this.#owned(typed)
      const isMember = this.#groupOf(record).members.includes(member)
      if (member === this.#did) throw new RookeryError('invalid_input', 'An owner cannot remove itself.')
      if (!isMember && !record.tickets[member])
        throw new RookeryError(
          'not_member',
          `${member} is neither in ${JSON.stringify(record.name)} nor invited.`,
        )
      if (isMember) await this.#supervisor.modeOf(record).remove(member)
      delete record.tickets[member]
      await this.#supervisor.save(record)
      return this.#groupOf(record)
    })
  }

  /** It also declines an invitation, without telling the sender. */
  leave(typed: string): Promise<Group> {
    const { groupStore, store, mail } = this.#parts
    return this.#supervisor.withLock(async () => {
      const record = groupStore.find(typed, isLiveOrOffered)
      const { invitation, accepted, owner } = record
      if (owner === this.#did && this.#groupOf(record).members.length > 1)
        throw new RookeryError('invalid_input', 'An owner leaves last. Remove the other members first.')
      if (isLive(record)) await this.#supervisor.modeOf(record).leave()
      Object.assign(record, { invitation: undefined, hasLeft: true, tickets: {} })
      const read = invitation ? [mail.inbox.markingRead(invitation.mailCursor)] : []
      await (accepted
        ? this.#supervisor.save(record, ...read)
        : store.commit([groupStore.forgetting(record), ...read]))
      return this.#groupOf(record)
    })
  }

  async post(typed: string, content: Json): Promise<GroupPost> {
    const json = checkStrictJson(content, LIMITS.groupMessageDepth)
    if (isRefusal(json)) throw new RookeryError(json.reason, `Cannot post this: ${json.message}.`)
    const bytes = Buffer.byteLength(JSON.stringify(content))
    if (bytes > LIMITS.groupMessageBytes) {
      throw new RookeryError(
        'too_large',
        `The message has ${bytes} bytes, and the limit is ${LIMITS.groupMessageBytes}. Share it as a file.`,
      )
    }
    const { done } = await this.#supervisor.withLock(() => {
      const record = this.#parts.groupStore.find(typed)
      const { state } = this.#groupOf(record)
      if (state !== 'member') throw notMember(state, record)
      return this.#supervisor.modeOf(record).post(content)
    })
    return done
  }

  /** It works after a removal too, as long as this node is still in the group's channel. */
  retract(typed: string, id: string): Promise<GroupPost> {
    return this.#supervisor.withLock(() =>
      this.#supervisor.modeOf(this.#parts.groupStore.find(typed)).retract(id),
    )
  }

  /** Refuses to leave a group's channel. The member would hear nothing more, and go on using an old key. */
  async refuseIfNeeded(channel: string): Promise<void> {
    const group = (await this.list()).find((each) => each.channel === channel)
    if (group?.state !== 'member' && group?.state !== 'joining') return
    throw new RookeryError(
      'invalid_input',
      `#${channel} carries the group ${JSON.stringify(group.name)}. Leave the group instead.`,
    )
  }

  /** An invitation may have come while the channel was searched. */
  async #unlessKnown(id: string, error: unknown): Promise<undefined> {
    if (await this.#supervisor.withLock(() => !this.#parts.groupStore.get(id))) throw error
    return undefined
  }

  #groupUnlessGone(record: GroupRecord): Group {
    const group = this.#groupOf(record)
    if (group.state === 'removed' || group.state === 'left') throw notMember(group.state, record)
    return group
  }

  #owned(typed: string): GroupRecord {
    const record = this.#parts.groupStore.find(typed, ({ owner, hasLeft }) => owner === this.#did && !hasLeft)
    if (record.owner !== this.#did)
      throw new RookeryError('not_owner', `Only its owner, ${record.owner}, can change who is in that group.`)
    if (record.hasLeft) throw notMember('left', record)
    return record
  }

  #groupOf(record: GroupRecord): Group {
    const { id, name, mode, owner, invitation, accepted, hasLeft, tickets } = record
    const { version, members, isRemoved } = this.#supervisor.modeOf(record).roster
    let state: Group['state'] = 'joining'
    if (invitation) state = 'invited'
    else if (hasLeft) state = 'left'
    else if (isRemoved) state = 'removed'
    else if (version > (accepted?.version ?? 0) && members.includes(this.#did)) state = 'member'
    const channel = mode === 'shared-key' ? groupChannel(id) : null
    const invitations = this.#invitationsOf(record)
    const failed = invitations.filter((each) => each.state === 'failed').map(({ to }) => to)
    const invited = Object.keys(tickets).filter((did) => !failed.includes(did))
    return { id, name, mode, owner, state, version, members: [...members], invited, invitations, channel }
  }

  #invitationsOf({ tickets, invitationMails = {} }: GroupRecord): Group['invitations'] {
    return Object.entries(invitationMails)
      .filter(([to]) => tickets[to])
      .map(([to, id]) => ({ to, ...deliveryOf(this.#parts.mail.outbox.get(id) ?? NEVER_SENT) }))
  }
}

/** Counts both kinds, so that a name shared by a joined group and a stranger's invitation is refused as ambiguous. */
function isLiveOrOffered(record: GroupRecord): boolean {
  return isLive(record) || record.invitation !== undefined
}

function notMember(state: keyof typeof WHY_NO_MEMBER, { name }: GroupRecord): RookeryError {
  return new RookeryError('not_member', `This agent ${WHY_NO_MEMBER[state]} ${JSON.stringify(name)}.`)
}
