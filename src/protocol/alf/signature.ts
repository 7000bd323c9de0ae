import { isValidSignature, type SigningKey } from '../ed25519.js'
import { RookeryError } from '../errors.js'
import { keyOfDid } from './did.js'
import type { Signer } from './types.js'

export const SIGNATURE_PREFIX = 'ed25519:'
/** Canonical base64 of 64 bytes: the last digit has no stray bits. */
const SIGNATURE = /^ed25519:[A-Za-z0-9+/]{85}[AQgw]==$/

export function signText(key: SigningKey, text: string | Buffer): string {
  return SIGNATURE_PREFIX + Buffer.from(key.sign(text), 'hex').toString('base64')
}

export function isSignedBy(did: unknown, text: string, signature: unknown): boolean {
  const key = keyOfDid(did)
  if (!key || typeof signature !== 'string' || !SIGNATURE.test(signature)) return false
  const hex = Buffer.from(signature.slice(SIGNATURE_PREFIX.length), 'base64').toString('hex')
  return isValidSignature(hex, text, key.publicKey)
}

export function signerOf(key: SigningKey): Signer {
  return { did: key.identity.did, sign: (bytes) => Buffer.from(key.sign(bytes), 'hex') }
}

/** @throws {RookeryError} `invalid_key` if what the signer gives is not its DID's signature. */
export async function signWith(signer: Signer, text: string): Promise<string> {
  const signature = SIGNATURE_PREFIX + Buffer.from(await signer.sign(Buffer.from(text))).toString('base64')
  if (isSignedBy(signer.did, text, signature)) return signature
  throw new RookeryError('invalid_key', `The signer's signature is not that of ${signer.did}.`)
}
