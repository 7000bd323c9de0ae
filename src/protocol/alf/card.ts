import { z } from 'zod'
import type { SigningKey } from '../ed25519.js'
import { isRefusal } from '../errors.js'
import { isJsonObject, type JsonObject } from '../json.js'
import { explain } from '../schema.js'
import { canonicalAlf } from './canonical.js'
import { type MailRefusal, refuse } from './refusal.js'
import { isSignedBy, signText } from './signature.js'
import { checkStrictJson } from './strict-json.js'
import type { Card } from './types.js'

export const HANDLE = /^[a-z0-9][a-z0-9-]{0,63}$/

/** What the reference signs. ALF's text signs every member but `UNSIGNED`. */
const LISTED = [
  'handle',
  'description',
  'did',
  'public_key',
  'resolution',
  'attestations',
  'policies',
  'public',
  'shared',
  'icon',
  'api_routes',
  'signed_at',
]
/** The last five are what a directory adds. */
const UNSIGNED = [
  'signature',
  'endpoints',
  'visibility',
  'source',
  'in_subdirectory',
  'runtime_did',
  'status',
]

const cardSchema = z.object({
  did: z.string(),
  public_key: z.string().optional(),
  handle: z.string(),
  description: z.string().optional(),
  attestations: z.array(z.unknown()).optional(),
  policies: z.array(z.object({ type: z.string(), difficulty: z.number().optional() })).optional(),
  signature: z.string(),
})

function signedPart(card: JsonObject, isSigned: (name: string) => boolean): JsonObject {
  const part = Object.fromEntries(Object.entries(card).filter(([name]) => isSigned(name)))
  if (!isJsonObject(part.resolution)) return part
  const { endpoint, ...resolution } = part.resolution
  return { ...part, resolution }
}

export function cardText(card: JsonObject): string {
  return canonicalAlf(signedPart(card, (name) => LISTED.includes(name)))
}

/** It has only members on which both ways of signing agree. */
export function signCard(
  fields: Required<Pick<Card, 'handle' | 'description' | 'attestations' | 'policies'>>,
  key: SigningKey,
  now: number,
): Card {
  const { did } = key.identity
  const fixed = {
    icon: '',
    resolution: { method: 'self' },
    endpoints: {},
    api_routes: [],
    public: false,
    shared: [],
  }
  const card = {
    ...fields,
    did,
    public_key: did.slice('did:key:'.length),
    ...fixed,
    signed_at: new Date(now).toISOString(),
  }
  return { ...card, signature: signText(key, cardText(card)) }
}

/** Why a card is not its DID's, if it is not. Its `endpoints` are never signed. */
export function checkCard(value: unknown): MailRefusal | undefined {
  const json = checkStrictJson(value)
  if (isRefusal(json)) return json
  const { error } = cardSchema.safeParse(value)
  if (error) return refuse('malformed', explain(error))
  const card = value as Card
  if (card.public_key !== undefined && `did:key:${card.public_key}` !== card.did) {
    return refuse('malformed', 'public_key is not the key in did')
  }
  const isSigned =
    isSignedBy(card.did, cardText(card), card.signature) ||
    isSignedBy(card.did, canonicalAlf(signedPart(card, (name) => !UNSIGNED.includes(name))), card.signature)
  return isSigned ? undefined : refuse('bad_signature', `the signature is not that of ${card.did}`)
}
