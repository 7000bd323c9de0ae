// The two ways in which an entry amends an earlier post. A retraction takes the post back, and a correction replaces its text.
//
// A retraction holds the post's header, which is all of its envelope but the payload. The post's signature covers only a hash
// of the payload. So a node that never sees the post can still count it, in its digest and in an audit.
import { z } from 'zod'
import { isValidSignature } from './ed25519.js'
import { GROUP_ENTRY } from './groups/names.js'
import { agentIdOf } from './identity.js'
import { isJsonObject, type JsonObject } from './json.js'
import { LIMITS } from './limits.js'
import { agentIdSchema, hexSchema } from './schema.js'
import { type Envelope, type SignedEntry, signedText } from './swarmrelay/envelope.js'
import { isSignableField, messageKey, RETRACTION } from './swarmrelay/names.js'
import { parentOf } from './swarmrelay/references.js'

/** Others rely on entries of these types, so they can be neither retracted nor corrected. */
const LASTING: string[] = [
  ...['poll', 'vote', 'task', 'receipt', RETRACTION],
  ...[GROUP_ENTRY.roster, GROUP_ENTRY.kept, GROUP_ENTRY.consent, GROUP_ENTRY.leave],
]

const field = z.string().min(1).max(LIMITS.idLength).refine(isSignableField)

const retractionSchema = z.object({
  retracts: z.object({
    id: field,
    sender: agentIdSchema,
    type: field.refine(isAmendable),
    sequence: z.int().min(0),
    timestamp: z.int().min(0),
    checksum: hexSchema(64),
    signature: hexSchema(128),
    senderPublicKey: hexSchema(64),
    /** The post's parent, so that its thread holds together. */
    parent: field.optional(),
    encrypted: z.boolean().optional(),
    nonce: z.hex().length(24).optional(),
    ephemeralPublicKey: z.hex().length(64).optional(),
  }),
})

export type Retracted = z.output<typeof retractionSchema>['retracts'] & { channel: string }

export function isAmendable(type: string): boolean {
  return !LASTING.includes(type)
}

/** The payload of this entry's retraction. */
export function retractionOf({ envelope, senderPublicKey }: SignedEntry): JsonObject {
  const retracts = { ...envelope, senderPublicKey, parent: parentOf(envelope) }
  return JSON.parse(JSON.stringify(retractionSchema.parse({ retracts })))
}

/** The post that an entry asks to retract. Whether its sender may do so is not checked. */
export function retractedBy({ type, payload, channel }: Envelope): Retracted | undefined {
  const retracts = type === RETRACTION ? retractionSchema.safeParse(payload).data?.retracts : undefined
  return retracts && { ...retracts, channel }
}

/** Whether the header's sender has signed it, and so has made that post. */
export function isGenuine(header: Retracted): boolean {
  const { sender, signature, senderPublicKey } = header
  return (
    agentIdOf(senderPublicKey) === sender && isValidSignature(signature, signedText(header), senderPublicKey)
  )
}

/** The id of the post that an entry corrects, if that is its own sender's. */
export function correctedBy(envelope: Envelope): string | undefined {
  const id = isJsonObject(envelope.payload) ? envelope.payload.replaces : undefined
  const isId = id !== undefined && field.safeParse(id).success
  return isId && isAmendable(envelope.type) ? messageKey(id as string) : undefined
}
