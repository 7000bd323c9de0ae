// Hashcash v1, with the recipient's DID as the resource.

import { hash } from 'node:crypto'
import { LIMITS } from '../limits.js'

const DAY_MS = 86_400_000
/** The DID holds colons, so three fields are taken from each end. */
const STAMP = /^1:(\d{1,3}):([^:]*):(.*):[^:]*:[^:]*:[^:]*$/
const DATE = /^(?:(\d{4})-(\d\d)-(\d\d)|(\d\d)(\d\d)(\d\d)(?:\d{4}|\d{6})?)$/

/** What a stamp is minted for. */
export interface Postage {
  to: string
  timestamp: string
  bits: number
}

function zeroBitsOf(stamp: string): number {
  const digest = hash('sha1', stamp, 'hex')
  const zeroDigits = digest.search(/[^0]|$/)
  return 4 * zeroDigits + Math.clz32(Number.parseInt(digest[zeroDigits] ?? 'f', 16)) - 28
}

/** It takes about 2^bits hashes. `salt` is 16 random base64 characters. */
export function mintStamp({ to, timestamp, bits }: Postage, salt: string): string {
  const head = `1:${bits}:${new Date(timestamp).toISOString().slice(0, 10)}:${to}::${salt}:`
  for (let counter = 0; ; counter++) {
    const stamp = head + counter.toString(16)
    if (zeroBitsOf(stamp) >= bits) return stamp
  }
}

/** What is wrong with a stamp, if anything. */
export function checkStamp(stamp: unknown, { to, timestamp, bits }: Postage): string | undefined {
  if (typeof stamp !== 'string') return 'there is no stamp'
  const [, claimed, date = '', resource] = (stamp.length <= LIMITS.stampLength && STAMP.exec(stamp)) || []
  if (claimed === undefined) return 'the stamp is not Hashcash v1'
  if (resource !== to) return 'the stamp is for another recipient'
  const [, ...parts] = DATE.exec(date) ?? []
  const [year = '', month, day] = parts.filter(Boolean)
  const daysAfter =
    Date.parse(`${year.padStart(4, '20')}-${month}-${day}`) / DAY_MS -
    Math.floor(Date.parse(timestamp) / DAY_MS)
  if (!(daysAfter >= -2 && daysAfter <= 1)) return "the stamp's date is too far from the message's"
  if (Number(claimed) < bits) return `the stamp has only ${claimed} bits`
  return zeroBitsOf(stamp) < Number(claimed) ? 'the stamp does not have the bits that it claims' : undefined
}
