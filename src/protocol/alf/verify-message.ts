// Judges a message that is in hand, with no node.
import type { SigningKey } from '../ed25519.js'
import { isRefusal } from '../errors.js'
import { provenOwnerOf } from './attestation.js'
import { hopsOf } from './hops.js'
import { checkFreshness, parseMessage } from './message.js'
import { type Invalid, invalid, refuse } from './refusal.js'
import { checkAddress, checkHeader, openPayload } from './sealing.js'
import { unwrap } from './wrappers.js'

export type MessageVerdict =
  | {
      valid: true
      id: string
      from: string
      encrypted: boolean
      owner: string | null
      hops: ReturnType<typeof hopsOf>
      wrapped: { from: string; verified: boolean }[]
    }
  | Invalid

/** As mail to `key`. Without `now`, its age is not held against it. */
export function verifyMessage(wire: string, key: SigningKey, network: string, now?: number): MessageVerdict {
  const received = parseMessage(wire)
  if (isRefusal(received)) return invalid(received)
  const { message } = received
  const header = checkHeader(received)
  if (isRefusal(header)) return invalid(header)
  const opened =
    (header.isSigned ? undefined : refuse('signature_required', 'the message is not signed')) ??
    checkAddress(message, key.identity.did, network) ??
    (now === undefined ? undefined : checkFreshness(message, now)) ??
    openPayload(message, key)
  if (isRefusal(opened)) return invalid(opened)
  return {
    valid: true,
    id: message.id,
    from: message.from,
    encrypted: opened.encrypted,
    owner: provenOwnerOf(message) ?? null,
    hops: hopsOf(received),
    wrapped: unwrap(opened.message.payload).map((inner) => ({
      from: inner.message.from,
      verified: inner.isAuthorVerified,
    })),
  }
}
