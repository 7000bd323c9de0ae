import { sodium } from './sodium.js'

/** An X25519 secret that does not show when it is logged or serialised. */
export class AgreementKey {
  readonly #secret: Buffer

  constructor(secret: Uint8Array) {
    this.#secret = Buffer.from(secret)
  }

  /** In hex. */
  get publicKey(): string {
    const publicKey = Buffer.allocUnsafe(sodium.crypto_scalarmult_BYTES)
    sodium.crypto_scalarmult_base(publicKey, this.#secret)
    return publicKey.toString('hex')
  }

  /** @throws if the other key has a small order. */
  agree(otherKey: Uint8Array): Buffer {
    const shared = Buffer.allocUnsafe(sodium.crypto_scalarmult_BYTES)
    sodium.crypto_scalarmult(shared, this.#secret, Buffer.from(otherKey))
    return shared
  }
}
