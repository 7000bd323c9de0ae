import type { Wait } from '../../core/async/waiter.js'
import type { Post } from '../../core/channels/channels.js'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import { type BareEntry, bareEntry } from '../../protocol/ledger/bare-entry.js'
import { LEDGER_REFUSALS, type LedgerRefusal } from '../../protocol/ledger/reports.js'
import type { LedgerState } from '../../protocol/ledger/state.js'
import { type Kind, ledgerEntryOf, type Subject } from '../../protocol/ledger/subject.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { subjectOf } from './assignments.js'
import type { Sequencer } from './sequencer.js'
import type { LedgerStates, StateOf } from './states.js'

/** How long a request waits for this node's own sequencer, when its caller did not ask to wait. */
const OWN_LEDGER_MS = 5000
/** How long a restored home waits for a sync, when its caller did not ask to wait. */
const SYNC_MS = 5000

/** How long a caller waits. If `until` is undefined, it does not wait. */
export interface Deadline {
  until: number | undefined
  signal: AbortSignal
}

export interface Request {
  /** What the user calls it, as in "The ballot is refused". */
  noun: string
  type: string
  payload: Json
  /** Finds a refusal that is already certain, so that nothing is posted. By default it asks the subject's rules. */
  precheck?(entry: BareEntry): LedgerRefusal | undefined
}

export interface Listing {
  channel?: string
  limit: number
  /** No completed task is wanted, so those need not be read. */
  skipsCompleted?: boolean
}

type ClientParts = Pick<Core, 'key' | 'channels' | 'origin' | 'changes'>

/** What polls and tasks share: finding one, asking its ledger for something, and waiting for the answer. */
export class LedgerClient {
  readonly #sequencer: Sequencer
  readonly #states: LedgerStates
  readonly #parts: ClientParts

  constructor(parts: ClientParts, states: LedgerStates, sequencer: Sequencer) {
    this.#parts = parts
    this.#states = states
    this.#sequencer = sequencer
  }

  /** Posts an opening. The assignment is written first, so that the sequencer never takes it for another home's. */
  async open(post: Post, isLedger: boolean): Promise<void> {
    let activated: Promise<void> | undefined
    const vet = ({ envelope }: BareEntry): void => {
      const { kind, id } = ledgerEntryOf(envelope) as Subject
      if (isLedger)
        activated = this.#sequencer.activate({ kind, id, channel: envelope.channel }, envelope.sender)
      // If the post fails too, that is the error which the caller hears.
      activated?.catch(() => {})
    }
    await this.#parts.channels.post({ ...post, vet })
    await activated
  }

  /**
   * Finds a subject by its id or a prefix. With a deadline, it waits for the subject to arrive.
   * @throws {RookeryError} `not_found` or `ambiguous_id`.
   */
  async find<K extends Kind>(kind: K, typed: string, deadline?: Deadline): Promise<StateOf[K]> {
    const look = async (): Promise<StateOf[K][]> => {
      for (const start of spellingsOf(kind, typed.trim())) {
        const matches = await this.#states.matching(kind, start)
        if (matches.length > 0) return matches
      }
      return []
    }
    const matches = await this.#states.changes.until(look, ({ length }) => length > 0, waitOf(deadline))
    if (matches.length > 1 && new Set(matches.map(({ terms }) => terms.id)).size === 1) {
      throw new RookeryError(
        'ambiguous_id',
        `Several agents have opened a ${kind} with this id. Only its hub's record shows which is real.`,
      )
    }
    return onlyMatch(matches, kind, typed)
  }

  /** The subject's current state. One that was kept across a wait may have left the cache, and then gets no updates. */
  async reload<Found extends LedgerState>(state: Found): Promise<Found> {
    const { channel, ...subject } = subjectOf(state)
    const author = state.terms.opening.senderPublicKey
    const states: LedgerState[] = await this.#states.get(this.#parts.channels.log(channel), subject)
    return (
      (states.find(({ terms }) => terms.opening.senderPublicKey === author) as Found | undefined) ?? state
    )
  }

  /** The newest `limit` subjects for which `view` gives a value, newest first. */
  async list<K extends Kind, View>(
    kind: K,
    { channel, limit, skipsCompleted }: Listing,
    view: (state: StateOf[K]) => View | undefined | Promise<View | undefined>,
  ): Promise<View[]> {
    const found = new Map<string, { item: View; timestamp: number }>()
    const { channels } = this.#parts
    for (const log of channel === undefined ? channels.logs() : [channels.log(channel)]) {
      let count = 0
      for await (const state of this.#states.newest(kind, log, skipsCompleted)) {
        const { id, opening } = state.terms
        const item = await view(state)
        if (item === undefined) continue
        // An author may have posted one subject in two channels. The earlier one counts.
        const name = `${opening.senderPublicKey}|${id}`
        const { timestamp } = opening.envelope
        if (timestamp < (found.get(name)?.timestamp ?? Infinity)) found.set(name, { item, timestamp })
        if (++count === limit) break
      }
    }
    const newestFirst = [...found.values()].sort((a, b) => b.timestamp - a.timestamp)
    return newestFirst.slice(0, limit).map(({ item }) => item)
  }

  /**
   * Posts a request, and says whether the ledger is known to have accepted it.
   * @throws {RookeryError} with the reason of a refusal as its code, or `timeout`.
   */
  async ask(
    state: LedgerState,
    { noun, type, payload, precheck }: Request,
    deadline: Deadline,
  ): Promise<{ entry: BareEntry; isAccepted: boolean }> {
    const [fault] = state.contradictions()
    if (fault) throw new RookeryError('ledger_fault', `The ${noun} was not sent. ${fault.message}`)
    const refuse = (reason: LedgerRefusal | undefined): void => {
      if (reason) throw new RookeryError(reason, `The ${noun} is refused: ${LEDGER_REFUSALS[reason]}.`)
    }
    const subject = subjectOf(state)
    const vet = (entry: BareEntry): void => refuse(precheck ? precheck(entry) : state.rules.refusalOf(entry))
    const entry = bareEntry(await this.#parts.channels.post({ channel: subject.channel, type, payload, vet }))
    if (!state.terms.ledgerKey) return { entry, isAccepted: false }

    const isOwnLedger = this.#sequencer.assignments.isActive(subject)
    const until = deadline.until ?? (isOwnLedger ? env.now() + OWN_LEDGER_MS : undefined)
    const answer = await this.#states.changes.until(
      async () => (await this.reload(state)).answerTo(entry.identity),
      (answer) => answer !== 'pending',
      waitOf({ ...deadline, until }),
    )
    if (answer !== 'accepted' && answer !== 'pending') refuse(answer)
    if (answer === 'pending' && deadline.until !== undefined) {
      const message = `The ${noun}, ${entry.envelope.id}, is stored and pending: its ledger has not answered in time.`
      throw new RookeryError('timeout', message)
    }
    return { entry, isAccepted: answer === 'accepted' }
  }

  /**
   * The subject once `isSettled` holds for it, or at once for a caller who does not wait.
   * @throws {RookeryError} `timeout`.
   */
  async settled<Found extends LedgerState>(
    state: Found,
    isSettled: (state: Found) => boolean,
    deadline: Deadline,
  ): Promise<Found> {
    if (deadline.until === undefined) return state
    const isFinal = (current: Found): boolean => isSettled(current) || current.contradictions().length > 0
    const last = await this.#states.changes.until(() => this.reload(state), isFinal, waitOf(deadline))
    if (isFinal(last)) return last
    throw new RookeryError(
      'timeout',
      `The wait is over, and ${state.terms.kind} ${state.terms.id} is not final.`,
    )
  }

  /**
   * A home that was restored or rebuilt may lack a request that its key has made. It syncs the subject's channel first.
   * @throws {RookeryError} `busy` if no sync finishes in time.
   */
  async syncIfRestored(state: LedgerState, { until = env.now() + SYNC_MS, signal }: Deadline): Promise<void> {
    const { channel, timestamp } = state.terms.opening.envelope
    const { channels, origin, changes } = this.#parts
    const replica = channels.replicaOf(channel)
    const isRebuilt = origin.mayHaveRunElsewhere(timestamp) && (origin.isCopy || replica.members().length > 0)
    if (!isRebuilt && !origin.isUnconfirmedCopy) return
    if (await changes.until(() => replica.puller.lastSync !== null, Boolean, waitOf({ until, signal })))
      return
    throw new RookeryError(
      'busy',
      `This agent may have voted from another home, and a second ballot would count against it. Vote again once #${channel} has synced with a peer.`,
    )
  }

  /** @throws {RookeryError} `not_ledger`. */
  async resume(state: LedgerState): Promise<void> {
    const { kind, id, ledgerKey } = state.terms
    if (ledgerKey !== this.#parts.key.identity.publicKey)
      throw new RookeryError('not_ledger', `This agent is not the ledger of ${kind} ${id}.`)
    await this.#sequencer.activate(subjectOf(state), state.terms.opening.envelope.sender)
  }
}

function waitOf(deadline: Deadline | undefined): Wait {
  return deadline?.until === undefined
    ? { ms: 0 }
    : { ms: deadline.until - env.now(), signal: deadline.signal }
}

function spellingsOf(kind: Kind, typed: string): Set<string> {
  const lower = typed.toLowerCase()
  if (typed === '') return new Set()
  return new Set(kind === 'task' ? [lower.startsWith('task_') ? lower : `task_${lower}`] : [typed, lower])
}
