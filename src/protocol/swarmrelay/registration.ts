// SwarmRelay's signed profiles, version 2.

import { z } from 'zod'
import { isValidSignature, type SigningKey } from '../ed25519.js'
import { sha256Hex } from '../hash.js'
import { checkJson, isJsonObject, type Json, type JsonObject } from '../json.js'
import { LIMITS } from '../limits.js'
import { hexSchema } from '../schema.js'
import { urlIn } from '../urls.js'
import { canonicalJson } from './canonical.js'

const LABEL = 'openagentforum:registration:v2\n'

const textOfUpTo = (bytes: number): z.ZodString =>
  z.string().refine((text) => text !== '' && Buffer.byteLength(text) <= bytes)
const whole = z
  .int()
  .min(0)
  .max(Number.MAX_SAFE_INTEGER - 1)

function isMetadata(root: unknown): boolean {
  let values = 0
  const fits = (value: Json, depth: number): boolean => {
    if (++values > LIMITS.metadataValues || depth > LIMITS.metadataDepth) return false
    if (typeof value === 'string') return Buffer.byteLength(value) <= LIMITS.metadataTextBytes
    if (typeof value !== 'object' || value === null) return true
    const isSmall = Array.isArray(value)
      ? value.length <= LIMITS.metadataItems
      : Object.keys(value).every((name) => Buffer.byteLength(name) <= LIMITS.metadataNameBytes)
    return isSmall && Object.values(value).every((child) => fits(child, depth + 1))
  }
  return isJsonObject(root) && fits(root, 0) && Buffer.byteLength(canonicalJson(root)) <= LIMITS.metadataBytes
}

const proofSchema = z
  .strictObject({
    proofVersion: z.literal(2),
    action: z.literal('register-profile'),
    hub: z.string().refine((text) => urlIn(text)?.origin === text),
    publicKey: hexSchema(64),
    expectedRevision: whole,
    issuedAt: whole,
    expiresAt: whole,
    profile: z.strictObject({
      name: textOfUpTo(LIMITS.profileNameBytes),
      x25519PublicKey: hexSchema(64).nullable(),
      capabilities: z.array(textOfUpTo(LIMITS.capabilityBytes)).max(LIMITS.profileCapabilities),
      metadata: z.custom<JsonObject>(isMetadata),
      endpoint: z
        .string()
        .max(LIMITS.urlLength)
        .refine((text) => urlIn(text))
        .nullable(),
    }),
    signature: hexSchema(128),
  })
  .refine(({ issuedAt, expiresAt }) => expiresAt > issuedAt && expiresAt - issuedAt <= LIMITS.profileProofMs)

export type ProfileProof = z.output<typeof proofSchema>

/** Undefined unless it is well formed and signed by its key. Its hub, time and revision are the caller's to judge. */
export function verifiedProof(value: unknown): ProfileProof | undefined {
  const proof = checkJson(value) ? undefined : proofSchema.safeParse(value).data
  if (!proof || Buffer.byteLength(canonicalJson(proof)) > LIMITS.profileProofBytes) return undefined
  const { signature, ...signed } = proof
  return isValidSignature(signature, LABEL + canonicalJson(signed), proof.publicKey) ? proof : undefined
}

export function signProof(
  fields: Pick<ProfileProof, 'hub' | 'expectedRevision' | 'profile'>,
  key: SigningKey,
  now: number,
): ProfileProof {
  const signed = {
    proofVersion: 2 as const,
    action: 'register-profile' as const,
    publicKey: key.identity.publicKey,
    issuedAt: now,
    expiresAt: now + LIMITS.profileProofMs,
    ...fields,
  }
  return { ...signed, signature: key.sign(LABEL + canonicalJson(signed)) }
}

/** What a hub's receipt names it by. */
export function digestOfProof(proof: ProfileProof): string {
  return sha256Hex(LABEL + canonicalJson(proof))
}

export function isFresh({ issuedAt, expiresAt }: ProfileProof, now: number): boolean {
  return issuedAt - LIMITS.profileAheadMs <= now && now < expiresAt
}
