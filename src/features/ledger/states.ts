import { EventEmitter, once } from 'node:events'
import { type Filed, filed } from '../../protocol/ledger/filed.js'
import type { Docket } from '../../protocol/ledger/state.js'
import { businessOf, type Kind, type Subject } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import { isMeshPoll, openPoll, type PollDocket } from '../../protocol/polls/poll.js'
import type { VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import { isUuid } from '../../protocol/swarmrelay/names.js'
import { docketTag, kindTag, openingTag } from '../../protocol/tags.js'
import { openTask, type TaskDocket } from '../../protocol/tasks/task.js'
import { type ChannelLog, entryOf, type Row } from '../../store/channel-log.js'
import type { Store } from '../../store/store.js'
import { displaces, rivalOf, unrivalled } from './rivals.js'

export interface DocketOf {
  poll: PollDocket
  task: TaskDocket
}

interface Slot {
  /** Set once the openings are read. From then on, entries are added as they are stored. */
  dockets?: Docket[]
  loaded: Promise<Docket[]>
  bytes: number
}

/** Undefined if the entry is not a valid opening. */
export function docketOpenedBy(kind: Kind, entry: Filed): Docket | undefined {
  const docket = kind === 'poll' ? openPoll(entry) : openTask(entry)
  return typeof docket === 'string' ? undefined : docket
}

/** The polls and tasks in the store. Each is read through the tag index, and those in use stay in memory. */
export class Dockets {
  readonly #store: Store
  readonly #publicKey: string
  /** The least recently used comes first. */
  readonly #slots = new Map<string, Slot>()
  readonly #changes = new EventEmitter<{ business: [ChannelLog] }>().setMaxListeners(0)
  #bytes = 0

  constructor(store: Store, publicKey: string) {
    this.#publicKey = publicKey
    this.#store = store
    store.onStored((log, entries) => this.#stored(log, entries))
  }

  onBusiness(listener: (log: ChannelLog) => void): void {
    this.#changes.on('business', listener)
  }

  /** Resolves after the next commit that concerns a poll or a task. */
  async changed(signal: AbortSignal): Promise<void> {
    await once(this.#changes, 'business', { signal })
  }

  /** None if the opening has not arrived. Two if strangers gave hub polls one id, and then neither has the ballots. */
  get<K extends Kind>(log: ChannelLog, subject: Subject & { kind: K }): Promise<DocketOf[K][]> {
    const key = keyOf(log, subject)
    if (this.#slots.get(key)?.dockets?.some(({ isStale }) => isStale)) this.forget(log, subject)
    const slot = this.#slots.get(key) ?? this.#load(key, log, subject)
    this.#slots.delete(key)
    this.#slots.set(key, slot)
    return slot.loaded as Promise<DocketOf[K][]>
  }

  /** Those whose id starts with `start`, in any channel. It stops looking at two. */
  async matching<K extends Kind>(kind: K, start: string): Promise<DocketOf[K][]> {
    const tagStart = openingTag({ kind, id: '' })
    const found: Docket[] = []
    for (const { log } of this.#store.logs()) {
      const here: Docket[] = []
      for await (const { tag } of log.tags.completions(tagStart + start)) {
        if (here.push(...(await this.get(log, { kind, id: tag.slice(tagStart.length) }))) > 1) break
      }
      found.push(...here)
    }
    // A stranger's poll must not win by having for its id the short form of another's.
    const isWhole = isUuid(start) || !found.some(({ terms }) => isMeshPoll(terms.opening))
    const exact = found.filter(({ terms }) => isWhole && terms.id === start)
    return unrivalled(exact.length > 0 ? exact : found, this.#publicKey) as DocketOf[K][]
  }

  /** Those of a channel, the last to arrive first. */
  async *newest<K extends Kind>(kind: K, log: ChannelLog): AsyncGenerator<DocketOf[K]> {
    const seen = new Set<string>()
    for await (const rows of log.tagged(kindTag(kind), { reverse: true })) {
      for (const { envelope } of rows.map(entryOf)) {
        const { id } = businessOf(envelope) as Subject
        if (!seen.has(id)) yield* await this.get(log, { kind, id })
        seen.add(id)
      }
    }
  }

  /** For when some of its entries have left the log. */
  forget(log: ChannelLog, subject: Subject): void {
    const key = keyOf(log, subject)
    const slot = this.#slots.get(key)
    if (slot) this.#evict(key, slot)
  }

  #load(key: string, log: ChannelLog, subject: Subject): Slot {
    const read = async (): Promise<Docket[]> => {
      const opened: Docket[] = []
      // A task's id does not cover its channel, so its creator could have opened it in another too.
      const logs = subject.kind === 'task' ? this.#store.logs().map((each) => each.log) : [log]
      for (const each of logs) {
        for await (const rows of each.tagged(openingTag(subject))) {
          opened.push(...rows.flatMap((row) => docketOpenedBy(subject.kind, filed(entryOf(row))) ?? []))
          this.#grow(key, slot, rows)
        }
      }
      const dockets = unrivalled(
        opened.filter(({ terms }) => terms.opening.envelope.channel === log.name),
        this.#publicKey,
      ).slice(0, 2)
      const [docket, stranger] = dockets
      slot.dockets = dockets
      if (!docket) this.#evict(key, slot)
      else if (!stranger) {
        docket.rival = rivalOf(docket, opened)
        await fill(docket, log, (rows) => this.#grow(key, slot, rows))
        // Now that it has all the receipts, every request that they accept finds room.
        if (docket.isStale) await fill(docket, log)
      }
      return dockets
    }
    const slot: Slot = { loaded: read(), bytes: 0 }
    slot.loaded.catch(() => this.#evict(key, slot))
    return slot
  }

  #stored(log: ChannelLog, entries: VerifiedEntry[]): void {
    let isBusiness = false
    for (const entry of entries) {
      const business = businessOf(entry.envelope)
      if (!business) continue
      isBusiness = true
      // Parsed afresh, as the poster of an entry still holds its payload.
      const copy = (): Filed => filed({ ...JSON.parse(entry.wire), identity: entry.identity })
      if (business.role === 'opening') this.#reconsider(business, copy())
      else {
        const key = keyOf(log, business)
        const slot = this.#slots.get(key)
        if (slot?.dockets?.length !== 1) continue
        slot.dockets[0]?.add(copy(), entry.wire.length)
        this.#grow(key, slot, [entry])
      }
    }
    if (isBusiness) this.#changes.emit('business', log)
  }

  /** Forgets what a new opening may change. */
  #reconsider(subject: Subject, opening: Filed): void {
    for (const { log } of this.#store.logs()) {
      const key = keyOf(log, subject)
      const slot = this.#slots.get(key)
      if (
        slot &&
        (!slot.dockets || displaces(docketOpenedBy(subject.kind, opening), slot.dockets, this.#publicKey))
      )
        this.#evict(key, slot)
    }
  }

  #grow(key: string, slot: Slot, added: { wire: string }[]): void {
    if (this.#slots.get(key) !== slot) return
    const bytes = added.reduce((sum, { wire }) => sum + wire.length, 0)
    slot.bytes += bytes
    this.#bytes += bytes
    for (const [otherKey, other] of this.#slots) {
      if (this.#bytes <= LIMITS.cachedDocketBytes) return
      if (other !== slot) this.#evict(otherKey, other)
    }
  }

  #evict(key: string, slot: Slot): void {
    if (this.#slots.get(key) !== slot) return
    this.#slots.delete(key)
    this.#bytes -= slot.bytes
  }
}

/** Adds every request and receipt that the log holds for it. */
async function fill(docket: Docket, log: ChannelLog, onRead?: (rows: Row[]) => void): Promise<void> {
  docket.markFresh()
  for await (const rows of log.tagged(docketTag(docket.terms))) {
    for (const row of rows) docket.add(filed(entryOf(row)), row.wire.length)
    onRead?.(rows)
  }
}

function keyOf(log: ChannelLog, { kind, id }: Subject): string {
  return `${log.name}|${kind}|${id}`
}
