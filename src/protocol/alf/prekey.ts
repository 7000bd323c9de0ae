// Level 3: mail that is encrypted to a prekey. That is an X25519 key in the recipient's signed record, whose secret is erased soon.
//
// The recipient must be able to open its stored copy after that. So it adds the one message's key to the copy, in `transit`, which
// no signature covers. That key is encrypted under the agent's own, and goes when the mail is deleted.
import type { SigningKey } from '../ed25519.js'
import { isJsonObject } from '../json.js'
import { AgreementKey } from '../x25519.js'
import { decryptText, encryptText, KEY_BYTES } from './cipher.js'
import { isEncrypted } from './encryption.js'
import { type MailRefusal, refuse } from './refusal.js'
import type { AgentRecord, AlfMessage, AlfPayload } from './types.js'

const WRAPPING = 'rookery-message-key-v1'

const checked = new WeakMap<AgentRecord, boolean>()

/** Undefined if the record has none, or one that nothing can be encrypted to. */
export function prekeyIn(record: AgentRecord | undefined): string | undefined {
  if (typeof record?.prekey !== 'string') return undefined
  if (!checked.has(record)) checked.set(record, isUsable(record.prekey))
  return checked.get(record) ? record.prekey : undefined
}

function isUsable(prekey: string): boolean {
  try {
    new AgreementKey(Buffer.alloc(KEY_BYTES, 1)).agree(Buffer.from(prekey, 'hex'))
    return /^[0-9a-f]{64}$/.test(prekey)
  } catch {
    return false
  }
}

export function idOfPrekey(prekey: string): string {
  return prekey.slice(0, 16)
}

/** Names the prekey in a payload that is encrypted to it. */
export function withPrekeyId(sealed: AlfPayload, prekey: string): AlfPayload {
  return { ...sealed, meta: { ...sealed.meta, prekey: idOfPrekey(prekey) } }
}

/** Undefined below level 3. */
export function prekeyIdOf(payload: AlfPayload): string | undefined {
  const id = payload.meta?.prekey
  return isEncrypted(payload) && typeof id === 'string' ? id : undefined
}

export function withMessageKey(message: AlfMessage, messageKey: Buffer, key: SigningKey): AlfMessage {
  const wrapped = encryptText(messageKey.toString('hex'), key.derive(WRAPPING))
  return {
    ...message,
    transit: { ...(isJsonObject(message.transit) && message.transit), messageKey: wrapped },
  }
}

/** The key that `withMessageKey` has added. */
export function messageKeyIn({ transit }: AlfMessage, key: SigningKey): Buffer | MailRefusal {
  const hex = isJsonObject(transit) && decryptText(transit.messageKey, key.derive(WRAPPING))
  return hex
    ? Buffer.from(hex, 'hex')
    : refuse('unknown_prekey', 'it is encrypted to a prekey whose secret is not here')
}
