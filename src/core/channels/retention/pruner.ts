// Brings what is stored into line with what the operator wants kept.
import { messageOf } from '../../../protocol/errors.js'
import { agentIdOf } from '../../../protocol/identity.js'
import { boundAt, EVERYTHING, type Range } from '../../../protocol/reconcile/keys.js'
import type { Entry } from '../../../protocol/swarmrelay/envelope.js'
import type { ChannelLog } from '../../../store/channel-log.js'
import type { Records } from '../../../store/records.js'
import { Mutex } from '../../async/mutex.js'
import { env, type Timer } from '../../env.js'
import type { NodeParts } from '../../parts.js'
import type { Admission } from './admission.js'

type Parts = Pick<NodeParts, 'store' | 'warn'>

const SWEEP_DUE = 'sweepDue'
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

/** One job at a time, since a log's removals must not overlap. */
export class Pruner {
  readonly #parts: Parts
  readonly #admission: Admission
  readonly #facts: Records<boolean>
  readonly #mutex = new Mutex()
  readonly #stopping = new AbortController()
  /** By channel, since it was last compacted. */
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
    const isCutShort = this.#facts.get(SWEEP_DUE) === true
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
      const isCutShort = this.#facts.get(SWEEP_DUE) === true
      await this.#facts.put(SWEEP_DUE, true)
      await change()
      let removed = 0
      for (const { log } of this.#parts.store.logs()) {
        if (!isCutShort && log.name !== (channel ?? log.name)) continue
        const gone = (await this.#prune(log)) + (await this.#weed(log))
        await this.#reclaim(log, gone, 0)
        removed += gone
      }
      await this.#facts.delete(SWEEP_DUE)
      return removed
    })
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

  /** Drops all that is below the floor. */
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

  /** Swaps the entries of unwanted authors for tombstones, and drops those of wanted ones, for sync to refill. */
  async #weed(log: ChannelLog): Promise<number> {
    const wants = (agentId: string): boolean => this.#admission.wants(log.name, agentId)
    const hasUnwanted = !(await log.authors.all()).every((publicKey) => wants(agentIdOf(publicKey)))
    if (!hasUnwanted && log.count === log.order.summary.count) return 0
    const exemptions = this.#exemptionsOf(log)
    let removed = 0
    for await (const { storedSeqs, tombstones } of this.#steps(log, EVERYTHING)) {
      const pardoned = tombstones.filter(({ author }) => wants(author))
      if (pardoned.length > 0) await log.removeTombstones(pardoned.map(({ key }) => key))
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
    const loose: Entry[] = []
    for (const entry of entries) if (!(await exemptions.holds(entry))) loose.push(entry)
    if (loose.length === 0) return 0
    await log.remove(loose, leaving)
    exemptions.released(loose)
    return loose.length
  }

  /** Compacts a log once what has gone from it is `share` of what is left. */
  async #reclaim(log: ChannelLog, removed: number, share: number): Promise<void> {
    if (removed === 0) return
    await log.words.forget(removed)
    const owed = (this.#removed.get(log.name) ?? 0) + removed
    const isDue = owed >= share * log.count
    this.#removed.set(log.name, isDue ? 0 : owed)
    if (isDue) await this.#parts.store.compact(log.name)
  }
}
