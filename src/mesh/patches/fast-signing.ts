// Mends: libp2p imports its key into OpenSSL anew for each signature. libsodium gives the same bytes in a third of the time.
// Leans on: libp2p signing through the `sign` method of the key object that it is given.
import { privateKeyFromRaw } from '@libp2p/crypto/keys'
import type { PrivateKey } from '@libp2p/interface'
import type { SigningKey } from '../../protocol/ed25519.js'

export function privateKeyOf(key: SigningKey): PrivateKey {
  const sign = (data: { subarray(): Uint8Array }): Uint8Array => Buffer.from(key.sign(data.subarray()), 'hex')
  return Object.assign(privateKeyFromRaw(key.exportSecret()), { sign })
}
