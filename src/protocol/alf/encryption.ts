// ALF's level 2: a fresh X25519 key for each message, HKDF-SHA256 and AES-256-GCM. Level 3 is the same, with
// another key of the recipient's, which `prekey.ts` describes.
import { createHmac } from 'node:crypto'
import { env } from '../../core/env.js'
import { isRefusal } from '../errors.js'
import { isJsonObject } from '../json.js'
import { AgreementKey } from '../x25519.js'
import { decryptText, encryptText, IV_BYTES, KEY_BYTES } from './cipher.js'
import { type MailRefusal, refuse } from './refusal.js'
import type { SealingBuffer } from './sealing-buffer.js'
import type { AlfPayload } from './types.js'

const ENCRYPTED_TYPE = 'application/x-adf-encrypted'
const ALGORITHM = 'x25519-hkdf-aes256gcm'
/** HKDF's info, and the counter of its first and only block. */
const FIRST_BLOCK = 'adf-msg-v1\x01'

export function isEncrypted(payload: AlfPayload): boolean {
  return payload.content_type === ENCRYPTED_TYPE
}

/** Two HMACs are HKDF for one block, at a third of the cost of `hkdfSync`. */
function messageKey(shared: Uint8Array, ephemeralKey: Uint8Array): Buffer {
  const extracted = createHmac('sha256', ephemeralKey).update(shared).digest()
  return createHmac('sha256', extracted).update(FIRST_BLOCK).digest()
}

/** What one payload is encrypted with. It must never serve for another. */
export interface CipherKey {
  key: Buffer
  iv: Uint8Array
  ephemeralKey: Buffer
}

/** `random` is the ephemeral secret followed by the IV. */
export function newCipherKey(
  recipientKey: Uint8Array,
  random: Uint8Array = env.randomBytes(KEY_BYTES + IV_BYTES),
): CipherKey {
  const [ephemeral, iv] = [new AgreementKey(random.subarray(0, KEY_BYTES)), random.subarray(KEY_BYTES)]
  const ephemeralKey = Buffer.from(ephemeral.publicKey, 'hex')
  return { key: messageKey(ephemeral.agree(recipientKey), ephemeralKey), iv, ephemeralKey }
}

export function encryptPayload(
  payload: AlfPayload,
  recipientKey: Uint8Array,
  random?: Uint8Array,
): AlfPayload {
  return encryptWith(newCipherKey(recipientKey, random), payload)
}

/** If `buffer` has the payload's files, it has the ciphertext afterwards. */
export function encryptWith(
  { key, iv, ephemeralKey }: CipherKey,
  payload: AlfPayload,
  buffer?: SealingBuffer,
): AlfPayload {
  const text = JSON.stringify(payload)
  return {
    content: buffer ? buffer.encrypt(text, key, iv) : encryptText(text, key, '', iv),
    content_type: ENCRYPTED_TYPE,
    meta: { enc: { v: 1, alg: ALGORITHM, epk: ephemeralKey.toString('base64') } },
    sent_at: payload.sent_at,
  }
}

/** The key of the cipher in a payload of the encrypted type, if it was encrypted to `secret`. */
export function messageKeyOf({ meta }: AlfPayload, secret: AgreementKey): Buffer | MailRefusal {
  const { v, alg, epk } = isJsonObject(meta?.enc) ? meta.enc : { v: null, alg: null, epk: null }
  if (v !== 1 || alg !== ALGORITHM || typeof epk !== 'string' || epk === '') {
    return refuse('unsupported_encryption', `meta.enc must have v 1, the alg ${ALGORITHM} and an epk`)
  }
  const ephemeralKey = Buffer.from(epk, 'base64')
  if (ephemeralKey.length !== KEY_BYTES) return undecryptable()
  try {
    return messageKey(secret.agree(ephemeralKey), ephemeralKey)
  } catch {
    return undecryptable()
  }
}

/** The text inside a payload of the encrypted type. `key` is what `messageKeyOf` gave. */
export function decryptPayload({ content }: AlfPayload, key: Buffer | MailRefusal): string | MailRefusal {
  return isRefusal(key) ? key : (decryptText(content, key) ?? undecryptable())
}

function undecryptable(): MailRefusal {
  return refuse('undecryptable', 'the payload was changed, or is not encrypted to this agent')
}
