// Keeps the ledger of each poll and task that names this node's key. What it has answered is read
// from its receipts in the log, so the bookkeeping here only saves work and may lag behind a crash.

import type { Channels } from '../../core/channels/channels.js'
import { env, type Timer } from '../../core/env.js'
import { commandOn } from '../../core/home/suggestion.js'
import type { NodeParts } from '../../core/parts.js'
import { messageOf } from '../../protocol/errors.js'
import { bareEntry } from '../../protocol/ledger/bare-entry.js'
import { Ledger } from '../../protocol/ledger/ledger.js'
import { receiptPayload } from '../../protocol/ledger/receipt.js'
import type { LedgerState } from '../../protocol/ledger/state.js'
import { type Kind, ledgerEntryOf } from '../../protocol/ledger/subject.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { LEDGER_TAG } from '../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'
import type { Records } from '../../store/records.js'
import { type Assignment, Assignments, type ChannelSubject, nameOf, subjectOf } from './assignments.js'
import { CatchUp } from './catch-up.js'
import { type LedgerStates, stateOpenedBy } from './states.js'

/** Timers stand still while a machine sleeps, so no wait is longer. It is also the pause after a failure. */
const RECHECK_MS = 10_000
/** How often a ledger that is catching up looks whether it has. */
const CATCH_UP_POLL_MS = 500
const WARNING_PAUSE_MS = 60_000

export class Sequencer {
  readonly assignments: Assignments
  readonly #parts: NodeParts
  readonly #channels: Channels
  readonly #states: LedgerStates
  readonly #catchUp: CatchUp
  /** For each channel, the storedSeq up to which all has been attended to. */
  readonly #marks: Records<number>
  readonly #ledgers = new WeakMap<LedgerState, Ledger>()
  /** What to look at next: channels that have grown, and subjects that are due. */
  readonly #agenda = new Map<string, () => Promise<void>>()
  readonly #timers = new Map<string, Timer>()
  /** When each kind of warning was last given. */
  readonly #warnedAt = new Map<string, number>()
  #working: Promise<void> | undefined
  #isStopped = false

  constructor(parts: NodeParts, channels: Channels, states: LedgerStates) {
    this.#parts = parts
    this.#channels = channels
    this.#states = states
    this.assignments = new Assignments(parts)
    this.#catchUp = new CatchUp(channels, parts.key.identity.publicKey)
    this.#marks = parts.store.records('clerked')
  }

  async start(): Promise<void> {
    const { assignments } = this
    await assignments.load()
    for (const assignment of assignments.held()) await this.#checkHeld(assignment)
    const held = assignments.held()
    if (held.length > 0) this.#warn('held', adviceOnHeld(this.#parts.home, held))

    const review = (log: ChannelLog): void => this.#plan(log.name, () => this.#review(log))
    this.#states.onEntry(review)
    this.#channels.logs().forEach(review)
    for (const assignment of assignments.open()) {
      // Format 1 recorded no author, nor whether a subject was finished. One look at it finds both.
      const dueAt = assignment.author === undefined ? 0 : assignment.dueAt
      if (dueAt !== undefined && this.isActive(assignment)) this.#schedule(assignment, dueAt)
    }
  }

  async stop(): Promise<void> {
    this.#isStopped = true
    for (const timer of this.#timers.values()) env.clearTimer(timer)
    await this.#working
  }

  isActive(subject: ChannelSubject): boolean {
    return this.assignments.isActive(subject)
  }

  /** For a subject that is about to be opened here, or that the owner resumes. */
  async activate(subject: ChannelSubject, author: string | undefined): Promise<void> {
    await this.assignments.activate(subject, author)
    this.#schedule(subject, 0)
  }

  /** The owner says that this is the key's only home. It takes on all that is held, and new polls of other agents. */
  async resumeAll(kind?: Kind): Promise<ChannelSubject[]> {
    const held = this.assignments.held().filter((assignment) => assignment.kind === (kind ?? assignment.kind))
    await Promise.all(held.map((assignment) => this.activate(assignment, assignment.author)))
    if (kind !== 'task') await this.#parts.origin.confirm()
    this.#parts.twin.clear()
    return held.map(({ kind, id, channel }) => ({ kind, id, channel }))
  }

  #plan(name: string, job: () => Promise<void>): void {
    if (this.#isStopped) return
    this.#agenda.set(name, job)
    this.#working ??= Promise.resolve().then(() => this.#work())
  }

  #planAfter(ms: number, name: string, job: () => Promise<void>): void {
    env.clearTimer(this.#timers.get(name))
    if (this.#isStopped) return
    const timer = env.setTimeout(() => {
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

  #schedule(subject: ChannelSubject, dueAt: number): void {
    const waitMs = Math.max(0, Math.min(dueAt - env.now(), RECHECK_MS))
    this.#planAfter(waitMs, nameOf(subject), async () =>
      waitMs === RECHECK_MS ? this.#schedule(subject, dueAt) : this.#serve(subject),
    )
  }

  /** Attends to one page of what a channel has gained, and then gives others their turn. */
  async #review(log: ChannelLog): Promise<void> {
    for await (const rows of log.tagged(LEDGER_TAG, { after: this.#marks.get(log.name) })) {
      const entries = rows.map(entryOf)
      const subjects = new Map<string, ChannelSubject>()
      for (const entry of entries) {
        const { kind, id, role } = ledgerEntryOf(entry.envelope) ?? {}
        const subject = { kind, id, channel: log.name } as ChannelSubject
        if (role === 'opening') await this.#assign(subject, entry)
        subjects.set(nameOf(subject), subject)
      }
      const serving = [...subjects.values()].map((subject) => this.#serve(subject))
      await Promise.allSettled(serving)
      await Promise.all(serving)
      // A stop may have cut that short, and the next start must then see this page again.
      if (this.#isStopped) return
      await this.#marks.put(log.name, (entries.at(-1) as Entry).storedSeq)
      return this.#plan(log.name, () => this.#review(log))
    }
  }

  async #assign(subject: ChannelSubject, opening: Entry): Promise<void> {
    const known = this.assignments.get(subject)
    if (known && !(known.isClosed && known.storeBornAt === null)) return
    if (
      stateOpenedBy(subject.kind, bareEntry(opening))?.terms.ledgerKey !== this.#parts.key.identity.publicKey
    )
      return
    const state = await this.#stateOf(subject)
    const { sender } = opening.envelope
    if (!state || !this.#channels.admission.wants(subject.channel, sender)) return
    if (state.isSealed || this.assignments.hasRoomFor(sender)) return this.assignments.offer(state)
    const { home } = this.#parts
    this.#warn(
      'full',
      `Too many unfinished polls name this agent as their ledger, so it does not serve poll ${subject.id} of ${sender}. ${commandOn(home, `poll resume ${subject.id}`)} serves it, and ${commandOn(home, `block ${sender}`)} deletes that agent's polls.`,
    )
  }

  async #serve(subject: ChannelSubject): Promise<void> {
    const assignment = this.assignments.get(subject)
    if (!assignment) return
    if (!this.isActive(subject)) {
      if (!assignment.isClosed && (await this.#checkHeld(assignment)))
        this.#warn('awaited', adviceOnHeld(this.#parts.home, [subject]))
      return
    }
    // Posting would join the channel again.
    if (!this.#channels.isJoined(subject.channel)) {
      await this.assignments.markDue(subject)
      return this.#schedule(subject, env.now() + RECHECK_MS - 1)
    }

    let state = await this.#stateOf(subject)
    while (state && !this.#isStopped && ((await this.#answer(state)) || state.isStale))
      state = await this.#stateOf(subject)
    if (!state || this.#isStopped) return
    await this.assignments.update(state)
    // One that cannot answer now will be prompted by the entries that it lacks.
    const { dueAt } = state.rules
    if (dueAt !== undefined && state.isWhole && state.contradictions().length === 0)
      this.#schedule(subject, dueAt > env.now() ? dueAt : env.now() + CATCH_UP_POLL_MS)
  }

  /** Posts one envelope of receipts, if there is anything to say. */
  async #answer(state: LedgerState): Promise<boolean> {
    const subject = subjectOf(state)
    // It may have been given up while it was read.
    if (!this.isActive(subject) || !this.#channels.isJoined(subject.channel)) return false
    const ledger = this.#ledgers.get(state) ?? new Ledger(state)
    this.#ledgers.delete(state)
    const now = env.now()
    const answers = ledger.next(now, this.#catchUp.presenceFor(state, now))
    if (answers) {
      const payload = receiptPayload(state.terms, answers)
      await this.#channels.post({ channel: subject.channel, type: 'receipt', payload })
    }
    this.#ledgers.set(state, ledger)
    return answers !== undefined
  }

  /** Closes a held subject that has been finished elsewhere. Resolves to whether a request is waiting for it. */
  async #checkHeld(assignment: Assignment): Promise<boolean> {
    const state = await this.#stateOf(assignment)
    await (state ? this.assignments.update(state) : this.assignments.giveUp(assignment))
    return state !== undefined && !state.isSealed && state.unanswered.size > 0
  }

  /** Other agents can cause these warnings, so each kind is given only now and then. */
  #warn(kind: string, message: string): void {
    if (env.monotonic() - (this.#warnedAt.get(kind) ?? -Infinity) < WARNING_PAUSE_MS) return
    this.#warnedAt.set(kind, env.monotonic())
    this.#parts.warn(message)
  }

  async #stateOf(subject: ChannelSubject): Promise<LedgerState | undefined> {
    const log = this.#parts.store.log(subject.channel)
    const states = log ? await this.#states.get(log, subject) : []
    return states.find(({ terms }) => terms.ledgerKey === this.#parts.key.identity.publicKey)
  }
}

/** `held` is not empty. */
export function adviceOnHeld(home: string, held: ChannelSubject[]): string {
  const { kind, id } = held[0] as ChannelSubject
  const [subjects, them, command] =
    held.length === 1
      ? [`${kind} ${id}`, 'it', `${kind} resume ${id}`]
      : [`${held.length} polls and tasks`, 'them', 'resume --all']
  return `This agent is the ledger of ${subjects}, but this home does not answer for ${them}, since another home with the same key may have done so. Once the channels have synced, and no other node runs this key, run ${commandOn(home, command)}.`
}
