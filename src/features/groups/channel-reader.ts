// Follows a shared-key group's channel, and sorts its entries: the owner's into the membership, the
// members' into the transcript, and requests into the owner's record. All of that is written with the
// mark of how far the log was read, so a crash neither drops nor repeats a message.

import { env } from '../../core/env.js'
import { consentSchema, leaveSchema } from '../../protocol/groups/invitation.js'
import { type Epoch, Membership } from '../../protocol/groups/membership.js'
import { isGroupMessage, kidOf } from '../../protocol/groups/message.js'
import { GROUP_ENTRY } from '../../protocol/groups/names.js'
import { identityOf } from '../../protocol/identity.js'
import { entryIdentity } from '../../protocol/swarmrelay/entry.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { type Change, numberKey, type Records } from '../../store/records.js'
import type { GroupRecord } from './group-store.js'
import type { GroupParts } from './mode.js'
import type { Line } from './transcripts.js'

/** Other work gets a turn after this many entries, each of which costs two signatures. */
const STEP_ENTRIES = 128
/** The shelf of the owner's rosters and lists. Any other shelf is a key's id. */
const PAPERS = 'papers'

export class ChannelReader {
  readonly membership: Membership
  readonly #parts: GroupParts
  readonly #record: GroupRecord
  readonly #marks: Records<number>
  /** The storedSeqs of the owner's papers, and of the messages whose roster is not yet in force. */
  readonly #shelves: Records<number>
  /** Those whose shelves have not been emptied since they came into force. */
  readonly #begun: Epoch[] = []
  #isLoaded = false

  constructor(parts: GroupParts, record: GroupRecord) {
    this.membership = new Membership(record.id, record.owner, parts.key)
    this.#parts = parts
    this.#record = record
    this.#marks = parts.store.records('groupMarks')
    this.#shelves = parts.store.records('groupShelves')
  }

  /** Reads all that is stored now. Calls must not overlap. */
  async catchUp(log: ChannelLog): Promise<void> {
    if (!this.#isLoaded) await this.#load(log)
    const { id } = this.#record
    for (let mark = this.#marks.get(id) ?? 0, tip = log.tip; mark < tip; ) {
      this.#parts.stopping.throwIfAborted()
      const entries = await log.read(mark, STEP_ENTRIES)
      mark = entries.at(-1)?.storedSeq ?? tip
      const changes = entries.flatMap((entry) => this.#takePaper(entry) ?? this.#takeRequest(entry))
      await this.#emptyShelves(log)
      await this.#file(entries, [...changes, this.#marks.putting(id, mark)])
    }
  }

  async #load(log: ChannelLog): Promise<void> {
    for await (const entries of this.#shelved(log, PAPERS))
      for (const entry of entries) this.#takePaper(entry)
    await this.#emptyShelves(log)
    this.#isLoaded = true
  }

  #takePaper(entry: Entry): Change[] | undefined {
    const begun = this.membership.add(entry)
    this.#begun.push(...(begun ?? []))
    return begun && [this.#shelving(PAPERS, entry)]
  }

  #takeRequest({ envelope: { type, payload }, senderPublicKey }: Entry): Change[] {
    const record = this.#record
    const isRequest = type === GROUP_ENTRY.consent || type === GROUP_ENTRY.leave
    if (!isRequest || record.owner !== this.#parts.key.identity.did) return []
    const { did } = identityOf(senderPublicKey)
    const ticket = record.tickets[did]
    if (type === GROUP_ENTRY.consent) {
      if (!ticket || consentSchema.safeParse(payload).data?.ticket !== ticket) return []
      record.joiners = [...new Set(record.joiners).add(did)]
      delete record.leavers?.[did]
    } else {
      const request = leaveSchema.safeParse(payload).data
      if (!request || !(ticket || this.membership.current?.members.has(did))) return []
      record.leavers = { ...record.leavers, [did]: { ...request, heardAt: env.now() } }
    }
    return [this.#parts.groupStore.saving(record)]
  }

  async #file(entries: Entry[], also: Change[]): Promise<void> {
    const { id } = this.#record
    const lines: Line[] = []
    const early: Change[] = []
    for (const entry of entries) {
      const { envelope, senderPublicKey, storedSeq } = entry
      const kid = envelope.type === GROUP_ENTRY.message ? kidOf(envelope.payload) : undefined
      if (!kid) continue
      const epoch = this.membership.epochOf(kid)
      if (!epoch) early.push(this.#shelving(kid, entry))
      const { did: from } = identityOf(senderPublicKey)
      if (epoch?.key && epoch.members.has(from) && isGroupMessage(envelope.payload, from, id, epoch.key))
        lines.push({ storedSeq, from, version: epoch.version, identity: entryIdentity(envelope) })
    }
    await this.#parts.store.commit([...this.#parts.transcripts.adding(id, lines), ...early, ...also])
  }

  async #emptyShelves(log: ChannelLog): Promise<void> {
    for (const { kid } of this.#begun) {
      for await (const entries of this.#shelved(log, kid)) {
        await this.#file(
          entries,
          entries.map(({ storedSeq }) => this.#shelves.deleting(this.#placeOf(kid, storedSeq))),
        )
      }
    }
    this.#begun.length = 0
  }

  async *#shelved(log: ChannelLog, shelf: string): AsyncGenerator<Entry[]> {
    const start = `${this.#record.id} ${shelf} `
    for (let after = start; ; ) {
      this.#parts.stopping.throwIfAborted()
      const rows = (await this.#shelves.after(after, STEP_ENTRIES)).filter(([name]) => name.startsWith(start))
      if (rows.length === 0) return
      yield await log.entriesAt(rows.map(([, storedSeq]) => storedSeq))
      after = rows.at(-1)?.[0] ?? after
    }
  }

  #shelving(shelf: string, { storedSeq }: Entry): Change {
    return this.#shelves.putting(this.#placeOf(shelf, storedSeq), storedSeq)
  }

  #placeOf(shelf: string, storedSeq: number): string {
    return `${this.#record.id} ${shelf} ${numberKey(storedSeq)}`
  }
}
