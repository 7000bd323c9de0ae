// What a node tells of direct messages and vaults. These types are public.
import type { Json } from '../../protocol/json.js'

/** A post whose signature is checked, decrypted. */
export interface Secret {
  id: string
  channel: string
  storedSeq: number
  sender: string
  senderPublicKey: string
  /** The author's clock. */
  timestamp: number
  payload: Json
  /** Set if a direct message opened only with the X25519 key that came with it, which nobody signed. */
  unsignedKey?: string
}

export interface Conversation {
  /** The other agent. */
  agentId: string
  channel: string
  count: number
}
