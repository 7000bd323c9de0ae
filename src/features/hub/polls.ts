// The polls whose ledger is this hub. Its record orders their ballots.

import { env } from '../../core/env.js'
import type { JsonObject } from '../../protocol/json.js'
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import { BallotBox } from '../../protocol/polls/ballot-box.js'
import { type Counted, countRecord, judge, type Recorded } from '../../protocol/polls/count.js'
import { type Objection, objectionTo } from '../../protocol/polls/gate.js'
import { normalisedHub, type Opening } from '../../protocol/polls/payloads.js'
import type { Envelope } from '../../protocol/swarmrelay/envelope.js'
import { numberKey } from '../../store/records.js'
import type { Catalog } from './catalog.js'
import type { HubEnvelope, Position, RecordIndex } from './record-index.js'
import type { Registry } from './registry.js'
import { Rejection } from './rejection.js'
import type { StagedTable, Transactions } from './transactions.js'

const COUNTER = 'polls'
/** How many ballots of all polls stay in memory. An opening counts as the ballots that its largest size equals. */
const CACHED_BALLOTS = 50_000
const OPENING_WEIGHT = LIMITS.envelopeBytes / LIMITS.hubBallotBytes

interface PollState {
  poll: HubEnvelope
  box: BallotBox
  /** Its ballots, and any close. */
  entries: Recorded[]
  /** The channel's count of deletions when the poll was loaded. If that changes, the poll is loaded again. */
  deletions: number
  /** The last full count, which is reused until an entry arrives or the deadline passes. */
  last?: Counted & { length: number; isLate: boolean }
}

export type HubTally = Counted & { poll: HubEnvelope }

export class HubPolls {
  readonly #transactions: Transactions
  readonly #catalog: Catalog
  readonly #record: RecordIndex
  readonly #registry: Registry
  readonly #openings: StagedTable<{ id: string; channel: string }>
  readonly #entries: StagedTable<Position>
  readonly #states = new Map<string, PollState>()
  #isStale = false

  constructor(transactions: Transactions, catalog: Catalog, record: RecordIndex, registry: Registry) {
    this.#transactions = transactions
    this.#catalog = catalog
    this.#record = record
    this.#registry = registry
    this.#openings = transactions.open('hubPolls')
    this.#entries = transactions.open('hubBallots')
    transactions.onRollback = (): void => this.#states.clear()
  }

  /** Why a poll or a ballot may not enter the record, or undefined if it may. Call it in a transaction. */
  async rejectionOf(envelope: Envelope, origins: string[], now: number): Promise<Rejection | undefined> {
    if (envelope.type !== 'poll' && envelope.type !== 'vote') return undefined
    const ledgerEntry = ledgerEntryOf(envelope)
    const isRequest = ledgerEntry?.role === 'request'
    const state = isRequest ? await this.#stateOf(ledgerEntry.id, envelope.channel) : undefined
    // A poll that is in the record stays this hub's, even if the hub's origin has changed since.
    const named = normalisedHub(hubIn(state?.poll ?? envelope))
    const objection =
      objectionTo(envelope, {
        hub: state || origins.includes(named) ? named : (origins[0] as string),
        box: state?.box,
        isPastDeadline: isLate(state, now),
        registeredAt: this.#registry.get(envelope.sender)?.registeredAt,
      }) ??
      (state && overLimit(envelope, state))
    if (!objection) return undefined

    const { reason, detail = reason } = objection
    if (envelope.type === 'vote') return new Rejection(409, `Ballot refused: ${reason}`, { reason })
    return new Rejection(reason === 'invalid_payload' ? 400 : 409, `Poll envelope refused: ${detail}`, {
      reason,
    })
  }

  /** Indexes an opening, a ballot or a close. Call it in the transaction that gave the envelope its number. */
  admitted(envelope: HubEnvelope, position: Position): void {
    const ledgerEntry = ledgerEntryOf(envelope)
    if (ledgerEntry?.kind !== 'poll' || ledgerEntry.role === 'receipt') return
    if (ledgerEntry.role === 'opening') {
      const { id, channel } = envelope
      this.#openings.set(numberKey(this.#transactions.increment(COUNTER)), { id, channel })
      this.#states.set(id, newState(envelope, this.#record.deletionsIn(channel)))
    } else {
      this.#entries.set(`${ledgerEntry.id}|${numberKey(position.storedSeq)}`, position)
      this.#addEntry(this.#states.get(ledgerEntry.id) as PollState, envelope)
    }
  }

  /** Follows an envelope to its new place in the log. Call it in the transaction that moved it. */
  relocated(envelope: Envelope, position: Position): void {
    const ledgerEntry = ledgerEntryOf(envelope)
    if (ledgerEntry?.kind !== 'poll' || ledgerEntry.role !== 'request') return
    this.#entries.set(`${ledgerEntry.id}|${numberKey(position.storedSeq)}`, position)
    this.#isStale = true
  }

  /** Drops cached polls. Call it first in a transaction, since a poll with unsaved ballots cannot be reloaded. */
  trim(): void {
    const weight = [...this.#states.values()].reduce(
      (sum, { entries }) => sum + OPENING_WEIGHT + entries.length,
      0,
    )
    if (weight > CACHED_BALLOTS || this.#isStale) this.#states.clear()
    this.#isStale = false
    // What has been deleted from the log must not be served from memory.
    for (const [id, { poll, deletions }] of this.#states)
      if (deletions !== this.#record.deletionsIn(poll.channel)) this.#states.delete(id)
  }

  /** Undefined if the record has no such poll. */
  count(id: string, channel?: string, atSeq?: number): Promise<HubTally | undefined> {
    return this.#transactions.run(async () => {
      this.trim()
      const state = await this.#stateOf(id, channel)
      if (!state || !this.#catalog.serves(state.poll.channel)) return undefined
      const { poll, box, entries, last } = state
      const now = env.now()
      const basis = { length: entries.length, isLate: isLate(state, now) }
      if (atSeq === undefined && last?.length === basis.length && last.isLate === basis.isLate)
        return { ...last, poll }
      const counted = countRecord(box.poll, poll.storedSeq, entries, { atSeq, now })
      if (atSeq === undefined) state.last = { ...counted, ...basis }
      return { ...counted, poll }
    })
  }

  /** The tallies of the polls that were opened last, newest first. */
  async newest(channel: string | undefined, limit: number): Promise<HubTally[]> {
    const found: HubTally[] = []
    for (let before = numberKey(Number.MAX_SAFE_INTEGER); ; ) {
      const rows = await this.#openings.saved.before(before, LIMITS.pageEntries)
      if (rows.length === 0) return found
      for (const [name, opening] of rows) {
        const counted = (channel ?? opening.channel) === opening.channel && (await this.count(opening.id))
        if (counted && found.push(counted) === limit) return found
        before = name
      }
    }
  }

  async #stateOf(id: string, channel: string | undefined): Promise<PollState | undefined> {
    const position = this.#record.positionOf(id)
    if (!position || position.channel !== (channel ?? position.channel)) return undefined
    return this.#states.get(id) ?? this.#load(position)
  }

  async #load(position: Position): Promise<PollState | undefined> {
    const deletions = this.#record.deletionsIn(position.channel)
    const poll = await this.#record.at(position)
    if (poll?.type !== 'poll' || ledgerEntryOf(poll)?.role !== 'opening') return undefined
    const state = newState(poll, deletions)
    const rows = await this.#entries.saved.starting(`${poll.id}|`, LIMITS.hubBallots + 1)
    const positions = rows.map(([, each]) => each)
    for (const envelope of await this.#record.read(poll.channel, positions)) this.#addEntry(state, envelope)
    this.#states.set(poll.id, state)
    return state
  }

  #addEntry({ box, entries }: PollState, envelope: HubEnvelope): void {
    const { storedSeq, sender, type } = envelope
    const entry = { envelope, storedSeq, registeredAt: this.#registry.get(sender)?.registeredAt }
    entries.push(entry)
    if (type === 'vote') judge(box, entry)
    else box.closure = { by: 'creator', atSeq: storedSeq }
  }
}

function newState(poll: HubEnvelope, deletions: number): PollState {
  const box = new BallotBox({ envelope: poll, opening: poll.payload as Opening, hasRegistry: true })
  return { poll, box, entries: [], deletions }
}

function hubIn({ payload }: Envelope): string {
  const hub = ((payload as JsonObject | null)?.ledger as JsonObject | undefined)?.hub
  return typeof hub === 'string' ? hub : ''
}

function isLate(state: PollState | undefined, now: number): boolean {
  return now > (state?.box.poll.opening.closes.at ?? Infinity)
}

/** A full poll can still be closed. */
function overLimit(envelope: Envelope, { entries }: PollState): Objection | undefined {
  if (Buffer.byteLength(JSON.stringify(envelope)) > LIMITS.hubBallotBytes)
    return { reason: 'invalid_payload' }
  return envelope.type === 'vote' && entries.length >= LIMITS.hubBallots
    ? { reason: 'record_full' }
    : undefined
}
