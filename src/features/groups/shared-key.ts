// A group whose encrypted messages travel in a channel. It needs no relay between its members.

import { postRetraction } from '../../core/channels/amendments/writing.js'
import { env } from '../../core/env.js'
import { newMessage, newMessageId } from '../../protocol/alf/message.js'
import type { AlfMessage, AlfPayload } from '../../protocol/alf/types.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Authored, Membership } from '../../protocol/groups/membership.js'
import { groupRetractionIn, kidOf, openFromGroup, sealForGroup } from '../../protocol/groups/message.js'
import { GROUP_ENTRY, groupChannel } from '../../protocol/groups/names.js'
import { newRoster } from '../../protocol/groups/roster.js'
import { identityOf } from '../../protocol/identity.js'
import type { Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { entryIdentity } from '../../protocol/swarmrelay/entry.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { ChannelReader } from './channel-reader.js'
import type { GroupRecord } from './group-store.js'
import type { GroupParts, Mode, RosterView } from './mode.js'
import type { GroupPost } from './reports.js'

/** A timestamp is its author's word, and a later one is no date. */
const LAST_DATE = 8.64e15

type ChannelLine = Authored & { storedSeq: number }

export class SharedKeyGroup implements Mode {
  readonly record: GroupRecord
  readonly #parts: GroupParts
  readonly #channel: string
  readonly #reader: ChannelReader
  readonly #membership: Membership

  constructor(parts: GroupParts, record: GroupRecord) {
    this.record = record
    this.#parts = parts
    this.#channel = groupChannel(record.id)
    this.#reader = new ChannelReader(parts, record)
    this.#membership = this.#reader.membership
  }

  get roster(): RosterView {
    const { version = 0, members = new Set<string>() } = this.#membership.current ?? {}
    const { did } = this.#parts.key.identity
    const isRemoved =
      !members.has(did) && this.#membership.isRemovedSince(did, this.record.accepted?.version ?? 0)
    return { version, members: [...members], isRemoved }
  }

  async catchUp(): Promise<void> {
    const { key, channels } = this.#parts
    const { accepted, owner, hasLeft } = this.record
    if (!accepted) return
    const wasOut = this.roster.isRemoved
    await this.#read()
    if (owner === key.identity.did && !this.#membership.isBehind) await this.#handleRequests()
    // The channel is left only after the removal, or the request to leave might never reach the owner.
    if (hasLeft && !wasOut && this.roster.isRemoved && channels.isJoined(this.#channel))
      await channels.leave(this.#channel)
  }

  async consent(ticket: string): Promise<void> {
    await this.#write(GROUP_ENTRY.consent, { ticket })
    this.#parts.finder.reach(this.record.owner).catch(() => {})
  }

  /** An owner stays in the channel, since it may hold the only copy of the last rosters. */
  async leave(): Promise<void> {
    const { did } = this.#parts.key.identity
    const { version, isRemoved } = this.roster
    if (isRemoved || (this.record.owner === did && version === 1))
      await this.#parts.channels.leave(this.#channel)
    else if (this.record.owner !== did) {
      const messages = (await this.#messagesOf(did)).length
      await this.#write(GROUP_ENTRY.leave, {
        version: Math.max(version, this.record.accepted?.version ?? 0),
        messages,
      })
    }
  }

  async remove(member: string): Promise<void> {
    this.#refuseIfBehind()
    const lists: string[] = []
    const kept = await this.#messagesOf(member)
    while (kept.length > 0) {
      const { envelope } = await this.#write(GROUP_ENTRY.kept, {
        entries: kept.splice(0, LIMITS.containerEntries),
      })
      lists.push(entryIdentity(envelope))
    }
    const others = this.roster.members.filter((each) => each !== member)
    await this.#publish(others, { [member]: lists })
  }

  async post(content: Json): Promise<{ done: Promise<GroupPost> }> {
    const { key, alfNetwork } = this.#parts
    this.#refuseIfBehind()
    const groupKey = this.#membership.current?.key
    if (!groupKey)
      throw new RookeryError('not_member', "The group's roster has no usable key for this agent.")
    const header = { network: alfNetwork, id: newMessageId(), from: key.identity.did, to: this.record.id }
    const content_type = typeof content === 'string' ? 'text/plain' : 'application/json'
    const message = newMessage({ ...header, meta: {} }, { content, content_type }, env.now())
    const stored = this.#write(GROUP_ENTRY.message, sealForGroup(message, groupKey, key))
    return { done: stored.then(() => postOf(message, message.payload)) }
  }

  async retract(typed: string): Promise<GroupPost> {
    const { transcripts, key, channels } = this.#parts
    const { id: group } = this.record
    const matches: Entry[] = []
    for await (const [cursor, line] of transcripts.walk(group, 0, transcripts.tipOf(group), true)) {
      const { from, storedSeq } = line as ChannelLine
      const [entry] =
        from === key.identity.did ? await channels.log(this.#channel).entriesAt([storedSeq]) : []
      if (entry?.envelope.type !== GROUP_ENTRY.message) continue
      const { id } = entry.envelope.payload as AlfMessage
      const isNamed = /^#?\d+$/.test(typed) ? Number(typed.replace('#', '')) === cursor : id.startsWith(typed)
      if (isNamed && (matches.push(entry) > 1 || id === typed)) break
    }
    const message = onlyMatch(matches, "message of this agent's", typed)
    const { payload } = message.envelope
    const about = { kid: kidOf(payload) as string, messageId: (payload as AlfMessage).id }
    return this.#retractionOf(await postRetraction(this.#parts, message, about)) as GroupPost
  }

  isValid(line: ChannelLine): boolean {
    return this.#membership.isValid(line)
  }

  /** It checks nothing, since the reader verified the message before it went into the transcript. */
  async messageAt({ storedSeq }: ChannelLine): Promise<GroupPost | undefined> {
    const [entry] = await this.#parts.channels.log(this.#channel).entriesAt([storedSeq])
    const retraction = entry && this.#retractionOf(entry)
    if (retraction) return retraction
    const message = entry?.envelope.payload as AlfMessage | undefined
    const groupKey = message && this.#membership.epochOf(kidOf(message) as string)?.key
    return groupKey ? postOf(message, openFromGroup(message, groupKey) as AlfPayload) : undefined
  }

  #retractionOf({ envelope, senderPublicKey }: Entry): GroupPost | undefined {
    const id = groupRetractionIn(envelope)?.messageId
    if (id === undefined) return undefined
    const [from, sentAt] = [
      identityOf(senderPublicKey).did,
      new Date(Math.min(envelope.timestamp, LAST_DATE)).toISOString(),
    ]
    return { id, group: this.record.id, from, verified: true, content: '', sentAt, retracted: true }
  }

  async #read(): Promise<void> {
    const log = this.#parts.store.log(this.#channel)
    if (log) await this.#reader.catchUp(log)
  }

  /**
   * A request is deleted only after its roster is on disk, and handling it twice does no harm. A request to leave can
   * arrive before its author's last messages, and then waits a while for them.
   */
  async #handleRequests(): Promise<void> {
    const { record } = this
    const { joiners = [], leavers = {} } = record
    if (!this.#membership.current) {
      // An owner who has written here before has lost its rosters to damage, and waits for sync to bring them.
      const { store, key } = this.#parts
      if ((store.log(this.#channel)?.authors.headOf(key.identity.publicKey) ?? -1) >= 0) return
      await this.#publish([record.owner], {})
    }
    const requests = joiners.length + Object.keys(leavers).length
    if (requests === 0) return

    const { members } = this.roster
    if (joiners.some((did) => !members.includes(did)))
      await this.#publish([...new Set([...members, ...joiners])], {})
    for (const [did, { version, messages, heardAt }] of Object.entries(leavers)) {
      const isIn = did !== record.owner && this.roster.members.includes(did)
      if (isIn && !this.#membership.isRemovedSince(did, version)) {
        const isEarly =
          env.now() < heardAt + LIMITS.groupPartingMs && (await this.#messagesOf(did)).length < messages
        if (isEarly) continue
        await this.remove(did)
      }
      delete leavers[did]
    }
    if (Object.keys(leavers).length === requests) return
    for (const did of joiners) delete record.tickets[did]
    // Publishing reads the channel, which may have brought others.
    record.joiners = record.joiners?.filter((did) => !joiners.includes(did))
    await this.#parts.store.commit([this.#parts.groupStore.saving(record)])
  }

  /** The identities of a member's messages since it last joined, newest first. */
  async #messagesOf(member: string): Promise<string[]> {
    const { transcripts } = this.#parts
    const { id } = this.record
    const identities: string[] = []
    for await (const [, line] of transcripts.walk(id, 0, transcripts.tipOf(id), true)) {
      const { from, version, identity } = line as ChannelLine
      if (from !== member || this.#membership.isRemovedSince(from, version)) continue
      if (identities.push(identity) === LIMITS.groupKeptMessages) break
    }
    return identities
  }

  async #publish(members: string[], removed: Record<string, string[]>): Promise<void> {
    const { id: group, name, proof = '' } = this.record
    const version = this.roster.version + 1
    await this.#write(
      GROUP_ENTRY.roster,
      newRoster({ group, proof, name, version, members, removed }, env.now()),
    )
    await this.#read()
  }

  #write(type: string, payload: Json): Promise<Entry> {
    return this.#parts.channels.post({ channel: this.#channel, type, payload })
  }

  #refuseIfBehind(): void {
    if (!this.#membership.isBehind) return
    throw new RookeryError(
      'busy',
      "The group's newest roster has only partly arrived. Try again after a sync.",
    )
  }
}

function postOf({ id, from, to }: AlfMessage, { content, sent_at }: AlfPayload): GroupPost {
  return { id, group: to, from, verified: true, content, sentAt: sent_at }
}
