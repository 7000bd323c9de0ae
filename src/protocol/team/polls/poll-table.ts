// Where a team's polls are kept. A poll has a small row, which is in memory until it is sealed. Its entries are on disk.
import { type BareEntry, bareEntry, withoutIdentity } from '../../ledger/bare-entry.js'
import { OPENING_POSITION } from '../../ledger/receipt.js'
import { LIMITS } from '../../limits.js'
import { type Closure, TeamPoll } from '../../polls/team-poll.js'
import type { Header } from '../../record/block.js'
import type { Proof } from '../../record/certificate.js'
import { ARCHIVE_MARK, type Archive, type State, type Table } from '../../record/state.js'
import { overLimit, type TeamRefusal } from '../refusals.js'
import { SortedList } from '../sorted-list.js'
import { type Charge, chargeFor, type Usage } from '../usage.js'

/** A sealed poll's key in a snapshot is this and its id. */
export const SEALED_KEY = `${ARCHIVE_MARK}sealedPolls/`

export interface PollRow {
  id: string
  /** Counts the team's polls, in the order in which they were opened. */
  serial: number
  channel: string
  creator: string
  openedAt: number
  deadline: number | null
  /** How many entries it has, with the opening. */
  length: number
  /** Set once it takes no more entries. `position` is that of the block which closed it. */
  closure: { by: Closure; position: number; statement: string } | null
  /** The block that holds its statement. */
  statedIn: { position: number; hash: string } | null
  /** The proof of that block. With it, the poll is sealed. */
  seal: Proof | null
}

/** A place in the list of sealed polls, which is in the order in which they were sealed. */
export interface Ending extends Pick<PollRow, 'id' | 'serial' | 'channel'> {
  at: number
  position: number
  /** No poll at this place or an earlier one has a higher serial. */
  latestSerial: number
  bytes: number
}

interface Counters {
  opened: number
  sealed: number
  dropped: number
  /** The size of the sealed polls that are kept, and when the oldest of them is to go. */
  sealedBytes: number
  dropAt: number | null
  /** The block in which the last poll that has been dropped was sealed. */
  droppedUpTo: number
}

const COUNTERS = 'counters'
const NO_POLLS: Counters = { opened: 0, sealed: 0, dropped: 0, sealedBytes: 0, dropAt: null, droppedUpTo: 0 }

function textOf(entry: BareEntry): string {
  return JSON.stringify(withoutIdentity(entry))
}

function chargeOf(entry: BareEntry): Charge {
  return chargeFor(entry.senderPublicKey, textOf(entry))
}

export class PollTable {
  /** The open polls that have a deadline. */
  readonly byDeadline = new SortedList<PollRow>(
    (a, b) => (a.deadline as number) - (b.deadline as number) || a.serial - b.serial,
  )
  /** The closed polls, in the order in which they are to be sealed. */
  readonly unsealed = new SortedList<PollRow>(
    (a, b) => (a.closure?.position as number) - (b.closure?.position as number) || a.serial - b.serial,
  )
  readonly sealed: Archive<PollRow>
  readonly #live: Table<PollRow>
  readonly #entries: Archive<string>
  readonly #endings: Archive<Ending>
  readonly #counters: Table<Counters>
  readonly #usage: Usage
  /** How many live polls each member has opened. */
  readonly #counts = new Map<string, number>()
  /** The live polls that have been replayed since this copy was loaded. */
  readonly #replayed = new Map<string, TeamPoll>()

  constructor(state: State, usage: Usage) {
    this.sealed = state.archive('sealedPolls')
    this.#live = state.table('polls')
    this.#entries = state.archive('pollEntries')
    this.#endings = state.archive('pollEndings')
    this.#counters = state.table('pollCounters')
    this.#usage = usage
    this.#live.onChange = (row, before): void => {
      if (before) this.#index(before, -1)
      if (row) this.#index(row, 1)
    }
  }

  get counters(): Counters {
    return this.#counters.get(COUNTERS) ?? NO_POLLS
  }

  get(id: string): PollRow | undefined {
    return this.#live.get(id) ?? this.sealed.get(id)
  }

  /** The polls that are not sealed, oldest first. */
  live(): PollRow[] {
    return this.#live.all().sort((a, b) => a.serial - b.serial)
  }

  /** The places run from `dropped` + 1 to `sealed`. */
  endingAt(place: number): Ending {
    return this.#endings.get(String(place)) as Ending
  }

  entryAt(id: string, position: number): BareEntry {
    return bareEntry(JSON.parse(this.#entries.get(`${id}/${position}`) as string))
  }

  pollOf({ id, length, seal }: PollRow): TeamPoll {
    const poll = this.#replayed.get(id) ?? new TeamPoll(this.entryAt(id, OPENING_POSITION))
    while (poll.length < length) poll.accept(this.entryAt(id, poll.length + 1))
    if (!seal) this.#replayed.set(id, poll)
    return poll
  }

  /** Adds a poll that has only its opening. */
  add({ id, opening, terms }: TeamPoll, { time }: Header): PollRow | TeamRefusal {
    const creator = opening.senderPublicKey
    if ((this.#counts.get(creator) ?? 0) >= LIMITS.openPollsPerMember) return overLimit('openPollsPerMember')
    const serial = this.counters.opened + 1
    const row: PollRow = {
      id,
      serial,
      channel: opening.envelope.channel,
      creator,
      openedAt: time,
      deadline: terms.closes.at ?? null,
      length: 0,
      closure: null,
      statedIn: null,
      seal: null,
    }
    const added = this.append(row, opening)
    if (!('refused' in added)) this.#count({ opened: serial })
    return added
  }

  /** The entry counts against its author's share of the state until the poll is sealed. */
  append(row: PollRow, entry: BareEntry): PollRow | TeamRefusal {
    const refusal = this.#usage.charge(chargeOf(entry))
    if (refusal) return refusal
    this.#entries.add(`${row.id}/${row.length + 1}`, textOf(entry))
    return this.update(row, { length: row.length + 1 })
  }

  /** For a live poll. */
  update(before: PollRow, changes: Partial<PollRow>): PollRow {
    const row = { ...before, ...changes }
    this.#live.set(row.id, row)
    return row
  }

  seal(row: PollRow, seal: Proof, { time: at, position }: Header): void {
    const { id, serial, channel } = row
    const { opening, requests } = this.pollOf(row)
    const charges = [opening, ...requests].map(chargeOf)
    for (const charge of charges) this.#usage.refund(charge)
    this.#live.delete(id)
    this.#replayed.delete(id)
    this.sealed.add(id, { ...row, seal })

    const { opened: latestSerial, sealed, sealedBytes, dropAt } = this.counters
    const bytes = charges.reduce((sum, charge) => sum + charge.bytes, JSON.stringify(seal).length)
    this.#endings.add(String(sealed + 1), { id, serial, channel, at, position, latestSerial, bytes })
    this.#count({
      sealed: sealed + 1,
      sealedBytes: sealedBytes + bytes,
      dropAt: dropAt ?? at + LIMITS.sealedPollMs,
    })
  }

  /** From this time on, a sealed poll is to be dropped. */
  get dropAt(): number {
    const { sealedBytes, dropAt } = this.counters
    return sealedBytes > LIMITS.sealedPollBytes ? 0 : (dropAt ?? Infinity)
  }

  /** Drops the polls that were sealed long ago, or the oldest if too many are kept. It stops after about `most` entries. */
  dropOld(time: number, most: number): void {
    for (let left = most; left > 0 && this.dropAt <= time; ) {
      const { sealed, sealedBytes } = this.counters
      const place = this.counters.dropped + 1
      const { id, bytes, position } = this.endingAt(place)
      const { length } = this.sealed.get(id) as PollRow
      for (let entry = OPENING_POSITION; entry <= length; entry++) this.#entries.delete(`${id}/${entry}`)
      this.sealed.delete(id)
      this.#endings.delete(String(place))
      this.#count({
        dropped: place,
        sealedBytes: sealedBytes - bytes,
        dropAt: place < sealed ? this.endingAt(place + 1).at + LIMITS.sealedPollMs : null,
        droppedUpTo: position,
      })
      left -= length
    }
  }

  #count(changes: Partial<Counters>): void {
    this.#counters.set(COUNTERS, { ...this.counters, ...changes })
  }

  #index(row: PollRow, change: 1 | -1): void {
    const list = row.closure ? this.unsealed : row.deadline === null ? undefined : this.byDeadline
    list?.[change > 0 ? 'add' : 'delete'](row)
    const count = (this.#counts.get(row.creator) ?? 0) + change
    if (count > 0) this.#counts.set(row.creator, count)
    else this.#counts.delete(row.creator)
  }
}
