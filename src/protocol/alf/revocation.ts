// An issuer takes an attestation back with a signed message, which anyone may pass on in a wrapper.

import { env } from '../../core/env.js'
import { RookeryError } from '../errors.js'
import { DEFAULT_NETWORK, messageText, newMessage, newMessageId, objectIn, payloadText } from './message.js'
import { signWith } from './signature.js'
import type { AlfMessage, Signer } from './types.js'

const REVOCATION_TYPE = 'application/x-alf-revocation+json'

/** Names an attestation. */
export interface Revoked {
  issuer: string
  subject: string
  signature: string
}

/** @throws {RookeryError} `invalid_key` if the signer is not the issuer. */
export async function revoke(
  signer: Signer,
  { issuer, subject, signature }: Revoked,
  issuedAt = new Date(env.now()),
): Promise<AlfMessage> {
  if (signer.did !== issuer)
    throw new RookeryError('invalid_key', `Only its issuer, ${issuer}, can revoke this attestation.`)
  const header = { network: DEFAULT_NETWORK, id: newMessageId(), from: issuer, to: subject, meta: {} }
  const message = newMessage(
    header,
    { content: { subject, signature }, content_type: REVOCATION_TYPE },
    Number(issuedAt),
  )
  message.payload.signature = await signWith(signer, payloadText(message.payload))
  return { ...message, signature: await signWith(signer, messageText(message)) }
}

/** For a message whose payload signature has been verified. */
export function revocationIn({ from, payload }: AlfMessage): Revoked | undefined {
  if (payload.content_type !== REVOCATION_TYPE) return undefined
  const { subject, signature } = objectIn(payload)
  return typeof subject === 'string' && typeof signature === 'string'
    ? { issuer: from, subject, signature }
    : undefined
}
