// An entry is proved in two steps, so that a node can drop a duplicate between them and spare
// itself the signature: `checkEntry` does everything that is cheap, and `checkSignature` the rest.
import { z } from 'zod'
import { isValidSignature, type SigningKey } from '../ed25519.js'
import { isRefusal, type Refusal, RookeryError } from '../errors.js'
import { sha256Hex } from '../hash.js'
import { agentIdOf } from '../identity.js'
import { checkJson, isJsonObject, type Json } from '../json.js'
import { LIMITS } from '../limits.js'
import { agentIdSchema, explain, hexSchema } from '../schema.js'
import { canonicalJson } from './canonical.js'
import { type Envelope, type SignedEntry, signedText } from './envelope.js'
import { isSignableField } from './names.js'

/** Well formed and consistent with itself. Its signature may still be false. */
export interface CheckedEntry extends SignedEntry {
  /** What `entryIdentity` gives. */
  identity: string
  /** The JSON text that is stored and sent. */
  wire: string
}

declare const verified: unique symbol

/** Only `checkSignature` and `signEntry` make one. */
export type VerifiedEntry = CheckedEntry & { readonly [verified]: true }

export type Draft = Omit<Envelope, 'sender' | 'checksum' | 'signature'>

function signableField(maxLength: number): z.ZodString {
  return z.string().min(1).max(maxLength).refine(isSignableField, 'cannot hold "|", NUL or a lone surrogate')
}

const ENCRYPTION_MEMBERS = ['encrypted', 'nonce', 'ephemeralPublicKey', 'recipientKeys']

/** Parsing also drops unknown members and a relay's `storedSeq`. */
const entrySchema = z.object({
  envelope: z.object({
    id: signableField(LIMITS.idLength),
    channel: signableField(LIMITS.channelLength).refine(
      (name) => name === name.toLowerCase(),
      'not lower case',
    ),
    sender: agentIdSchema,
    type: signableField(LIMITS.typeLength),
    sequence: z.int().min(0),
    timestamp: z.int().min(0),
    payload: z.custom<Json>((payload) => payload !== undefined, 'missing'),
    checksum: hexSchema(64),
    signature: hexSchema(128),
    replyToId: z.string().max(LIMITS.idLength).optional(),
    encrypted: z.boolean().optional(),
    nonce: z.hex().length(24).optional(),
    ephemeralPublicKey: z.hex().length(64).optional(),
    recipientKeys: z
      .record(agentIdSchema, z.string())
      .refine((keys) => Object.keys(keys).length <= LIMITS.recipientKeys, 'too many recipients')
      .optional(),
  }),
  senderPublicKey: hexSchema(64),
})

/**
 * What makes two entries the same. It is not the `id`, which anyone can reuse. For an encrypted
 * entry it covers the unsigned inputs of decryption, so a spoiled copy cannot shut out the true one.
 */
export function entryIdentity(envelope: Envelope): string {
  const signed = `${signedText(envelope)}|${envelope.signature}`
  if (!envelope.encrypted) return sha256Hex(signed)
  return sha256Hex(
    `${signed}|${envelope.nonce?.toLowerCase()}|${envelope.ephemeralPublicKey?.toLowerCase() ?? ''}`,
  )
}

/** Checks shape, limits, checksum and sender, in that order. */
export function checkEntry(value: unknown): CheckedEntry | Refusal {
  const parsed = entrySchema.safeParse(value)
  if (!parsed.success) {
    const isEncryption = parsed.error.issues.every(({ path }) => ENCRYPTION_MEMBERS.includes(String(path[1])))
    return {
      reason: isEncryption ? 'invalid_encryption_metadata' : 'malformed',
      message: explain(parsed.error),
    }
  }
  const { envelope, senderPublicKey } = parsed.data

  const refusal = checkJson((value as SignedEntry).envelope) ?? checkEncryption(envelope)
  if (refusal) return refusal

  const { payload, ...fields } = envelope
  const canonicalPayload = canonicalJson(payload)
  const text = `${JSON.stringify(fields).slice(0, -1)},"payload":${canonicalPayload}}`
  // Measured as we spell it, so that what one node stores every other node accepts.
  const bytes = Buffer.byteLength(text)
  if (bytes > LIMITS.envelopeBytes) {
    return {
      reason: 'too_large',
      message: `the envelope has ${bytes} bytes; the limit is ${LIMITS.envelopeBytes}`,
    }
  }
  if (sha256Hex(canonicalPayload) !== envelope.checksum) {
    return { reason: 'checksum_mismatch', message: 'the payload does not match its checksum' }
  }
  if (agentIdOf(senderPublicKey) !== envelope.sender) {
    return { reason: 'sender_mismatch', message: `the attached key is not that of ${envelope.sender}` }
  }
  const wire = `{"envelope":${text},"senderPublicKey":"${senderPublicKey}"}`
  return { envelope, senderPublicKey, identity: entryIdentity(envelope), wire }
}

function checkEncryption({ encrypted, type, channel, nonce, payload }: Envelope): Refusal | undefined {
  if (!encrypted) {
    if (type !== 'e2ee_blob' && !channel.startsWith('dm-')) return undefined
    return {
      reason: 'encryption_required',
      message: 'dm- channels and the type e2ee_blob take only ciphertext',
    }
  }
  const ciphertext = isJsonObject(payload) && Object.keys(payload).length === 1 ? payload.ciphertext : payload
  const isCiphertext =
    typeof ciphertext === 'string' &&
    ciphertext.length % 2 === 0 &&
    /^[0-9a-f]{32}[0-9a-f]*$/i.test(ciphertext)
  if (isCiphertext && nonce !== undefined) return undefined
  return {
    reason: 'invalid_encryption_metadata',
    message: 'marked as encrypted, without a nonce and ciphertext',
  }
}

export function checkSignature(entry: CheckedEntry): VerifiedEntry | Refusal {
  const { envelope, senderPublicKey } = entry
  if (isValidSignature(envelope.signature, signedText(envelope), senderPublicKey))
    return entry as VerifiedEntry
  return { reason: 'bad_signature', message: `the signature is not that of ${envelope.sender}` }
}

/** Both steps at once. */
export function proveEntry(value: unknown): VerifiedEntry | Refusal {
  const checked = checkEntry(value)
  return isRefusal(checked) ? checked : checkSignature(checked)
}

/** @throws {RookeryError} with the reason for which peers would refuse the envelope. */
export function signEntry(draft: Draft, key: SigningKey): VerifiedEntry {
  const result = checkJson(draft) ?? checkEntry(sign(draft, key))
  if (isRefusal(result)) throw new RookeryError(result.reason, `Cannot post this: ${result.message}.`)
  return result as VerifiedEntry
}

function sign(draft: Draft, key: SigningKey): SignedEntry {
  const { replyToId, ...required } = draft
  const canonicalPayload = canonicalJson(draft.payload)
  const fields = { ...required, sender: key.identity.agentId, checksum: sha256Hex(canonicalPayload) }
  // A copy of the payload, as readers will see it, which the caller can no longer change.
  const envelope: Envelope = {
    ...fields,
    payload: JSON.parse(canonicalPayload),
    signature: key.sign(signedText(fields)),
  }
  if (replyToId !== undefined) envelope.replyToId = replyToId
  return { envelope, senderPublicKey: key.identity.publicKey }
}
