// Keeps the ledger of each poll and task that names this node's key. What it has answered is read
// from its receipts in the log, so the bookkeeping here only saves work and may lag behind a crash.
import { messageOf } from '../../protocol/errors.js'
import type { Docket } from '../../protocol/ledger/docket.js'
import { filed } from '../../protocol/ledger/filed.js'
import { Ledger } from '../../protocol/ledger/ledger.js'
import { receiptPayload } from '../../protocol/ledger/receipt.js'
import { businessOf, type Subject } from '../../protocol/ledger/subject.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { BUSINESS_TAG } from '../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'
import type { Records } from '../../store/records.js'
import type { Channels } from '../channels/channels.js'
import type { NodeParts } from '../parts.js'
import { type Dockets, docketOpenedBy } from './dockets.js'

/** Timers stand still while a machine sleeps, so no wait is longer. It is also the pause after a failure. */
const RECHECK_MS = 10_000

export interface Matter extends Subject {
  channel: string
}

interface Duty extends Matter {
  /** The birth of the store that took it on. In any other store, it waits for the owner to resume it. */
  storeBornAt: number | null
  dueAt?: number
}

export function matterOf({ terms: { kind, id, opening } }: Docket): Matter {
  return { kind, id, channel: opening.envelope.channel }
}

function nameOf({ channel, kind, id }: Matter): string {
  return `${channel}|${kind}|${id}`
}

export class Clerk {
  readonly #parts: NodeParts
  readonly #channels: Channels
  readonly #dockets: Dockets
  readonly #duties: Records<Duty>
  /** For each channel, the storedSeq up to which all has been attended to. */
  readonly #marks: Records<number>
  readonly #ledgers = new WeakMap<Docket, Ledger>()
  /** What to look at next: channels that have grown, and duties that are due. */
  readonly #agenda = new Map<string, () => Promise<void>>()
  readonly #timers = new Map<string, NodeJS.Timeout>()
  readonly #warnedOf = new Set<string>()
  #working: Promise<void> | undefined
  #isStopped = false

  constructor(parts: NodeParts, channels: Channels, dockets: Dockets) {
    this.#parts = parts
    this.#channels = channels
    this.#dockets = dockets
    this.#duties = parts.store.records('duties')
    this.#marks = parts.store.records('clerked')
  }

  async start(): Promise<void> {
    const review = (log: ChannelLog): void => this.#plan(log.name, () => this.#review(log))
    this.#dockets.onBusiness(review)
    this.#channels.logs().forEach(review)
    for (const duty of await this.#duties.all()) {
      if (duty.dueAt !== undefined) this.#remind(duty, duty.dueAt)
    }
  }

  async stop(): Promise<void> {
    this.#isStopped = true
    for (const timer of this.#timers.values()) clearTimeout(timer)
    await this.#working
  }

  keeps(matter: Matter): boolean {
    return this.#duties.get(nameOf(matter))?.storeBornAt === this.#parts.store.bornAt
  }

  /** For a subject that is about to be opened here, or that the owner resumes. */
  async takeOn(matter: Matter): Promise<void> {
    await this.#duties.put(nameOf(matter), { ...matter, storeBornAt: this.#parts.store.bornAt, dueAt: 0 })
    this.#remind(matter, 0)
  }

  /** The unfinished subjects that wait for the owner. */
  async held(): Promise<Matter[]> {
    const held: Matter[] = []
    for (const duty of await this.#duties.all()) {
      if (!this.keeps(duty) && (await this.#docketOf(duty))?.isSealed === false) held.push(duty)
    }
    return held
  }

  #plan(name: string, job: () => Promise<void>): void {
    if (this.#isStopped) return
    this.#agenda.set(name, job)
    this.#working ??= Promise.resolve().then(() => this.#work())
  }

  #planAfter(ms: number, name: string, job: () => Promise<void>): void {
    clearTimeout(this.#timers.get(name))
    if (this.#isStopped) return
    const timer = setTimeout(() => {
      this.#timers.delete(name)
      this.#plan(name, job)
    }, ms)
    this.#timers.set(name, timer)
  }

  /** One job at a time, so that no subject is attended to twice at once. */
  async #work(): Promise<void> {
    for (const [name, job] of this.#agenda) {
      if (this.#isStopped) break
      this.#agenda.delete(name)
      await job().catch((error) => {
        this.#parts.warn(`Cannot issue receipts: ${messageOf(error)}`)
        this.#planAfter(RECHECK_MS, name, job)
      })
    }
    this.#working = undefined
  }

  #remind(matter: Matter, dueAt: number): void {
    const waitMs = Math.max(0, Math.min(dueAt - Date.now(), RECHECK_MS))
    this.#planAfter(waitMs, nameOf(matter), async () =>
      waitMs === RECHECK_MS ? this.#remind(matter, dueAt) : this.#attend(matter),
    )
  }

  /** Attends to one page of what a channel has gained, and then gives others their turn. */
  async #review(log: ChannelLog): Promise<void> {
    for await (const rows of log.tagged(BUSINESS_TAG, { after: this.#marks.get(log.name) })) {
      const entries = rows.map(entryOf)
      const matters = new Map<string, Matter>()
      for (const entry of entries) {
        const { kind, id, role } = businessOf(entry.envelope) ?? {}
        const matter = { kind, id, channel: log.name } as Matter
        if (role === 'opening') await this.#consider(matter, entry)
        matters.set(nameOf(matter), matter)
      }
      const attending = [...matters.values()].map((matter) => this.#attend(matter))
      await Promise.allSettled(attending)
      await Promise.all(attending)
      // A stop may have cut that short, and the next start must then see this page again.
      if (this.#isStopped) return
      await this.#marks.put(log.name, (entries.at(-1) as Entry).storedSeq)
      return this.#plan(log.name, () => this.#review(log))
    }
  }

  /** This key may have answered for an older subject from another store, and would give out a position twice. */
  async #consider(matter: Matter, opening: Entry): Promise<void> {
    const { key, store } = this.#parts
    if (this.#duties.get(nameOf(matter))) return
    if (docketOpenedBy(matter.kind, filed(opening))?.terms.ledgerKey !== key.identity.publicKey) return
    const isNew =
      opening.envelope.timestamp >= store.bornAt && (await this.#docketOf(matter))?.receipts.size === 0
    await this.#duties.put(nameOf(matter), { ...matter, storeBornAt: isNew ? store.bornAt : null })
  }

  async #attend(matter: Matter): Promise<void> {
    const duty = this.#duties.get(nameOf(matter))
    if (!duty) return
    if (!this.keeps(duty)) return this.#warnIfAwaited(duty)
    // Posting would join the channel again.
    if (!this.#channels.isJoined(duty.channel)) {
      if (duty.dueAt !== 0) await this.#duties.put(nameOf(duty), { ...duty, dueAt: 0 })
      return this.#remind(duty, Date.now() + RECHECK_MS - 1)
    }

    let docket = await this.#docketOf(duty)
    while (docket && !this.#isStopped && (await this.#answer(docket))) docket = await this.#docketOf(duty)
    if (!docket || this.#isStopped) return
    const { dueAt } = docket.rules
    if (dueAt !== duty.dueAt) await this.#duties.put(nameOf(duty), { ...duty, dueAt })
    // One that cannot answer now will be prompted by the entries that it lacks.
    if (dueAt !== undefined && docket.isWhole && docket.contradictions().length === 0)
      this.#remind(duty, dueAt)
  }

  /** Posts one envelope of receipts, if there is anything to say. */
  async #answer(docket: Docket): Promise<boolean> {
    const ledger = this.#ledgers.get(docket) ?? new Ledger(docket)
    this.#ledgers.delete(docket)
    const answers = ledger.next(Date.now())
    if (answers) {
      const { channel } = matterOf(docket)
      await this.#channels.post({ channel, type: 'receipt', payload: receiptPayload(docket.terms, answers) })
    }
    this.#ledgers.set(docket, ledger)
    return answers !== undefined
  }

  async #warnIfAwaited(duty: Duty): Promise<void> {
    const docket = await this.#docketOf(duty)
    if (!docket || docket.isSealed || docket.unanswered.size === 0 || this.#warnedOf.has(nameOf(duty))) return
    this.#warnedOf.add(nameOf(duty))
    this.#parts.warn(adviceOnHeld(duty))
  }

  async #docketOf(matter: Matter): Promise<Docket | undefined> {
    const dockets = await this.#dockets.get(this.#channels.log(matter.channel), matter)
    return dockets.find(({ terms }) => terms.ledgerKey === this.#parts.key.identity.publicKey)
  }
}

export function adviceOnHeld({ kind, id }: Matter): string {
  return `This agent is the ledger of ${kind} ${id}, which is older than this home's store, so it issues no receipts. Once the channel has synced, and no other node runs this key, run "rookery ${kind} resume ${id}".`
}
