// Tier 1: signing and encrypting, and their undoing.
import type { SigningKey } from '../ed25519.js'
import { isRefusal } from '../errors.js'
import { demandKeyOf, keyOfDid } from './did.js'
import {
  type CipherKey,
  decryptPayload,
  encryptWith,
  isEncrypted,
  messageKeyOf,
  newCipherKey,
} from './encryption.js'
import {
  checkPayloadForm,
  digestOf,
  messageText,
  newMessage,
  newMessageId,
  payloadText,
  type Received,
} from './message.js'
import { messageKeyIn, prekeyIdOf, withPrekeyId } from './prekey.js'
import { type MailRefusal, refuse } from './refusal.js'
import type { SealingBuffer } from './sealing-buffer.js'
import { isSignedBy, SIGNATURE_PREFIX, signText } from './signature.js'
import { parseStrictJson } from './strict-json.js'
import type { AlfMessage, AlfPayload, Level } from './types.js'

export interface Sealed extends Pick<Received, 'wire' | 'digest'> {
  /** In hex, the key of the cipher, if the payload has just been encrypted. */
  messageKey?: string
}

/**
 * Takes a message of this or a lower level. Its header may have changed since it was last sealed. Level 3 needs the
 * recipient's `prekey`. If `buffer` has the message's files, then `wire` has placeholders for it to expand.
 */
export function seal(
  message: AlfMessage,
  level: Level,
  key: SigningKey,
  { prekey, buffer }: { prekey?: string; buffer?: SealingBuffer } = {},
): Sealed {
  const expand = (text: string): string | Buffer => buffer?.expand(text) ?? text
  let { payload } = message
  let cipherKey: CipherKey | undefined
  if (level >= 1 && !isEncrypted(payload)) {
    payload = { ...payload, signature: signText(key, expand(payloadText(payload))) }
    if (level === 2) cipherKey = newCipherKey(demandKeyOf(message.to).agreementKey)
    if (level === 3) cipherKey = newCipherKey(Buffer.from(prekey as string, 'hex'))
    if (cipherKey) payload = encryptWith(cipherKey, payload, buffer)
    if (level === 3) payload = withPrekeyId(payload, prekey as string)
  }
  const signedText = expand(messageText({ ...message, payload }))
  const signature = level === 0 ? undefined : signText(key, signedText)
  return {
    wire: JSON.stringify({ ...message, payload, signature }),
    digest: digestOf(signedText, signature),
    messageKey: cipherKey?.key.toString('hex'),
  }
}

/** A message from `key`, under a fresh id, for what a node says by itself. */
export function sealNew(
  {
    network,
    to,
    id = newMessageId(),
    meta = {},
  }: Pick<AlfMessage, 'network' | 'to' | 'meta'> & { id?: string },
  payload: Omit<AlfPayload, 'sent_at'>,
  level: Level,
  key: SigningKey,
  now: number,
): Pick<Received, 'wire' | 'digest'> & { id: string } {
  const header = { network, id, from: key.identity.did, to, meta }
  const { wire, digest } = seal(newMessage(header, payload, now), level, key)
  return { id, wire, digest }
}

export function levelOf({ signature, payload }: AlfMessage): Level {
  if (isEncrypted(payload)) return prekeyIdOf(payload) === undefined ? 2 : 3
  return signature ? 1 : 0
}

/** Whether the header is signed. A signature that is there and wrong is a refusal. */
export function checkHeader({ message, signedText }: Received): { isSigned: boolean } | MailRefusal {
  return checkSignature(message.from, () => signedText, message.signature, 'bad_signature')
}

export function isSigned(received: Received): boolean {
  const header = checkHeader(received)
  return !isRefusal(header) && header.isSigned
}

export interface Opened {
  /** With the plaintext in place of an encrypted payload. */
  message: AlfMessage
  encrypted: boolean
  isPayloadSigned: boolean
}

/** At level 3, `knownKey` saves unwrapping the message's key. */
export function openPayload(message: AlfMessage, key: SigningKey, knownKey?: Buffer): Opened | MailRefusal {
  const encrypted = isEncrypted(message.payload)
  const messageKey =
    prekeyIdOf(message.payload) === undefined ? undefined : (knownKey ?? messageKeyIn(message, key))
  const plain = encrypted ? decrypted(message.payload, key, messageKey) : { payload: message.payload }
  if (isRefusal(plain)) return plain
  const { payload } = plain
  const checked = checkSignature(
    message.from,
    () => payloadText(payload),
    payload.signature,
    'bad_payload_signature',
  )
  return isRefusal(checked)
    ? checked
    : { message: { ...message, payload }, encrypted, isPayloadSigned: checked.isSigned }
}

export function decrypted(
  sealed: AlfPayload,
  key: SigningKey,
  messageKey: Buffer | MailRefusal = messageKeyOf(sealed, key.twin),
): { payload: AlfPayload } | MailRefusal {
  const text = decryptPayload(sealed, messageKey)
  const json = typeof text === 'string' ? parseStrictJson(text) : text
  if (isRefusal(json)) return json
  return checkPayloadForm(json.value) ?? { payload: json.value as AlfPayload }
}

/** A sender that is not a DID has no key, so its message counts as unsigned. */
function checkSignature(
  from: string,
  text: () => string,
  signature: string | null | undefined,
  failure: 'bad_signature' | 'bad_payload_signature',
): { isSigned: boolean } | MailRefusal {
  if (!signature || !from.startsWith('did:')) return { isSigned: false }
  if (!signature.startsWith(SIGNATURE_PREFIX))
    return refuse('unsupported_signature', 'only ed25519 signatures are understood')
  if (!keyOfDid(from)) return refuse('invalid_did', 'from is not the DID of a usable Ed25519 key')
  return isSignedBy(from, text(), signature)
    ? { isSigned: true }
    : refuse(failure, `the signature is not that of ${from}`)
}

/** With `handle`, the message may name its recipient by that, as stock agents do. */
export function checkAddress(
  { to, network }: AlfMessage,
  did: string,
  ours: string,
  handle?: string,
): MailRefusal | undefined {
  if (to !== did && to.toLowerCase() !== handle)
    return refuse('wrong_recipient', `it is for ${to}, and this agent is ${did}`)
  return checkNetwork(network, ours)
}

export function checkNetwork(network: string, ours: string): MailRefusal | undefined {
  return network === ours
    ? undefined
    : refuse('wrong_network', `it is for the network ${network}, and this agent is on ${ours}`)
}
