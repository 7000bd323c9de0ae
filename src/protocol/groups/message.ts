// A message under a group's key: an ALF message to the group's DID, with both its signatures.

import { z } from 'zod'
import { canonicalAlf } from '../alf/canonical.js'
import { decryptText, encryptText } from '../alf/cipher.js'
import { checkPayloadForm, messageText, parseMessage, payloadText } from '../alf/message.js'
import { isSigned } from '../alf/sealing.js'
import { isSignedBy, signText } from '../alf/signature.js'
import { parseStrictJson } from '../alf/strict-json.js'
import type { AlfMessage, AlfPayload } from '../alf/types.js'
import { isGenuine, retractedBy } from '../amendments.js'
import type { SigningKey } from '../ed25519.js'
import { isRefusal } from '../errors.js'
import { LIMITS } from '../limits.js'
import { hexSchema } from '../schema.js'
import type { Envelope } from '../swarmrelay/envelope.js'

const ENCRYPTED_TYPE = 'application/x-alf-group-encrypted'
const ALGORITHM = 'group-aes256gcm'

export interface GroupKey {
  kid: string
  key: Uint8Array
}

const sealedSchema = z.object({
  payload: z.object({
    content_type: z.literal(ENCRYPTED_TYPE),
    meta: z.object({ enc: z.object({ v: z.literal(1), alg: z.literal(ALGORITHM), kid: hexSchema(32) }) }),
  }),
})

/** Ties the ciphertext to its header, so that no member can send another's as its own. */
function contextOf({ from, id, to }: AlfMessage, kid: string): string {
  return canonicalAlf({ from, id, kid, to })
}

export function sealForGroup(message: AlfMessage, { kid, key }: GroupKey, author: SigningKey): AlfMessage {
  const plain = { ...message.payload, signature: signText(author, payloadText(message.payload)) }
  const payload = {
    content: encryptText(JSON.stringify(plain), key, contextOf(message, kid)),
    content_type: ENCRYPTED_TYPE,
    meta: { enc: { v: 1, alg: ALGORITHM, kid } },
    sent_at: plain.sent_at,
  }
  const sealed = { ...message, payload }
  return { ...sealed, signature: signText(author, messageText(sealed)) }
}

/** The id of the key that a value claims to be under, if it looks like a group's message. */
export function kidOf(value: unknown): string | undefined {
  return sealedSchema.safeParse(value).data?.payload.meta.enc.kid
}

/** It checks no signature. */
export function openFromGroup(message: AlfMessage, { kid, key }: GroupKey): AlfPayload | undefined {
  const text = decryptText(message.payload.content, key, contextOf(message, kid))
  const json = text === undefined ? undefined : parseStrictJson(text)
  return !json || isRefusal(json) || checkPayloadForm(json.value) ? undefined : (json.value as AlfPayload)
}

/** Whether `author` signed this message for this group, and the words inside it. */
export function isGroupMessage(value: unknown, author: string, group: string, key: GroupKey): boolean {
  const received = parseMessage(JSON.stringify(value))
  if (isRefusal(received)) return false
  const { message } = received
  if (message.from !== author || message.to !== group || !isSigned(received)) return false
  const payload = openFromGroup(message, key)
  return payload !== undefined && isSignedBy(author, payloadText(payload), payload.signature)
}

const retractionSchema = z.object({
  kid: z.string().max(LIMITS.idLength),
  messageId: z.string().max(LIMITS.idLength),
})

/** What the retraction of a group's message says beside the header. Undefined unless the entry is one, by that message's author. */
export function groupRetractionIn(envelope: Envelope): z.output<typeof retractionSchema> | undefined {
  const header = retractedBy(envelope)
  const isOwn = header?.sender === envelope.sender && isGenuine(header)
  return isOwn ? retractionSchema.safeParse(envelope.payload).data : undefined
}
