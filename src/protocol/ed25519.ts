// Ed25519 libraries disagree on small-order keys and unusual signatures. All nodes must agree on
// what is valid, so every envelope is checked here, by libsodium, which refuses all of those.
import { createHmac } from 'node:crypto'
import { type Identity, identityOf } from './identity.js'
import { sodium } from './sodium.js'
import { AgreementKey } from './x25519.js'

/** A secret key that does not show when it is logged or serialised. */
export class SigningKey {
  readonly identity: Identity
  readonly #secret = Buffer.alloc(sodium.crypto_sign_SECRETKEYBYTES)
  /** The same key on X25519, to which ALF mail is encrypted. */
  readonly twin: AgreementKey
  /** SwarmRelay's direct messages use a shared secret as it is, so they get a key of their own. */
  readonly dmKey: AgreementKey

  constructor(seed: Uint8Array, dmSecret?: Uint8Array) {
    const twinSecret = Buffer.alloc(sodium.crypto_box_SECRETKEYBYTES)
    const publicKey = Buffer.alloc(sodium.crypto_sign_PUBLICKEYBYTES)
    sodium.crypto_sign_seed_keypair(publicKey, this.#secret, Buffer.from(seed))
    sodium.crypto_sign_ed25519_sk_to_curve25519(twinSecret, this.#secret)
    this.identity = identityOf(publicKey.toString('hex'))
    this.twin = new AgreementKey(twinSecret)
    this.dmKey = new AgreementKey(dmSecret ?? this.derive('rookery-dm-key-v1'))
  }

  /** Signs bytes or UTF-8 text, giving lowercase hex. */
  sign(text: string | Uint8Array): string {
    const signature = Buffer.allocUnsafe(sodium.crypto_sign_BYTES)
    sodium.crypto_sign_detached(signature, Buffer.isBuffer(text) ? text : Buffer.from(text), this.#secret)
    return signature.toString('hex')
  }

  /** Another secret of 32 bytes, which a restored key gives again. */
  derive(label: string): Buffer {
    return createHmac('sha256', this.#secret.subarray(0, sodium.crypto_sign_SEEDBYTES)).update(label).digest()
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
