// AES-256-GCM as ALF spells it: the base64 of the IV, the ciphertext and the tag.
import { createCipheriv, createDecipheriv } from 'node:crypto'
import { env } from '../../core/env.js'
import { decodeText } from '../json.js'

export const KEY_BYTES = 32
export const IV_BYTES = 12
export const TAG_BYTES = 16

/** `context` is the associated data. */
export function encryptText(
  text: string,
  key: Uint8Array,
  context = '',
  iv: Uint8Array = env.randomBytes(IV_BYTES),
): string {
  return Buffer.concat([...encryptPieces([text], key, iv, context)]).toString('base64')
}

/** The bytes of which `encryptText` gives the base64, for a text that comes in pieces. */
export function* encryptPieces(
  pieces: Iterable<Uint8Array | string>,
  key: Uint8Array,
  iv: Uint8Array,
  context = '',
): Generator<Uint8Array> {
  const cipher = createCipheriv('aes-256-gcm', key, iv).setAAD(Buffer.from(context))
  yield iv
  for (const piece of pieces) yield cipher.update(piece)
  yield cipher.final()
  yield cipher.getAuthTag()
}

/** Undefined unless `content` was made with this key and context. */
export function decryptText(content: unknown, key: Uint8Array, context = ''): string | undefined {
  const sealed = Buffer.from(typeof content === 'string' ? content : '', 'base64')
  if (sealed.length < IV_BYTES + TAG_BYTES) return undefined
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(0, IV_BYTES))
      .setAAD(Buffer.from(context))
      .setAuthTag(sealed.subarray(-TAG_BYTES))
    const plaintext = decipher.update(sealed.subarray(IV_BYTES, -TAG_BYTES))
    decipher.final()
    return decodeText(plaintext)
  } catch {
    return undefined
  }
}
