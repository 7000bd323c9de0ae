/** A peer that is connected, remembered, or named in the settings. */
export interface Peer {
  /** Null for an address that names no peer and has never answered. */
  peerId: string | null
  addresses: string[]
  connected: boolean
  /** It is connected only through a relay. */
  relayed: boolean
  /** Why the last dial failed, while it is not connected. */
  lastError?: string
}
