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
import type { Book, Books } from './books.js'
import type { Catalog } from './catalog.js'
import type { HubEnvelope, HubRecord, Place } from './record.js'
import type { Registry } from './registry.js'
import { Rejection } from './rejection.js'

const COUNTER = 'polls'
/** How many ballots of all polls stay in memory. An opening counts as its worst case, in ballots. */
const CACHED_BALLOTS = 50_000
const OPENING_WEIGHT = LIMITS.envelopeBytes / LIMITS.hubBallotBytes

interface Standing {
  poll: HubEnvelope
  box: BallotBox
  /** Its ballots, and any close. */
  entries: Recorded[]
  /** What `deletionsIn` gave for its channel before it was read. */
  deletions: number
  /** The last count of all of it. */
  last?: Counted & { length: number; isLate: boolean }
}

export type HubTally = Counted & { poll: HubEnvelope }

export class HubPolls {
  readonly #books: Books
  readonly #catalog: Catalog
  readonly #record: HubRecord
  readonly #registry: Registry
  readonly #openings: Book<{ id: string; channel: string }>
  readonly #entries: Book<Place>
  readonly #standings = new Map<string, Standing>()
  #isStale = false

  constructor(books: Books, catalog: Catalog, record: HubRecord, registry: Registry) {
    this.#books = books
    this.#catalog = catalog
    this.#record = record
    this.#registry = registry
    this.#openings = books.open('hubPolls')
    this.#entries = books.open('hubBallots')
    books.events.on('undone', () => this.#standings.clear())
  }

  /** Within `Books.write`. Why an envelope cannot enter the record, if it is a poll's and it cannot. */
  async rejectionOf(envelope: Envelope, origins: string[], now: number): Promise<Rejection | undefined> {
    if (envelope.type !== 'poll' && envelope.type !== 'vote') return undefined
    const ledgerEntry = ledgerEntryOf(envelope)
    const isRequest = ledgerEntry?.role === 'request'
    const standing = isRequest ? await this.#standingOf(ledgerEntry.id, envelope.channel) : undefined
    // A poll that is in the record is this hub's, whatever it is called by now.
    const named = normalisedHub(hubIn(standing?.poll ?? envelope))
    const objection =
      objectionTo(envelope, {
        hub: standing || origins.includes(named) ? named : (origins[0] as string),
        box: standing?.box,
        isPastDeadline: isLate(standing, now),
        registeredAt: this.#registry.get(envelope.sender)?.registeredAt,
      }) ??
      (standing && excessOf(envelope, standing))
    if (!objection) return undefined

    const { reason, detail = reason } = objection
    if (envelope.type === 'vote') return new Rejection(409, `Ballot refused: ${reason}`, { reason })
    return new Rejection(reason === 'invalid_payload' ? 400 : 409, `Poll envelope refused: ${detail}`, {
      reason,
    })
  }

  /** Within the same `Books.write`, once it has its place. */
  admitted(envelope: HubEnvelope, place: Place): void {
    const ledgerEntry = ledgerEntryOf(envelope)
    if (ledgerEntry?.kind !== 'poll' || ledgerEntry.role === 'receipt') return
    if (ledgerEntry.role === 'opening') {
      this.#openings.set(numberKey(this.#books.tick(COUNTER)), { id: envelope.id, channel: envelope.channel })
      this.#standings.set(envelope.id, opened(envelope, this.#record.deletionsIn(envelope.channel)))
    } else {
      this.#entries.set(`${ledgerEntry.id}|${numberKey(place.storedSeq)}`, place)
      this.#enter(this.#standings.get(ledgerEntry.id) as Standing, envelope)
    }
  }

  /** Within the `Books.write` that moved it. */
  relocated(envelope: Envelope, place: Place): void {
    const ledgerEntry = ledgerEntryOf(envelope)
    if (ledgerEntry?.kind !== 'poll' || ledgerEntry.role !== 'request') return
    this.#entries.set(`${ledgerEntry.id}|${numberKey(place.storedSeq)}`, place)
    this.#isStale = true
  }

  /** Call it before anything is written: a poll with unsaved ballots could not be read back. */
  trim(): void {
    const weight = [...this.#standings.values()].reduce(
      (sum, { entries }) => sum + OPENING_WEIGHT + entries.length,
      0,
    )
    if (weight > CACHED_BALLOTS || this.#isStale) this.#standings.clear()
    this.#isStale = false
    // What has been deleted from the log must not be served from memory.
    for (const [id, { poll, deletions }] of this.#standings)
      if (deletions !== this.#record.deletionsIn(poll.channel)) this.#standings.delete(id)
  }

  /** Undefined if the record has no such poll. */
  count(id: string, channel?: string, atSeq?: number): Promise<HubTally | undefined> {
    return this.#books.write(async () => {
      this.trim()
      const standing = await this.#standingOf(id, channel)
      if (!standing || !this.#catalog.serves(standing.poll.channel)) return undefined
      const { poll, box, entries, last } = standing
      const now = env.now()
      const state = { length: entries.length, isLate: isLate(standing, now) }
      if (atSeq === undefined && last?.length === state.length && last.isLate === state.isLate)
        return { ...last, poll }
      const counted = countRecord(box.poll, poll.storedSeq, entries, { atSeq, now })
      if (atSeq === undefined) standing.last = { ...counted, ...state }
      return { ...counted, poll }
    })
  }

  /** The last to be opened first. */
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

  async #standingOf(id: string, channel: string | undefined): Promise<Standing | undefined> {
    const place = this.#record.placeOf(id)
    if (!place || place.channel !== (channel ?? place.channel)) return undefined
    return this.#standings.get(id) ?? this.#load(place)
  }

  async #load(place: Place): Promise<Standing | undefined> {
    const deletions = this.#record.deletionsIn(place.channel)
    const poll = await this.#record.at(place)
    if (poll?.type !== 'poll' || ledgerEntryOf(poll)?.role !== 'opening') return undefined
    const standing = opened(poll, deletions)
    const rows = await this.#entries.saved.starting(`${poll.id}|`, LIMITS.hubBallots + 1)
    const places = rows.map(([, each]) => each)
    for (const envelope of await this.#record.read(poll.channel, places)) this.#enter(standing, envelope)
    this.#standings.set(poll.id, standing)
    return standing
  }

  #enter({ box, entries }: Standing, envelope: HubEnvelope): void {
    const { storedSeq, sender, type } = envelope
    const entry = { envelope, storedSeq, registeredAt: this.#registry.get(sender)?.registeredAt }
    entries.push(entry)
    if (type === 'vote') judge(box, entry)
    else box.closure = { by: 'creator', atSeq: storedSeq }
  }
}

function opened(poll: HubEnvelope, deletions: number): Standing {
  const box = new BallotBox({ envelope: poll, opening: poll.payload as Opening, hasRegistry: true })
  return { poll, box, entries: [], deletions }
}

function hubIn({ payload }: Envelope): string {
  const hub = ((payload as JsonObject | null)?.ledger as JsonObject | undefined)?.hub
  return typeof hub === 'string' ? hub : ''
}

function isLate(standing: Standing | undefined, now: number): boolean {
  return now > (standing?.box.poll.opening.closes.at ?? Infinity)
}

/** A full poll can still be closed. */
function excessOf(envelope: Envelope, { entries }: Standing): Objection | undefined {
  if (Buffer.byteLength(JSON.stringify(envelope)) > LIMITS.hubBallotBytes)
    return { reason: 'invalid_payload' }
  return envelope.type === 'vote' && entries.length >= LIMITS.hubBallots
    ? { reason: 'record_full' }
    : undefined
}
