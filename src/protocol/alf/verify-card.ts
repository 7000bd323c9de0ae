// Judges a card that is in hand, with no node.

import { env } from '../../core/env.js'
import { type Inspected, inspectAttestation } from './attestation.js'
import { checkCard } from './card.js'
import { type Invalid, invalid } from './refusal.js'
import type { Card } from './types.js'

export type CardVerdict = { valid: true; did: string; handle: string; attestations: Inspected[] } | Invalid

/** Checks an ALF card's signature, and each of its attestations as at `now`. It never throws. */
export function verifyCard(value: unknown, now = env.now()): CardVerdict {
  const refusal = checkCard(value)
  if (refusal) return invalid(refusal)
  const { did, handle, attestations = [] } = value as Card
  return {
    valid: true,
    did,
    handle,
    attestations: attestations.map((each) => inspectAttestation(each, did, now)),
  }
}
