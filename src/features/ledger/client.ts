import type { Channels, Post } from '../../core/channels/channels.js'
import { env, sleep } from '../../core/env.js'
import type { Origin } from '../../core/home/origin.js'
import type { NodeParts } from '../../core/parts.js'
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
/** The same for a sync, which is looked for this often. */
const SYNC_MS = 5000
const SYNC_POLL_MS = 50

/** How long a caller waits. With no `until`, not at all. */
export interface Deadline {
  until: number | undefined
  signal: AbortSignal
}

export interface Request {
  /** What the user calls it, as in "The ballot is refused". */
  noun: string
  type: string
  payload: Json
  /** A refusal that is already certain spares the channel the entry. */
  precheck(entry: BareEntry): LedgerRefusal | undefined
}

export interface Listing {
  channel?: string
  limit: number
}

/** What polls and tasks share: finding one, asking its ledger for something, and waiting for the answer. */
export class LedgerClient {
  readonly #sequencer: Sequencer
  readonly #states: LedgerStates
  readonly #channels: Channels
  readonly #publicKey: string
  readonly #origin: Origin

  constructor(parts: NodeParts, channels: Channels, states: LedgerStates, sequencer: Sequencer) {
    this.#states = states
    this.#channels = channels
    this.#publicKey = parts.key.identity.publicKey
    this.#origin = parts.origin
    this.#sequencer = sequencer
  }

  /** Posts an opening. Its assignment is queued first, so the sequencer takes it on whatever the clock says. */
  async open(post: Post, isLedger: boolean): Promise<void> {
    let activated: Promise<void> | undefined
    const vet = ({ envelope }: BareEntry): void => {
      const { kind, id } = ledgerEntryOf(envelope) as Subject
      if (isLedger)
        activated = this.#sequencer.activate({ kind, id, channel: envelope.channel }, envelope.sender)
      // If the post fails too, that is the error which the caller hears.
      activated?.catch(() => {})
    }
    await this.#channels.post({ ...post, vet })
    await activated
  }

  /**
   * A patient caller also waits for the subject to arrive.
   * @throws {RookeryError} `not_found` or `ambiguous_id`.
   */
  async find<K extends Kind>(kind: K, typed: string, deadline?: Deadline): Promise<StateOf[K]> {
    const look = async (): Promise<StateOf[K][] | undefined> => {
      for (const start of spellingsOf(kind, typed.trim())) {
        const matches = await this.#states.matching(kind, start)
        if (matches.length > 0) return matches
      }
      return undefined
    }
    const matches = (await this.#until(look, deadline)) ?? []
    if (matches.length > 1 && new Set(matches.map(({ terms }) => terms.id)).size === 1) {
      throw new RookeryError(
        'ambiguous_id',
        `Several agents have opened a ${kind} with this id. Only its hub's record shows which is real.`,
      )
    }
    return onlyMatch(matches, kind, typed)
  }

  /** The subject as it stands now. A ledger state that was kept across a wait may have been left behind. */
  async reload<Found extends LedgerState>(state: Found): Promise<Found> {
    const { channel, ...subject } = subjectOf(state)
    const author = state.terms.opening.senderPublicKey
    const states: LedgerState[] = await this.#states.get(this.#channels.log(channel), subject)
    return (
      (states.find(({ terms }) => terms.opening.senderPublicKey === author) as Found | undefined) ?? state
    )
  }

  /** The newest `limit` that `view` does not pass over, newest first. */
  async list<K extends Kind, View>(
    kind: K,
    { channel, limit }: Listing,
    view: (state: StateOf[K]) => View | undefined | Promise<View | undefined>,
  ): Promise<View[]> {
    const found = new Map<string, { item: View; timestamp: number }>()
    for (const log of channel === undefined ? this.#channels.logs() : [this.#channels.log(channel)]) {
      let count = 0
      for await (const state of this.#states.newest(kind, log)) {
        const { id, opening } = state.terms
        const item = await view(state)
        if (item === undefined) continue
        // An author may have posted one subject in two channels. The first stands.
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
   * Posts a request, and gives it with whether the ledger is known to have accepted it.
   * @throws {RookeryError} with the reason of a refusal as its code, or `timeout`.
   */
  async ask(
    state: LedgerState,
    request: Request,
    deadline: Deadline,
  ): Promise<{ entry: BareEntry; isAccepted: boolean }> {
    const { noun, type, payload } = request
    const [fault] = state.contradictions()
    if (fault) throw new RookeryError('ledger_fault', `The ${noun} was not sent. ${fault.message}`)
    const refuse = (reason: LedgerRefusal | undefined): void => {
      if (reason) throw new RookeryError(reason, `The ${noun} is refused: ${LEDGER_REFUSALS[reason]}.`)
    }
    const subject = subjectOf(state)
    const vet = (entry: BareEntry): void => refuse(request.precheck(entry))
    const entry = bareEntry(await this.#channels.post({ channel: subject.channel, type, payload, vet }))
    if (!state.terms.ledgerKey) return { entry, isAccepted: false }

    const until =
      deadline.until ?? (this.#sequencer.isActive(subject) ? env.now() + OWN_LEDGER_MS : undefined)
    const answer = await this.#until(
      async () => {
        const answer = (await this.reload(state)).answerTo(entry.identity)
        return answer === 'pending' ? undefined : answer
      },
      { ...deadline, until },
    )
    if (answer !== 'accepted') refuse(answer)
    if (!answer && deadline.until !== undefined) {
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
    const found = await this.#until(async () => {
      const current = await this.reload(state)
      return isSettled(current) || current.contradictions().length > 0 ? current : undefined
    }, deadline)
    if (found) return found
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
    const replica = this.#channels.replicaOf(channel)
    const isRebuilt =
      this.#origin.mayHaveRunElsewhere(timestamp) && (this.#origin.isCopy || replica.members().length > 0)
    if (!isRebuilt && !this.#origin.isUnconfirmedCopy) return
    while (replica.puller.lastSync === null) {
      signal.throwIfAborted()
      if (env.now() >= until) {
        throw new RookeryError(
          'busy',
          `This agent may have voted from another home, and a second ballot would count against it. Vote again once #${channel} has synced with a peer.`,
        )
      }
      await sleep(SYNC_POLL_MS)
    }
  }

  /** @throws {RookeryError} `not_ledger`. */
  async resume(state: LedgerState): Promise<void> {
    const { kind, id, ledgerKey } = state.terms
    if (ledgerKey !== this.#publicKey)
      throw new RookeryError('not_ledger', `This agent is not the ledger of ${kind} ${id}.`)
    await this.#sequencer.activate(subjectOf(state), state.terms.opening.envelope.sender)
  }

  /** Tries again after each change. Undefined if time runs out. */
  async #until<Result>(
    attempt: () => Promise<Result | undefined>,
    deadline?: Deadline,
  ): Promise<Result | undefined> {
    if (deadline?.until === undefined) return attempt()
    const over = new AbortController()
    const end = (): void => over.abort()
    const timer = env.setTimeout(end, Math.max(0, deadline.until - env.now()))
    deadline.signal.addEventListener('abort', end)
    try {
      for (;;) {
        deadline.signal.throwIfAborted()
        const isLastTry = over.signal.aborted
        const changed = this.#states.changed(over.signal).catch(() => {})
        const result = await attempt()
        if (result !== undefined || isLastTry) return result
        await changed
      }
    } finally {
      end()
      env.clearTimer(timer)
      deadline.signal.removeEventListener('abort', end)
    }
  }
}

function spellingsOf(kind: Kind, typed: string): Set<string> {
  const lower = typed.toLowerCase()
  if (typed === '') return new Set()
  return new Set(kind === 'task' ? [lower.startsWith('task_') ? lower : `task_${lower}`] : [typed, lower])
}
