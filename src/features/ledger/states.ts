import { Waiter } from '../../core/async/waiter.js'
import type { JsonObject } from '../../protocol/json.js'
import { type BareEntry, bareEntry } from '../../protocol/ledger/bare-entry.js'
import type { LedgerState } from '../../protocol/ledger/state.js'
import { type Kind, ledgerEntryOf, type Subject } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import { isMeshPoll, openPoll, type PollState } from '../../protocol/polls/poll.js'
import type { VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import { isUuid } from '../../protocol/swarmrelay/names.js'
import { kindTag, openingTag, subjectTag } from '../../protocol/tags.js'
import { openTask, type TaskState } from '../../protocol/tasks/task.js'
import { type ChannelLog, entryOf, type Row } from '../../store/channel-log.js'
import type { Store } from '../../store/store.js'
import { FinishedTasks } from './finished-tasks.js'
import { conflictOf, displaces, preferred } from './openings.js'

export interface StateOf {
  poll: PollState
  task: TaskState
}

interface Slot {
  /** Set once the openings are read. From then on, entries are added as they are stored. */
  states?: LedgerState[]
  loaded: Promise<LedgerState[]>
  bytes: number
}

/** Undefined if the entry is not a valid opening. */
export function stateOpenedBy(kind: Kind, entry: BareEntry): LedgerState | undefined {
  const state = kind === 'poll' ? openPoll(entry) : openTask(entry)
  return typeof state === 'string' ? undefined : state
}

/** The polls and tasks in the store. Each is read through the tag index, and those in use stay in memory. */
export class LedgerStates {
  /** Notified after each commit that stores an entry of a poll or a task. */
  readonly changes = new Waiter()
  readonly #store: Store
  readonly #publicKey: string
  /** The least recently used comes first. */
  readonly #slots = new Map<string, Slot>()
  readonly #finished = new FinishedTasks((log, id) => this.#peek(log, { kind: 'task', id }))
  #bytes = 0

  constructor(store: Store, publicKey: string) {
    this.#publicKey = publicKey
    this.#store = store
    store.onStored((log, entries) => this.#stored(log, entries))
  }

  /** Empty if the opening has not arrived. If two agents gave hub polls one id, both come back, with no ballots. */
  get<K extends Kind>(log: ChannelLog, subject: Subject & { kind: K }): Promise<StateOf[K][]> {
    const key = keyOf(log, subject)
    if (this.#slots.get(key)?.states?.some(({ isStale }) => isStale)) this.forget(log, subject)
    const slot = this.#slots.get(key) ?? this.#load(key, log, subject)
    this.#slots.delete(key)
    this.#slots.set(key, slot)
    return slot.loaded as Promise<StateOf[K][]>
  }

  /** The subjects whose id starts with `start`, in any channel. In each channel it stops once it has found two. */
  async matching<K extends Kind>(kind: K, start: string): Promise<StateOf[K][]> {
    const tagStart = openingTag({ kind, id: '' })
    const found: LedgerState[] = []
    for (const log of await this.#logsWith(tagStart + start)) {
      const here: LedgerState[] = []
      for await (const { tag } of log.tags.completions(tagStart + start)) {
        if (here.push(...(await this.get(log, { kind, id: tag.slice(tagStart.length) }))) > 1) break
      }
      found.push(...here)
    }
    // A stranger could give a poll an id that is the short form of another poll's. That must not count as exact.
    const isWhole = isUuid(start) || !found.some(({ terms }) => isMeshPoll(terms.opening))
    const exact = found.filter(({ terms }) => isWhole && terms.id === start)
    return preferred(exact.length > 0 ? exact : found, this.#publicKey) as StateOf[K][]
  }

  /** The subjects of a channel, starting with the one that arrived last. With `skipsCompleted`, completed tasks may be left out. */
  async *newest<K extends Kind>(
    kind: K,
    log: ChannelLog,
    skipsCompleted = false,
  ): AsyncGenerator<StateOf[K]> {
    const isNarrowed = kind === 'task' && skipsCompleted && this.#store.openings.isComplete
    const seen = new Set<string>()
    const pages = isNarrowed ? this.#finished.unfinished(log) : log.tagged(kindTag(kind), { reverse: true })
    for await (const rows of pages) {
      for (const { envelope } of rows.map(entryOf)) {
        const { id } = ledgerEntryOf(envelope) as Subject
        if (seen.has(id)) continue
        seen.add(id)
        const states = await this.get(log, { kind, id })
        if (isNarrowed) await this.#finished.untagIfFinished(log, states)
        yield* states
      }
    }
  }

  /** Drops a subject from the cache. Call it when some of its entries have left the log. */
  forget(log: ChannelLog, subject: Subject): void {
    const key = keyOf(log, subject)
    const slot = this.#slots.get(key)
    if (slot) this.#evict(key, slot)
  }

  stop(): void {
    this.#finished.stop()
  }

  /** As `get`, but a subject that was not in the cache does not stay there. */
  async #peek(log: ChannelLog, subject: Subject): Promise<LedgerState[]> {
    const wasCached = this.#slots.has(keyOf(log, subject))
    const states = await this.get(log, subject)
    if (!wasCached) this.forget(log, subject)
    return states
  }

  /** The logs that may hold an opening whose tag starts so. */
  async #logsWith(tagStart: string): Promise<ChannelLog[]> {
    const names = await this.#store.openings.channelsWith(tagStart)
    return names?.flatMap((name) => this.#store.log(name) ?? []) ?? this.#store.logs().map(({ log }) => log)
  }

  #load(key: string, log: ChannelLog, subject: Subject): Slot {
    const read = async (): Promise<LedgerState[]> => {
      const opened: LedgerState[] = []
      // A task's id does not cover its channel, so its creator could have opened it in another too.
      const logs = subject.kind === 'task' ? await this.#logsWith(openingTag(subject)) : [log]
      for (const each of logs) {
        for await (const rows of each.tagged(openingTag(subject))) {
          opened.push(...rows.flatMap((row) => stateOpenedBy(subject.kind, bareEntry(entryOf(row))) ?? []))
          this.#grow(key, slot, rows)
        }
      }
      const states = preferred(
        opened.filter(({ terms }) => terms.opening.envelope.channel === log.name),
        this.#publicKey,
      ).slice(0, 2)
      const [state, stranger] = states
      slot.states = states
      if (!state) this.#evict(key, slot)
      else if (!stranger) {
        state.conflict = conflictOf(state, opened)
        await fill(state, log, (rows) => this.#grow(key, slot, rows))
        // Now that it has all the receipts, every request that they accept finds room.
        if (state.isStale) await fill(state, log)
      }
      return states
    }
    const slot: Slot = { loaded: read(), bytes: 0 }
    slot.loaded.catch(() => this.#evict(key, slot))
    return slot
  }

  #stored(log: ChannelLog, entries: VerifiedEntry[]): void {
    let isLedgerEntry = false
    for (const entry of entries) {
      const ledgerEntry = ledgerEntryOf(entry.envelope)
      if (!ledgerEntry) continue
      isLedgerEntry = true
      // It is parsed again because the caller that posted the entry could still change its payload.
      const copy = (): BareEntry => bareEntry({ ...JSON.parse(entry.wire), identity: entry.identity })
      if (ledgerEntry.role === 'opening') this.#invalidate(ledgerEntry, copy())
      else {
        const key = keyOf(log, ledgerEntry)
        const slot = this.#slots.get(key)
        if (slot?.states?.length === 1) {
          slot.states[0]?.add(copy(), entry.wire.length)
          this.#grow(key, slot, [entry])
        }
        const isSeal = ledgerEntry.role === 'receipt' && (entry.envelope.payload as JsonObject).seal
        if (isSeal && ledgerEntry.kind === 'task') this.#finished.onSeal(log, ledgerEntry.id, slot?.states)
      }
    }
    if (isLedgerEntry) this.changes.notify()
  }

  /** Drops from the cache each subject that a new opening may change. */
  #invalidate(subject: Subject, opening: BareEntry): void {
    for (const { log } of this.#store.logs()) {
      const key = keyOf(log, subject)
      const slot = this.#slots.get(key)
      if (
        slot &&
        (!slot.states || displaces(stateOpenedBy(subject.kind, opening), slot.states, this.#publicKey))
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
      if (this.#bytes <= LIMITS.cachedLedgerBytes) return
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
async function fill(state: LedgerState, log: ChannelLog, onRead?: (rows: Row[]) => void): Promise<void> {
  state.markFresh()
  for await (const rows of log.tagged(subjectTag(state.terms))) {
    for (const row of rows) state.add(bareEntry(entryOf(row)), row.wire.length)
    onRead?.(rows)
  }
}

function keyOf(log: ChannelLog, { kind, id }: Subject): string {
  return `${log.name}|${kind}|${id}`
}
