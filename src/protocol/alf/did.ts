import { RookeryError } from '../errors.js'
import { type Identity, identityIn } from '../identity.js'
import { LIMITS } from '../limits.js'
import { sodium } from '../sodium.js'

export interface DidKey extends Identity {
  /** The same key on X25519. */
  agreementKey: Uint8Array
}

/** Converting a key costs as much as checking a signature. */
const recent = new Map<string, DidKey>()

/**
 * Undefined unless this is the `did:key` of a point in Ed25519's main subgroup. That leaves out the
 * small-order keys, for which anyone can sign, and 15 in 16 mistyped DIDs.
 */
export function keyOfDid(did: unknown): DidKey | undefined {
  if (typeof did !== 'string' || !did.startsWith('did:key:')) return undefined
  const known = recent.get(did)
  if (known) return known
  const identity = identityIn(did)
  if (!identity) return undefined
  const agreementKey = Buffer.alloc(sodium.crypto_box_PUBLICKEYBYTES)
  try {
    sodium.crypto_sign_ed25519_pk_to_curve25519(agreementKey, Buffer.from(identity.publicKey, 'hex'))
  } catch {
    return undefined
  }
  if (recent.size === LIMITS.cachedKeys) recent.clear()
  const key = { ...identity, agreementKey }
  recent.set(did, key)
  return key
}

/** @throws {RookeryError} `invalid_did`. */
export function demandKeyOf(did: string): DidKey {
  const key = keyOfDid(did)
  if (key) return key
  throw new RookeryError(
    'invalid_did',
    `${JSON.stringify(did)} is not the DID of an Ed25519 key. Check it for a typing mistake.`,
  )
}
