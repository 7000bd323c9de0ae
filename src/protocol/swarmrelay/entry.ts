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

const draftSchema = z.object({
  id: signableField(LIMITS.idLength),
  channel: signableField(LIMITS.channelLength).refine(
    (name) => name === name.toLowerCase(),
    'not lower case',
  ),
  type: signableField(LIMITS.typeLength),
  sequence: z.int().min(0),
  timestamp: z.int().min(0),
  payload: z.custom<Json>((payload) => payload !== undefined, 'missing'),
  replyToId: z.string().max(LIMITS.idLength).optional(),
  encrypted: z.boolean().optional(),
  nonce: z.hex().length(24).optional(),
  ephemeralPublicKey: z.hex().length(64).optional(),
  recipientKeys: z
    .record(agentIdSchema, z.string())
    .refine((keys) => Object.keys(keys).length <= LIMITS.recipientKeys, 'too many recipients')
    .optional(),
})

/** Parsing also drops unknown members and a relay's `storedSeq`. */
const entrySchema = z.object({
  envelope: draftSchema.extend({ sender: agentIdSchema, checksum: hexSchema(64), signature: hexSchema(128) }),
  senderPublicKey: hexSchema(64),
})

/** What has a lower case depends on the version of Unicode, so this one refuses only ASCII's capitals, and controls. */
const recordedEntrySchema = entrySchema.extend({
  envelope: entrySchema.shape.envelope.extend({
    channel: signableField(LIMITS.channelLength).regex(/^[ -@[-~\xa0-\uffff]+$/, 'not lower case'),
  }),
})

/** Every entry passes one of these two. Compiled, they make the same checks and allocate much less. */
const compiled = { draft: z.compile(draftSchema), entry: z.compile(entrySchema) }

/** Entries come in runs from one author. */
let lastAuthor = { publicKey: '', agentId: '' }

/**
 * What makes two entries the same. It is not the `id`, which anyone can reuse. For an encrypted
 * entry it covers the unsigned inputs of decryption, so a spoiled copy cannot shut out the true one.
 */
export function entryIdentity(envelope: Omit<Envelope, 'payload'>): string {
  const signed = `${signedText(envelope)}|${envelope.signature}`
  if (!envelope.encrypted) return sha256Hex(signed)
  return sha256Hex(
    `${signed}|${envelope.nonce?.toLowerCase()}|${envelope.ephemeralPublicKey?.toLowerCase() ?? ''}`,
  )
}

/** Checks shape, limits, checksum and sender, in that order. */
export function checkEntry(value: unknown): CheckedEntry | Refusal {
  return checkAgainst(compiled.entry, value)
}

function checkAgainst(schema: typeof entrySchema, value: unknown): CheckedEntry | Refusal {
  const parsed = schema.safeParse(value)
  if (!parsed.success) return refusalOf(parsed.error)
  const { envelope, senderPublicKey } = parsed.data
  const refusal = checkJson((value as SignedEntry).envelope) ?? checkEncryption(envelope)
  if (refusal) return refusal

  const canonicalPayload = canonicalJson(envelope.payload)
  const entry = spell(envelope, canonicalPayload, senderPublicKey)
  if (isRefusal(entry)) return entry
  if (sha256Hex(canonicalPayload) !== envelope.checksum) {
    return { reason: 'checksum_mismatch', message: 'the payload does not match its checksum' }
  }
  if (lastAuthor.publicKey !== senderPublicKey)
    lastAuthor = { publicKey: senderPublicKey, agentId: agentIdOf(senderPublicKey) }
  if (lastAuthor.agentId !== envelope.sender) {
    return { reason: 'sender_mismatch', message: `the attached key is not that of ${envelope.sender}` }
  }
  return entry
}

function refusalOf(error: z.ZodError): Refusal {
  const isEncryption = error.issues.every(({ path }) =>
    ENCRYPTION_MEMBERS.includes(String(path[path[0] === 'envelope' ? 1 : 0])),
  )
  return { reason: isEncryption ? 'invalid_encryption_metadata' : 'malformed', message: explain(error) }
}

/** The size is measured as we spell it, so that what one node stores every other node accepts. */
function spell(
  envelope: Envelope,
  canonicalPayload: string,
  senderPublicKey: string,
): CheckedEntry | Refusal {
  const { id, channel, sender, type, sequence, timestamp, checksum, signature } = envelope
  const { replyToId, encrypted, nonce, ephemeralPublicKey, recipientKeys } = envelope
  const head = JSON.stringify({
    id,
    channel,
    type,
    sequence,
    timestamp,
    replyToId,
    encrypted,
    nonce,
    ephemeralPublicKey,
    recipientKeys,
  })
  const text = `${head.slice(0, -1)},"sender":"${sender}","checksum":"${checksum}","signature":"${signature}","payload":${canonicalPayload}}`
  // No UTF-16 unit takes more than three bytes.
  const bytes = 3 * text.length > LIMITS.envelopeBytes ? Buffer.byteLength(text) : 0
  if (bytes > LIMITS.envelopeBytes) {
    return {
      reason: 'too_large',
      message: `the envelope has ${bytes} bytes; the limit is ${LIMITS.envelopeBytes}`,
    }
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

/** `isValid` is for a caller that has had `isValidSignature` run on another thread. */
export function checkSignature(
  entry: CheckedEntry,
  isValid = isValidSignature(entry.envelope.signature, signedText(entry.envelope), entry.senderPublicKey),
): VerifiedEntry | Refusal {
  if (isValid) return entry as VerifiedEntry
  return { reason: 'bad_signature', message: `the signature is not that of ${entry.envelope.sender}` }
}

/** Both steps at once. */
export function proveEntry(value: unknown): VerifiedEntry | Refusal {
  const checked = checkEntry(value)
  return isRefusal(checked) ? checked : checkSignature(checked)
}

/** As `proveEntry`, for an entry in a team's record. Its answer is the same under every version of Node. */
export function proveRecordedEntry(value: unknown): VerifiedEntry | Refusal {
  const checked = checkAgainst(recordedEntrySchema, value)
  return isRefusal(checked) ? checked : checkSignature(checked)
}

/** @throws {RookeryError} with the reason for which peers would refuse the envelope. */
export function signEntry(draft: Draft, key: SigningKey): VerifiedEntry {
  const result = sign(draft, key)
  if (isRefusal(result)) throw new RookeryError(result.reason, `Cannot post this: ${result.message}.`)
  return result as VerifiedEntry
}

function sign(draft: Draft, key: SigningKey): CheckedEntry | Refusal {
  const { agentId: sender, publicKey } = key.identity
  const { data, error } = compiled.draft.safeParse(draft)
  if (error) return refusalOf(error)
  const envelope: Envelope = Object.assign(data, { sender, checksum: '', signature: '' })
  const refusal = checkJson(envelope) ?? checkEncryption(envelope)
  if (refusal) return refusal

  const canonicalPayload = canonicalJson(draft.payload)
  // A copy of the payload, as readers will see it, which the caller can no longer change.
  envelope.payload = JSON.parse(canonicalPayload)
  envelope.checksum = sha256Hex(canonicalPayload)
  envelope.signature = key.sign(signedText(envelope))
  return spell(envelope, canonicalPayload, publicKey)
}
