// Noise's primitives, from libsodium. The default wraps each X25519 key in DER for OpenSSL to
// parse, which costs more than the rest of the handshake's arithmetic.
import { randomBytes } from 'node:crypto'
import { type ICryptoInterface, pureJsCrypto } from '@chainsafe/libp2p-noise'
import { sodium } from '../protocol/sodium.js'
import { sendBuffer } from './send-buffers.js'

// The published types leave these two out. They are called as their XChaCha twins are.
declare module 'sodium-native' {
  export const crypto_aead_chacha20poly1305_ietf_encrypt: typeof sodium.crypto_aead_xchacha20poly1305_ietf_encrypt
  export const crypto_aead_chacha20poly1305_ietf_decrypt: typeof sodium.crypto_aead_xchacha20poly1305_ietf_decrypt
}

const KEY_BYTES = 32
const TAG_BYTES = 16

/** Joins a list of chunks, and does not copy what is already in one piece. */
function flat(data: { subarray(): Uint8Array }): Buffer {
  const { buffer, byteOffset, byteLength } = data.subarray()
  return Buffer.from(buffer, byteOffset, byteLength)
}

function keyPairOf(privateKey: Uint8Array): { publicKey: Uint8Array; privateKey: Uint8Array } {
  const publicKey = Buffer.alloc(KEY_BYTES)
  sodium.crypto_scalarmult_base(publicKey, flat(privateKey))
  return { publicKey, privateKey }
}

export const noiseCrypto: ICryptoInterface = {
  ...pureJsCrypto,
  generateX25519KeyPair: () => keyPairOf(randomBytes(KEY_BYTES)),
  generateX25519KeyPairFromSeed: keyPairOf,

  generateX25519SharedKey(privateKey, publicKey): Uint8Array {
    const shared = Buffer.alloc(KEY_BYTES)
    sodium.crypto_scalarmult(shared, flat(privateKey), flat(publicKey))
    return shared
  },

  chaCha20Poly1305Encrypt(plaintext, nonce, ad, key): Uint8Array {
    const sealed = sendBuffer(plaintext.byteLength + TAG_BYTES)
    sodium.crypto_aead_chacha20poly1305_ietf_encrypt(
      sealed,
      flat(plaintext),
      flat(ad),
      null,
      flat(nonce),
      flat(key),
    )
    return sealed
  },

  /** Noise offers the ciphertext's own memory as `room`. */
  chaCha20Poly1305Decrypt(sealed, nonce, ad, key, room): Uint8Array {
    const plaintext = room ? flat(room) : Buffer.allocUnsafe(sealed.byteLength - TAG_BYTES)
    sodium.crypto_aead_chacha20poly1305_ietf_decrypt(
      plaintext,
      null,
      flat(sealed),
      flat(ad),
      flat(nonce),
      flat(key),
    )
    return plaintext
  },
}
