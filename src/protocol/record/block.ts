// A team's record is a chain of blocks. A header names the block before it, and the hash of its own body.
import { z } from 'zod'
import { RookeryError } from '../errors.js'
import { sha256Hex } from '../hash.js'
import { LIMITS } from '../limits.js'
import { hexSchema } from '../schema.js'

/** A member's public key, a dot, and the id of its store. A store that may have forgotten a vote gets a new id. */
export type Seat = string

export const seatSchema = z.string().regex(/^[0-9a-f]{64}\.[0-9a-f]{16}$/)
export const countSchema = z.int().min(0)
const hashOrNone = z.union([hexSchema(64), z.literal('')])

export const headerSchema = z.object({
  /** The hash of the first header. It is empty in that one, as `previous` is. */
  team: hashOrNone,
  /** How many recoveries there have been. */
  epoch: countSchema,
  term: countSchema,
  position: countSchema,
  previous: hashOrNone,
  /** The leader's time, in epoch milliseconds. It never falls. */
  time: countSchema,
  /** How many times the seats have changed in this epoch, up to and including this block. */
  committee: countSchema,
  /** One more than the most that are kept, since a new seat is added before the one that it replaces goes. */
  seats: z
    .array(seatSchema)
    .min(1)
    .max(LIMITS.teamSeats + 1),
  body: hexSchema(64),
  /** The hash of the state before this block, which makes that state a snapshot. */
  state: hexSchema(64).optional(),
  /** A fact that follows from the state. The certificate proves it to somebody who is shown nothing else. */
  statement: z.string().min(1).max(LIMITS.statementLength).optional(),
})

export const blockSchema = z.object({ header: headerSchema, body: z.string() })

export type Header = z.output<typeof headerSchema>
/** `body` holds one signed request on each line. */
export type Block = z.output<typeof blockSchema>
/** What a leader chooses of a new block. */
export type Content = Partial<Pick<Header, 'seats' | 'state' | 'statement'>> & { body?: string }

const hashes = new WeakMap<Header, string>()

export function hashOf(header: Header): string {
  const known = hashes.get(header)
  if (known) return known
  const { team, epoch, term, position, previous, time, committee, seats, body, state, statement } = header
  const fields = [team, epoch, term, position, previous, time, committee, seats, body, state, statement]
  const hash = sha256Hex(`rookery-block-v1|${JSON.stringify(fields)}`)
  hashes.set(header, hash)
  return hash
}

export function teamOf(header: Header): string {
  return header.team || hashOf(header)
}

export function keyOfSeat(seat: Seat): string {
  return seat.slice(0, 64)
}

export function invalidRecord(fault: string): RookeryError {
  return new RookeryError('invalid_record', fault)
}

export function blockAfter(last: Header, term: number, time: number, content: Content): Block {
  const { body = '', seats, state, statement } = content
  const header: Header = {
    team: teamOf(last),
    epoch: last.epoch,
    term,
    position: last.position + 1,
    previous: hashOf(last),
    time: Math.max(time, last.time),
    committee: last.committee + (seats ? 1 : 0),
    seats: seats ?? last.seats,
    body: sha256Hex(body),
    state,
    statement,
  }
  return { header, body }
}

/** Whether it can be checked only against the state before it. Such a block directly follows a certified one. */
export function needsState(header: Header, previous: Header): boolean {
  return Boolean(header.state || header.statement) || header.committee !== previous.committee
}

/** Whether the seats are those of `known`, or the next committee's, which has one seat more or one less. */
export function isSameOrNextCommittee(header: Header, known: Header): boolean {
  const added = header.seats.filter((seat) => !known.seats.includes(seat))
  const dropped = known.seats.filter((seat) => !header.seats.includes(seat))
  const changes = added.length + dropped.length
  const keys = new Set(header.seats.map(keyOfSeat))
  return changes <= 1 && header.committee === known.committee + changes && keys.size === header.seats.length
}

export function follows(header: Header, previous: Header): boolean {
  return (
    header.previous === hashOf(previous) &&
    header.position === previous.position + 1 &&
    header.team === teamOf(previous) &&
    header.epoch === previous.epoch &&
    header.term >= previous.term &&
    header.time >= previous.time &&
    isSameOrNextCommittee(header, previous)
  )
}
