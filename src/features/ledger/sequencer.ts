// Issues the receipts for each poll and task that names this node's key as its ledger. Its earlier answers are read
// from its receipts in the log, so its checkpoints only save work, and may safely be behind after a crash.

import { Mutex } from '../../core/async/mutex.js'
import { RateLimiter } from '../../core/async/rate-limiter.js'
import type { Core } from '../../core/core.js'
import { env, type Timer } from '../../core/env.js'
import { commandOn } from '../../core/home/suggestion.js'
import { LogConsumer, type Step } from '../../core/log-consumer.js'
import { messageOf } from '../../protocol/errors.js'
import { bareEntry } from '../../protocol/ledger/bare-entry.js'
import { Ledger } from '../../protocol/ledger/ledger.js'
import { receiptPayload } from '../../protocol/ledger/receipt.js'
import type { LedgerState } from '../../protocol/ledger/state.js'
import { type Kind, ledgerEntryOf } from '../../protocol/ledger/subject.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { LEDGER_TAG } from '../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'
import { type Assignment, Assignments, type ChannelSubject, nameOf, subjectOf } from './assignments.js'
import { CatchUp } from './catch-up.js'
import { type LedgerStates, stateOpenedBy } from './states.js'

/** Timers stand still while a machine sleeps, so no wait is longer. It is also the pause after a failure. */
const RECHECK_MS = 10_000
/** How often a ledger that is catching up looks whether it has. */
const CATCH_UP_POLL_MS = 500
const WARNING_RATE = { most: 1, perMs: 60_000 }

type SequencerParts = Pick<Core, 'key' | 'store' | 'channels' | 'home' | 'origin' | 'twin' | 'warn'>

export class Sequencer {
  readonly assignments: Assignments
  readonly #parts: SequencerParts
  readonly #states: LedgerStates
  readonly #catchUp: CatchUp
  readonly #consumer: LogConsumer<ChannelLog>
  readonly #ledgers = new WeakMap<LedgerState, Ledger>()
  readonly #timers = new Map<string, Timer>()
  readonly #warnings = new RateLimiter(WARNING_RATE.perMs)
  /** New entries and timers both lead to answers. This keeps them from serving one subject at the same time. */
  readonly #mutex = new Mutex()
  readonly #stopping = new AbortController()

  constructor(parts: SequencerParts, states: LedgerStates) {
    this.#parts = parts
    this.#states = states
    this.assignments = new Assignments(parts)
    this.#catchUp = new CatchUp(parts.channels, parts.key.identity.publicKey)
    this.#consumer = new LogConsumer({
      store: parts.store,
      checkpoints: parts.store.records('clerked'),
      step: (log, after): Promise<Step> => this.#mutex.run(() => this.#readPage(log, after)),
      onFailure: (error): void => this.#warnOfFailure(error),
    })
  }

  async start(): Promise<void> {
    const { assignments } = this
    const { store, channels, home } = this.#parts
    await assignments.load()
    for (const assignment of assignments.held()) await this.#checkHeld(assignment)
    const held = assignments.held()
    if (held.length > 0) this.#warn('held', adviceOnHeld(home, held))

    store.onStored((log, entries) => {
      if (entries.some(({ envelope }) => ledgerEntryOf(envelope))) this.#consumer.wake(log)
    })
    for (const log of channels.logs()) this.#consumer.wake(log)
    for (const assignment of assignments.open()) {
      // Format 1 recorded no author, nor whether a subject was finished. Serving it once finds both.
      const dueAt = assignment.author === undefined ? 0 : assignment.dueAt
      if (dueAt !== undefined && assignments.isActive(assignment)) this.#schedule(assignment, dueAt)
    }
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    for (const timer of this.#timers.values()) env.clearTimer(timer)
    await Promise.all([this.#consumer.stop(), this.#mutex.untilDone()])
  }

  /** Starts to answer for a subject that is about to be opened here, or that the owner resumes. */
  async activate(subject: ChannelSubject, author: string | undefined): Promise<void> {
    await this.assignments.activate(subject, author)
    this.#schedule(subject, 0)
  }

  /** The owner says that this is the key's only home. It answers for all that is held, and for others' new polls. */
  async resumeAll(kind?: Kind): Promise<ChannelSubject[]> {
    const held = this.assignments.held().filter((assignment) => assignment.kind === (kind ?? assignment.kind))
    await Promise.all(held.map((assignment) => this.activate(assignment, assignment.author)))
    if (kind !== 'task') await this.#parts.origin.confirm()
    this.#parts.twin.clear()
    return held.map(({ kind, id, channel }) => ({ kind, id, channel }))
  }

  /** Serves a subject at that time of day. It replaces any time that was set before. */
  #schedule(subject: ChannelSubject, dueAt: number): void {
    if (this.#stopping.signal.aborted) return
    const name = nameOf(subject)
    const waitMs = Math.max(0, dueAt - env.now())
    const fire = async (): Promise<void> => {
      this.#timers.delete(name)
      if (waitMs > RECHECK_MS) return this.#schedule(subject, dueAt)
      try {
        await this.#mutex.run(() => this.#serve(subject))
      } catch (error) {
        this.#warnOfFailure(error)
        this.#schedule(subject, env.now() + RECHECK_MS)
      }
    }
    env.clearTimer(this.#timers.get(name))
    this.#timers.set(name, env.setTimeout(fire, Math.min(waitMs, RECHECK_MS)))
  }

  /** Serves each subject that the next page of a channel's polls and tasks names. */
  async #readPage(log: ChannelLog, after: number): Promise<Step> {
    const { tip } = log
    for await (const rows of log.tagged(LEDGER_TAG, { after })) {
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
      this.#stopping.signal.throwIfAborted()
      return { upTo: (entries.at(-1) as Entry).storedSeq, changes: [] }
    }
    return { upTo: tip }
  }

  /** Records a new subject that names this agent as its ledger, if there is room for it. */
  async #assign(subject: ChannelSubject, opening: Entry): Promise<void> {
    const known = this.assignments.get(subject)
    if (known && !(known.isClosed && known.storeBornAt === null)) return
    if (
      stateOpenedBy(subject.kind, bareEntry(opening))?.terms.ledgerKey !== this.#parts.key.identity.publicKey
    )
      return
    const state = await this.#stateOf(subject)
    const { sender } = opening.envelope
    if (!state || !this.#parts.channels.admission.wants(subject.channel, sender)) return
    if (state.isSealed || this.assignments.hasRoomFor(sender)) return this.assignments.offer(state)
    const { home } = this.#parts
    this.#warn(
      'full',
      `Too many unfinished polls name this agent as their ledger, so it does not serve poll ${subject.id} of ${sender}. ${commandOn(home, `poll resume ${subject.id}`)} serves it, and ${commandOn(home, `block ${sender}`)} deletes that agent's polls.`,
    )
  }

  async #serve(subject: ChannelSubject): Promise<void> {
    const assignment = this.assignments.get(subject)
    const { signal } = this.#stopping
    if (!assignment || signal.aborted) return
    if (!this.assignments.isActive(subject)) {
      if (!assignment.isClosed && (await this.#checkHeld(assignment)))
        this.#warn('awaited', adviceOnHeld(this.#parts.home, [subject]))
      return
    }
    // Posting would join the channel again.
    if (!this.#parts.channels.isJoined(subject.channel)) {
      await this.assignments.markDue(subject)
      return this.#schedule(subject, env.now() + RECHECK_MS)
    }

    let state = await this.#stateOf(subject)
    while (state && !signal.aborted && ((await this.#answer(state)) || state.isStale))
      state = await this.#stateOf(subject)
    if (!state || signal.aborted) return
    await this.assignments.update(state)
    // If the record is incomplete, no timer is needed: the missing entries bring the sequencer back.
    const { dueAt } = state.rules
    if (dueAt !== undefined && state.isWhole && state.contradictions().length === 0)
      this.#schedule(subject, dueAt > env.now() ? dueAt : env.now() + CATCH_UP_POLL_MS)
  }

  /** Posts one envelope of receipts, if there is anything to say. */
  async #answer(state: LedgerState): Promise<boolean> {
    const subject = subjectOf(state)
    // It may have been given up while it was read.
    if (!this.assignments.isActive(subject) || !this.#parts.channels.isJoined(subject.channel)) return false
    const ledger = this.#ledgers.get(state) ?? new Ledger(state)
    this.#ledgers.delete(state)
    const now = env.now()
    const answers = ledger.next(now, this.#catchUp.presenceFor(state, now))
    if (answers) {
      const payload = receiptPayload(state.terms, answers)
      await this.#parts.channels.post({ channel: subject.channel, type: 'receipt', payload })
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
    if (this.#warnings.take(WARNING_RATE, env.monotonic(), kind) === 0) this.#parts.warn(message)
  }

  #warnOfFailure(error: unknown): void {
    this.#parts.warn(`Cannot issue receipts: ${messageOf(error)}`)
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
