// Ed25519 libraries disagree on small-order keys and unusual signatures. All nodes must agree on
// what is valid, so every envelope is checked here, by libsodium, which refuses all of those.
import sodium from 'sodium-native'
import { type Identity, identityOf } from './identity.js'

/** A secret key that does not show when it is logged or serialised. */
export class SigningKey {
  readonly identity: Identity
  readonly #secret = Buffer.alloc(sodium.crypto_sign_SECRETKEYBYTES)
  readonly #agreementSecret = Buffer.alloc(sodium.crypto_box_SECRETKEYBYTES)

  constructor(seed: Uint8Array) {
    const publicKey = Buffer.alloc(sodium.crypto_sign_PUBLICKEYBYTES)
    sodium.crypto_sign_seed_keypair(publicKey, this.#secret, Buffer.from(seed))
    sodium.crypto_sign_ed25519_sk_to_curve25519(this.#agreementSecret, this.#secret)
    this.identity = identityOf(publicKey.toString('hex'))
  }

  /** Signs bytes or UTF-8 text, giving lowercase hex. */
  sign(text: string | Uint8Array): string {
    const signature = Buffer.allocUnsafe(sodium.crypto_sign_BYTES)
    sodium.crypto_sign_detached(signature, Buffer.from(text), this.#secret)
    return signature.toString('hex')
  }

  /**
   * The secret shared with an X25519 key, by this key's twin on that curve.
   * @throws if the other key has a small order.
   */
  agree(otherKey: Uint8Array): Uint8Array {
    const shared = Buffer.allocUnsafe(sodium.crypto_scalarmult_BYTES)
    sodium.crypto_scalarmult(shared, this.#agreementSecret, Buffer.from(otherKey))
    return shared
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
