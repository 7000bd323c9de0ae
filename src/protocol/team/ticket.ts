// A ticket as its holder sees it: one word of letters and digits, which a double click selects whole.
import { hash } from 'node:crypto'
import { base32nopad } from '@scure/base'
import { RookeryError } from '../errors.js'
import { sha256Hex } from '../hash.js'
import { LIMITS } from '../limits.js'
import { type Header, hashOf, type Seat } from '../record/block.js'

const PREFIX = 'rookery1'
const WORD = new RegExp(`${PREFIX}[a-z2-7]{64,}`, 'i')
const CHECKSUM_BYTES = 4
const SHORT_HASH_LENGTH = 32

export interface Ticket {
  team: string
  /** The seed of the key whose public half is in the record. */
  seed: Buffer
  /** A recent block, which the joiner's copy of the record must agree with. */
  anchor: Anchor
  needsSwarmKey: boolean
  /** Some members. Their addresses lack the peer id at the end. */
  contacts: { key: string; addresses: string[] }[]
}

export interface Anchor extends Pick<Header, 'epoch' | 'position' | 'committee'> {
  /** The first half of the block's hash, and of the hash of its seats. */
  hash: string
  seats: string
}

export function shortHashOfSeats(seats: Seat[]): string {
  return sha256Hex(seats.join()).slice(0, SHORT_HASH_LENGTH)
}

export function anchorOf(header: Header): Anchor {
  const { epoch, position, committee, seats } = header
  const shortHash = hashOf(header).slice(0, SHORT_HASH_LENGTH)
  return { epoch, position, committee, hash: shortHash, seats: shortHashOfSeats(seats) }
}

function checksumOf(bytes: Uint8Array): Buffer {
  return hash('sha256', bytes, 'buffer').subarray(0, CHECKSUM_BYTES)
}

/** Its bytes are the keys and hashes, then a line of JSON for the rest, then a checksum. */
export function encodeTicket({ team, seed, anchor, needsSwarmKey, contacts }: Ticket): string {
  const keys = contacts.map(({ key }) => key).join('')
  const addresses = contacts.map((contact) => contact.addresses)
  const bytes = Buffer.concat([
    Uint8Array.of(contacts.length),
    seed,
    Buffer.from(team + anchor.hash + anchor.seats + keys, 'hex'),
    Buffer.from(
      JSON.stringify([anchor.epoch, anchor.position, anchor.committee, +needsSwarmKey, ...addresses]),
    ),
  ])
  return PREFIX + base32nopad.encode(Buffer.concat([bytes, checksumOf(bytes)])).toLowerCase()
}

function tidied(pasted: string): string {
  return pasted.replace(/[\s\p{Cf}"'`<>\\]/gu, '').toLowerCase()
}

/** Whether it is meant as a ticket. It may still be mistyped. */
export function isTicket(pasted: string): boolean {
  return tidied(pasted).startsWith(PREFIX)
}

/**
 * Takes a ticket as it was pasted, even if that was over several lines, in quotes, in capitals, or among other words.
 * @throws {RookeryError} `invalid_ticket`.
 */
export function parseTicket(pasted: string): Ticket {
  if (pasted.length > LIMITS.ticketLength) throw mistyped()
  const [word] = WORD.exec(pasted) ?? []
  if (!word && !isTicket(pasted)) {
    throw new RookeryError(
      'invalid_ticket',
      `That is no ticket, or a mistyped one. A ticket starts with ${PREFIX}, and "rookery team invite" makes one.`,
    )
  }
  const ticket = decoded(tidied(pasted)) ?? decoded(tidied(word ?? ''))
  if (!ticket) throw mistyped()
  return ticket
}

function decoded(word: string): Ticket | undefined {
  if (!word.startsWith(PREFIX)) return undefined
  try {
    const whole = Buffer.from(base32nopad.decode(word.slice(PREFIX.length).toUpperCase()))
    const bytes = whole.subarray(0, -CHECKSUM_BYTES)
    if (checksumOf(bytes).equals(whole.subarray(-CHECKSUM_BYTES))) return ticketIn(bytes)
  } catch {}
  return undefined
}

function ticketIn(bytes: Buffer): Ticket {
  let offset = 1
  const take = (length: number): Buffer => {
    offset += length
    return bytes.subarray(offset - length, offset)
  }
  const hex = (length: number): string => take(length).toString('hex')
  const [seed, team, shortHash, seats] = [take(32), hex(32), hex(16), hex(16)]
  const keys = Array.from({ length: bytes.readUInt8(0) }, () => hex(32))
  const [epoch, position, committee, needsSwarmKey, ...addresses] = JSON.parse(take(bytes.length).toString())
  return {
    team,
    seed,
    anchor: { epoch, position, committee, hash: shortHash, seats },
    needsSwarmKey: needsSwarmKey === 1,
    contacts: keys.map((key, index) => ({ key, addresses: addresses[index].map(String) })),
  }
}

function mistyped(): RookeryError {
  return new RookeryError('invalid_ticket', 'This ticket is mistyped or cut short. Copy all of it again.')
}

/** The refusals of a ticket that would be the same at any other member. */
export const FINAL_REFUSALS = [
  'invalid_ticket',
  'ticket_spent',
  'ticket_expired',
  'ticket_revoked',
  'name_taken',
  'limit_exceeded',
] as const
