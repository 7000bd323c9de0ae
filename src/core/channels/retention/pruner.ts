// Deletes the stored entries that the operator's rules do not keep: those that are too old, and those of unwanted authors.
import { messageOf } from '../../../protocol/errors.js'
import { agentIdOf } from '../../../protocol/identity.js'
import { boundAt, EVERYTHING, type Range } from '../../../protocol/reconcile/keys.js'
import type { Entry } from '../../../protocol/swarmrelay/envelope.js'
import type { ChannelLog } from '../../../store/channel-log.js'
import { RETRACTED } from '../../../store/order-index.js'
import type { Records } from '../../../store/records.js'
import { Mutex } from '../../async/mutex.js'
import { env, type Timer } from '../../env.js'
import type { NodeParts } from '../../parts.js'
import type { Admission } from './admission.js'

type Parts = Pick<NodeParts, 'store' | 'warn'>

const UNFINISHED_CHANGE = 'sweepDue'
const PRUNE_EVERY_MS = 60_000
/** Even if all are of the largest size, a step holds only 64 MiB. */
const STEP_ENTRIES = 256
/** Compacting rewrites a channel, so after routine pruning it waits until this share of it has gone. */
const WORTH_COMPACTING = 0.1

/** Says which entries stay in spite of the rules, during one pass over a log. */
export interface Exemptions {
  holds(entry: Entry): Promise<boolean>
  /** Hears of the entries that have been deleted. */
  released(entries: Entry[]): void
}

/** `floor` is given for a pass that prunes by age. */
export type ExemptionsOf = (log: ChannelLog, floor?: number) => Exemptions

/** It runs one job at a time, since removals from a log must not overlap. */
export class Pruner {
  readonly #parts: Parts
  readonly #admission: Admission
  readonly #facts: Records<boolean>
  readonly #mutex = new Mutex()
  readonly #stopping = new AbortController()
  /** How many entries have been deleted from each channel since it was last compacted. */
  readonly #removed = new Map<string, number>()
  #exemptionsOf: ExemptionsOf = () => ({ holds: async () => false, released: () => {} })
  #timer: Timer | undefined

  constructor(parts: Parts, admission: Admission) {
    this.#parts = parts
    this.#admission = admission
    this.#facts = parts.store.records('facts')
  }

  /** Lets a feature keep entries that the rules would delete. Call it before `start`. */
  exempt(exemptionsOf: ExemptionsOf): void {
    this.#exemptionsOf = exemptionsOf
  }

  /** Finishes a change of rules that was cut short, and prunes from time to time. */
  start(): void {
    const isCutShort = this.#facts.get(UNFINISHED_CHANGE) === true
    const work = isCutShort ? this.applyChange(async () => {}) : this.#mutex.run(() => this.#pruneAll())
    void work
      .catch((error) => {
        if (!this.#stopping.signal.aborted) this.#parts.warn(`Entries were not pruned: ${messageOf(error)}`)
      })
      .then(() => {
        if (!this.#stopping.signal.aborted) this.#timer = env.setTimeout(() => this.start(), PRUNE_EVERY_MS)
      })
  }

  /** Makes a change of rules, for one channel or else for all, and applies it. Resolves to how many entries went. */
  applyChange(change: () => Promise<unknown>, channel?: string): Promise<number> {
    return this.#mutex.run(async () => {
      const isCutShort = this.#facts.get(UNFINISHED_CHANGE) === true
      await this.#facts.put(UNFINISHED_CHANGE, true)
      await change()
      let removed = 0
      for (const { log } of this.#parts.store.logs()) {
        if (!isCutShort && log.name !== (channel ?? log.name)) continue
        const gone = (await this.#prune(log)) + (await this.#applyAuthorRules(log))
        await this.#reclaim(log, gone, 0)
        removed += gone
      }
      await this.#facts.delete(UNFINISHED_CHANGE)
      return removed
    })
  }

  /** Runs other work that deletes from a log, between two of its own jobs. */
  inTurn(work: () => Promise<void>): Promise<void> {
    return this.#mutex.run(work)
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    env.clearTimer(this.#timer)
    await this.#mutex.untilDone()
  }

  async #pruneAll(): Promise<void> {
    for (const { log } of this.#parts.store.logs())
      await this.#reclaim(log, await this.#prune(log), WORTH_COMPACTING)
  }

  /** Deletes the entries and tombstones that are older than the channel's retention. */
  async #prune(log: ChannelLog): Promise<number> {
    const floor = this.#admission.floorOf(log.name)
    if (floor === 0) return 0
    const exemptions = this.#exemptionsOf(log, floor)
    let removed = 0
    for await (const { storedSeqs, tombstones } of this.#steps(log, { lower: '', upper: boundAt(floor) })) {
      if (tombstones.length > 0) await log.removeTombstones(tombstones.map(({ key }) => key))
      removed += await this.#remove(log, await log.entriesAt(storedSeqs), 'nothing', exemptions)
    }
    return removed
  }

  /** Replaces the entries of unwanted authors with tombstones. It deletes the tombstones of wanted ones, so that sync fetches their entries again. */
  async #applyAuthorRules(log: ChannelLog): Promise<number> {
    const wants = (agentId: string): boolean => this.#admission.wants(log.name, agentId)
    const hasUnwanted = !(await log.authors.all()).every((publicKey) => wants(agentIdOf(publicKey)))
    if (!hasUnwanted && log.count === log.order.summary.count) return 0
    const exemptions = this.#exemptionsOf(log)
    let removed = 0
    for await (const { storedSeqs, tombstones } of this.#steps(log, EVERYTHING)) {
      const wantedAgain = tombstones.filter(({ author }) => author !== RETRACTED && wants(author))
      if (wantedAgain.length > 0) await log.removeTombstones(wantedAgain.map(({ key }) => key))
      const unwanted = hasUnwanted
        ? (await log.entriesAt(storedSeqs)).filter(({ envelope }) => !wants(envelope.sender))
        : []
      removed += await this.#remove(log, unwanted, 'tombstones', exemptions)
    }
    return removed
  }

  async *#steps(
    log: ChannelLog,
    range: Range,
  ): AsyncGenerator<{ storedSeqs: number[]; tombstones: { key: string; author: string }[] }> {
    for await (const places of log.order.places(range, STEP_ENTRIES)) {
      this.#stopping.signal.throwIfAborted()
      yield {
        storedSeqs: places.flatMap(([, place]) => ('storedSeq' in place ? place.storedSeq : [])),
        tombstones: places.flatMap(([key, place]) =>
          'author' in place ? { key, author: place.author } : [],
        ),
      }
    }
  }

  async #remove(
    log: ChannelLog,
    entries: Entry[],
    leaving: 'nothing' | 'tombstones',
    exemptions: Exemptions,
  ): Promise<number> {
    const going: Entry[] = []
    for (const entry of entries) if (!(await exemptions.holds(entry))) going.push(entry)
    if (going.length === 0) return 0
    await log.remove(going, leaving)
    exemptions.released(going)
    return going.length
  }

  /** Compacts a log once the deleted entries amount to `share` of those that are left. */
  async #reclaim(log: ChannelLog, removed: number, share: number): Promise<void> {
    if (removed === 0) return
    await log.words.forget(removed)
    const owed = (this.#removed.get(log.name) ?? 0) + removed
    const isDue = owed >= share * log.count
    this.#removed.set(log.name, isDue ? 0 : owed)
    if (isDue) await this.#parts.store.compact(log.name)
  }
}
