// Follows a shared-key group's channel. The owner's rosters update the membership, members' messages go into the
// transcript, and requests to join or leave go into the owner's record.

import { env } from '../../core/env.js'
import { LogConsumer, type Source, type Step } from '../../core/log-consumer.js'
import { consentSchema, leaveSchema } from '../../protocol/groups/invitation.js'
import { type Epoch, Membership } from '../../protocol/groups/membership.js'
import { groupRetractionIn, isGroupMessage, kidOf } from '../../protocol/groups/message.js'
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
/** The bucket that holds the owner's rosters and lists. Every other bucket is named by the id of a key. */
const OWNER_BUCKET = 'papers'

export class ChannelReader {
  readonly membership: Membership
  readonly #parts: GroupParts
  readonly #record: GroupRecord
  readonly #consumer: LogConsumer<Source & { log: ChannelLog }>
  /** The storedSeqs of entries that must be read again: the owner's, and messages whose roster is not yet in force. */
  readonly #buckets: Records<number>
  /** Epochs that have come into force, and whose early messages still wait in their buckets. */
  readonly #begun: Epoch[] = []
  #isLoaded = false

  constructor(parts: GroupParts, record: GroupRecord) {
    const { store, key } = parts
    this.membership = new Membership(record.id, record.owner, key)
    this.#parts = parts
    this.#record = record
    this.#buckets = store.records('groupShelves')
    this.#consumer = new LogConsumer({
      store,
      checkpoints: store.records('groupMarks'),
      step: ({ log, tip }, after): Promise<Step> => this.#readPage(log, after, tip),
    })
  }

  /** Reads all that is stored now. Calls must not overlap. */
  async catchUp(log: ChannelLog): Promise<void> {
    if (!this.#isLoaded) await this.#load(log)
    await this.#consumer.catchUp({ name: this.#record.id, tip: log.tip, log })
  }

  async #load(log: ChannelLog): Promise<void> {
    for await (const entries of this.#entriesIn(log, OWNER_BUCKET))
      for (const entry of entries) this.#takeOwnerEntry(entry)
    await this.#releaseEarlyMessages(log)
    this.#isLoaded = true
  }

  async #readPage(log: ChannelLog, after: number, tip: number): Promise<Step> {
    this.#parts.stopping.throwIfAborted()
    const entries = await log.read(after, STEP_ENTRIES)
    const changes = entries.flatMap((entry) => this.#takeOwnerEntry(entry) ?? this.#takeRequest(entry))
    await this.#releaseEarlyMessages(log)
    return { upTo: entries.at(-1)?.storedSeq ?? tip, changes: [...this.#takeMessages(entries), ...changes] }
  }

  /** Undefined if the entry is not one of the owner's rosters or lists. */
  #takeOwnerEntry(entry: Entry): Change[] | undefined {
    const begun = this.membership.add(entry)
    this.#begun.push(...(begun ?? []))
    return begun && [this.#buckets.putting(this.#placeOf(OWNER_BUCKET, entry.storedSeq), entry.storedSeq)]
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

  /** Adds valid messages, and their retractions, to the transcript. One whose key is not yet known goes into that key's bucket. */
  #takeMessages(entries: Entry[]): Change[] {
    const { id } = this.#record
    const lines: Line[] = []
    const early: Change[] = []
    for (const entry of entries) {
      const { envelope, senderPublicKey, storedSeq } = entry
      const retraction = groupRetractionIn(envelope)
      const kid = envelope.type === GROUP_ENTRY.message ? kidOf(envelope.payload) : retraction?.kid
      if (!kid) continue
      const epoch = this.membership.epochOf(kid)
      if (!epoch) early.push(this.#buckets.putting(this.#placeOf(kid, storedSeq), storedSeq))
      const { did: from } = identityOf(senderPublicKey)
      if (
        epoch?.key &&
        epoch.members.has(from) &&
        (retraction || isGroupMessage(envelope.payload, from, id, epoch.key))
      )
        lines.push({ storedSeq, from, version: epoch.version, identity: entryIdentity(envelope) })
    }
    return [...this.#parts.transcripts.adding(id, lines), ...early]
  }

  async #releaseEarlyMessages(log: ChannelLog): Promise<void> {
    for (const { kid } of this.#begun) {
      for await (const entries of this.#entriesIn(log, kid)) {
        const deletions = entries.map(({ storedSeq }) =>
          this.#buckets.deleting(this.#placeOf(kid, storedSeq)),
        )
        await this.#parts.store.commit([...this.#takeMessages(entries), ...deletions])
      }
    }
    this.#begun.length = 0
  }

  async *#entriesIn(log: ChannelLog, bucket: string): AsyncGenerator<Entry[]> {
    const [lower, upper] = [this.#placeOf(bucket, 0), this.#placeOf(bucket, log.tip + 1)]
    for await (const rows of this.#buckets.between(lower, upper, { limit: STEP_ENTRIES })) {
      this.#parts.stopping.throwIfAborted()
      yield await log.entriesAt(rows.map(([, storedSeq]) => storedSeq))
    }
  }

  #placeOf(bucket: string, storedSeq: number): string {
    return `${this.#record.id} ${bucket} ${numberKey(storedSeq)}`
  }
}
