// SwarmRelay on Nostr: kind 9911 carries an entry, and kind 9912 links a Nostr key to an agent.
import { schnorr } from '@noble/curves/secp256k1.js'
import { bech32 } from '@scure/base'
import { z } from 'zod'
import { isRefusal } from '../errors.js'
import { sha256Hex } from '../hash.js'
import type { Identity } from '../identity.js'
import { isJsonObject, type JsonObject, jsonIn } from '../json.js'
import { hexSchema } from '../schema.js'
import { proveEntry, type VerifiedEntry } from './entry.js'
import type { SignedEntry } from './envelope.js'

export const KIND = { entry: 9911, link: 9912, auth: 22242 } as const

export const eventSchema = z.object({
  id: hexSchema(64),
  pubkey: hexSchema(64),
  created_at: z.int().min(0),
  kind: z.int(),
  tags: z.array(z.array(z.string())),
  content: z.string(),
  sig: hexSchema(128),
})

export type NostrEvent = z.infer<typeof eventSchema>
type Unsigned = Pick<NostrEvent, 'kind' | 'tags' | 'content'>

export class NostrKey {
  readonly pubkey: string
  readonly #secret: Uint8Array

  constructor(secret: Uint8Array) {
    this.#secret = secret
    this.pubkey = Buffer.from(schnorr.getPublicKey(secret)).toString('hex')
  }

  sign(fields: Unsigned, now: number): NostrEvent {
    const event = { ...fields, pubkey: this.pubkey, created_at: Math.floor(now / 1000) }
    const id = idOf(event)
    return {
      ...event,
      id,
      sig: Buffer.from(schnorr.sign(Buffer.from(id, 'hex'), this.#secret)).toString('hex'),
    }
  }
}

export function npubOf(pubkey: string): string {
  return bech32.encodeFromBytes('npub', Buffer.from(pubkey, 'hex'))
}

function idOf({ pubkey, created_at, kind, tags, content }: Omit<NostrEvent, 'id' | 'sig'>): string {
  return sha256Hex(JSON.stringify([0, pubkey, created_at, kind, tags, content]))
}

function isSigned(event: NostrEvent): boolean {
  const bytes = (hex: string): Buffer => Buffer.from(hex, 'hex')
  return idOf(event) === event.id && schnorr.verify(bytes(event.sig), bytes(event.id), bytes(event.pubkey))
}

function tagOf({ tags }: NostrEvent, name: string): string | undefined {
  return tags.find(([first]) => first === name)?.[1]
}

/** Undefined unless it is a JSON object. Nothing in it is checked. */
export function contentOf({ content }: NostrEvent): JsonObject | undefined {
  const json = jsonIn(Buffer.from(content))
  return isJsonObject(json) ? json : undefined
}

export function carrying({ envelope, senderPublicKey }: SignedEntry): Unsigned {
  const { channel, id, sender } = envelope
  const tags = Object.entries({
    t: channel,
    i: id,
    'oaf-channel': channel,
    'oaf-id': id,
    'oaf-sender': sender,
  })
  return { kind: KIND.entry, tags, content: JSON.stringify({ envelope, senderPublicKey }) }
}

/** The entry that an event carries, or what is wrong with it. */
export function entryIn(event: NostrEvent): VerifiedEntry | string {
  if (event.kind !== KIND.entry) return `its kind is ${event.kind}`
  if (!isSigned(event)) return 'its Nostr signature is false'
  const entry = proveEntry(contentOf(event))
  if (isRefusal(entry)) return `${entry.reason}: ${entry.message}`
  for (const [name = '', value] of carrying(entry).tags) {
    const given = tagOf(event, name) ?? (name.startsWith('oaf-') ? value : undefined)
    if (given !== value) return `its ${name} tag does not match the envelope`
  }
  return entry
}

export function linking({ agentId, publicKey }: Identity, envelopeId: string): Unsigned {
  const tags = Object.entries({ i: agentId, oaf: agentId })
  return { kind: KIND.link, tags, content: JSON.stringify({ agentId, publicKey, envelopeId }) }
}

/** The answer to a relay's challenge, as NIP-42 has it. */
export function authenticating(relay: string, challenge: string): Unsigned {
  return { kind: KIND.auth, tags: Object.entries({ relay, challenge }), content: '' }
}

/** Whether the event and the entry each verify, and name each other's keys. */
export function isLink(event: NostrEvent, entry: SignedEntry): boolean {
  const { envelope, senderPublicKey } = entry
  const claim = contentOf(event)
  const answer = isJsonObject(envelope.payload) ? envelope.payload : {}
  const namesAgent =
    event.kind === KIND.link &&
    claim?.agentId === envelope.sender &&
    claim.publicKey === senderPublicKey &&
    [tagOf(event, 'i'), tagOf(event, 'oaf')].includes(envelope.sender)
  const namesKey =
    envelope.type === 'attest' && answer.attest === 'nostr' && answer.npub === npubOf(event.pubkey)
  return namesAgent && namesKey && isSigned(event) && !isRefusal(proveEntry(entry))
}
