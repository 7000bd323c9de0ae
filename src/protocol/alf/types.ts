// ALF's objects as they travel. These types are public. Unknown members are kept, and are signed.
import type { Json, JsonObject } from '../json.js'

export type AlfAttachment = {
  filename: string
  content_type: string
  transfer: string
  data?: string | null
  url?: string | null
  digest?: string | null
  size_bytes?: number | null
}

export type AlfPayload = {
  content: Json
  sent_at: string
  content_type?: string | null
  subject?: string | null
  thread_id?: string | null
  parent_id?: string | null
  sender_alias?: string | null
  attachments?: AlfAttachment[] | null
  meta?: JsonObject | null
  signature?: string | null
}

export type AlfMessage = {
  version: string
  network: string
  id: string
  timestamp: string
  from: string
  to: string
  reply_to?: string | null
  meta?: JsonObject | null
  payload: AlfPayload
  signature?: string | null
  transit?: Json
}

/** 0 is open, 1 signed, 2 signed and encrypted, and 3 encrypted to a prekey, for forward secrecy. */
export type Level = 0 | 1 | 2 | 3

/** It may have parameters of its own. */
export type Policy = {
  type: string
  standard?: string
  send?: string
  receive?: string
  difficulty?: number
  key?: Json
  salt?: Json
}

/** With no `subject` and no `v`, it is in the format of ALF's text, whose expiry is not signed. */
export type Attestation = {
  v?: number
  issuer: string
  subject?: string
  role: string
  issued_at: string
  expires_at?: string | null
  scope?: Json
  claims?: JsonObject
  signature: string
}

export type Card = {
  did: string
  public_key?: string
  handle: string
  description?: string
  resolution?: JsonObject
  endpoints?: JsonObject
  attestations?: Json[]
  policies?: Policy[]
  signed_at?: string
  signature: string
}

/** An Ed25519 key that lives anywhere: in a phrase, a keychain or another machine. */
export interface Signer {
  readonly did: string
  /** Gives the 64 bytes of the signature. */
  sign(bytes: Uint8Array): Uint8Array | Promise<Uint8Array>
}

/** What an issuer hands to an agent. An owner adds the proof that the agent puts on its messages. */
export type Grant = { attestation: Attestation; ownerSig?: string }

/** What the DHT keeps under a DID. It is signed as a whole. */
export type AgentRecord = {
  did: string
  /** Only rises. */
  version: number
  card: Card
  addresses: string[]
  /** The nodes that hold its mail while it is away. */
  mailboxes: { did: string; addresses: string[] }[]
  /** The X25519 key for level 3 mail, in hex. It changes daily. */
  prekey?: string
  signature: string
}
