// Ed25519 libraries disagree on small-order keys and unusual signatures. All nodes must agree on
// what is valid, so every envelope is checked here, by libsodium, which refuses all of those.
import sodium from 'sodium-native'
import { type Identity, identityOf } from './identity.js'

/** A secret key that does not show when it is logged or serialised. */
export class SigningKey {
  readonly identity: Identity
  readonly #secret = Buffer.alloc(sodium.crypto_sign_SECRETKEYBYTES)

  constructor(seed: Uint8Array) {
    const publicKey = Buffer.alloc(sodium.crypto_sign_PUBLICKEYBYTES)
    sodium.crypto_sign_seed_keypair(publicKey, this.#secret, Buffer.from(seed))
    this.identity = identityOf(publicKey.toString('hex'))
  }

  /** Signs UTF-8 text, giving lowercase hex. */
  sign(text: string): string {
    const signature = Buffer.allocUnsafe(sodium.crypto_sign_BYTES)
    sodium.crypto_sign_detached(signature, Buffer.from(text), this.#secret)
    return signature.toString('hex')
  }

  /** The seed followed by the public key, which is how libp2p takes a key. */
  exportSecret(): Uint8Array {
    return Uint8Array.from(this.#secret)
  }
}

/** `signature` and `publicKey` are hex, and the caller has checked their lengths. */
export function isValidSignature(signature: string, text: string, publicKey: string): boolean {
  return sodium.crypto_sign_verify_detached(
    Buffer.from(signature, 'hex'),
    Buffer.from(text),
    Buffer.from(publicKey, 'hex'),
  )
}
