// SwarmRelay's direct messages and vaults: AES-256-GCM, with no key derivation and no associated data.
import { createCipheriv, createDecipheriv } from 'node:crypto'
import { env } from '../../core/env.js'
import type { Card, Policy } from '../alf/types.js'
import { sha256Hex } from '../hash.js'
import { checkJson, decodeText, isJsonObject, type Json } from '../json.js'
import { canonicalJson } from './canonical.js'
import type { Envelope } from './envelope.js'

/** Where hubs publish the signed profiles that state their clients' X25519 keys. */
export const PROFILES_CHANNEL = 'rookery-profiles'
const DM_POLICY = 'swarmrelay-dm'
const NONCE_BYTES = 12
const TAG_BYTES = 16

export function dmChannel(agentId: string, otherId: string): string {
  const [first, second] = [agentId, otherId].map((id) => id.slice('agent_'.length).slice(0, 8)).sort()
  return `dm-${first}-${second}`
}

export function vaultChannel(key: string): string {
  return `sec_${sha256Hex(`blind_channel:${key.toLowerCase()}`).slice(0, 16)}`
}

/** The `id` of the envelopes that carry an agent's profiles. */
export function profileId(agentId: string): string {
  return `profile-${agentId}`
}

/** How a card states its agent's X25519 key. */
export function dmPolicy(key: string): Policy {
  return { type: DM_POLICY, standard: 'x25519', send: 'optional', receive: 'optional', key }
}

export function dmKeyOn(card: Card | undefined): string | undefined {
  const key = card?.policies?.find(({ type }) => type === DM_POLICY)?.key
  return typeof key === 'string' && /^[0-9a-f]{64}$/.test(key) ? key : undefined
}

/** Text is encrypted bare, so text that reads as JSON comes back as that value. */
export function conceal(
  payload: Json,
  key: Uint8Array,
  nonce: Buffer = env.randomBytes(NONCE_BYTES),
): { payload: Json; nonce: string } {
  const cipher = createCipheriv('aes-256-gcm', key, nonce)
  const text = typeof payload === 'string' ? payload : canonicalJson(payload)
  const ciphertext = Buffer.concat([cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString('hex')
  return { payload: { ciphertext }, nonce: nonce.toString('hex') }
}

/** Undefined unless it decrypts to text. */
export function reveal(
  { payload, nonce = '' }: Pick<Envelope, 'payload' | 'nonce'>,
  key: Uint8Array,
): { payload: Json } | undefined {
  try {
    const sealed = Buffer.from(String(isJsonObject(payload) ? payload.ciphertext : payload), 'hex')
    const decipher = createDecipheriv('aes-256-gcm', key, Buffer.from(nonce, 'hex'), {
      authTagLength: TAG_BYTES,
    }).setAuthTag(sealed.subarray(-TAG_BYTES))
    const plain = Buffer.concat([decipher.update(sealed.subarray(0, -TAG_BYTES)), decipher.final()])
    return { payload: valueOrText(decodeText(plain)) }
  } catch {
    return undefined
  }
}

/** JSON that no envelope could hold stays text, so that no reader has to walk it. */
function valueOrText(text: string): Json {
  try {
    const value = JSON.parse(text)
    return checkJson(value) ? text : value
  } catch {
    return text
  }
}
