// A certificate is a majority of seats' signatures on a header. It commits that block and all before it.
import { z } from 'zod'
import { isValidSignature, type SigningKey } from '../ed25519.js'
import { LIMITS } from '../limits.js'
import { hexSchema } from '../schema.js'
import { type Header, hashOf, headerSchema, keyOfSeat, type Seat, seatSchema } from './block.js'

export const certificateSchema = z
  .record(seatSchema, hexSchema(128))
  .refine((signatures) => Object.keys(signatures).length <= LIMITS.teamSeats + 1)

export const proofSchema = z.object({
  headers: z.tuple([headerSchema], headerSchema),
  certificate: certificateSchema,
})

/** Each seat's signature. */
export type Certificate = z.output<typeof certificateSchema>
/** Shows that a header is in the record: that header, those after it up to a certified one, and its certificate. */
export type Proof = z.output<typeof proofSchema>

function signedText(header: Header, seat: Seat): string {
  return `rookery-certificate-v1|${seat}|${hashOf(header)}`
}

/** The signatures that this node has made or checked, so that it need not check them again in a certificate. */
const trusted = new WeakMap<Header, Certificate>()

function trust(header: Header, seat: Seat, signature: string): string {
  trusted.set(header, { ...trusted.get(header), [seat]: signature })
  return signature
}

export function signHeader(key: SigningKey, header: Header, seat: Seat): string {
  const signature = key.sign(signedText(header, seat))
  return key.identity.publicKey === keyOfSeat(seat) ? trust(header, seat, signature) : signature
}

export function isSignedBy(header: Header, seat: Seat, signature: string | undefined): boolean {
  if (signature === undefined) return false
  if (trusted.get(header)?.[seat] === signature) return true
  const isValid = isValidSignature(signature, signedText(header, seat), keyOfSeat(seat))
  if (isValid) trust(header, seat, signature)
  return isValid
}

export function majorityOf(seats: Seat[]): number {
  return Math.floor(seats.length / 2) + 1
}

/**
 * Whether a majority of `known`'s seats agree, and a majority of `header`'s. The two differ while a change of
 * seats has no certificate. If the new seats alone counted, one seat could drop the others and certify that itself.
 */
export function isQuorum(known: Header, header: Header, agrees: (seat: Seat) => boolean): boolean {
  return [known.seats, header.seats].every((seats) => seats.filter(agrees).length >= majorityOf(seats))
}
