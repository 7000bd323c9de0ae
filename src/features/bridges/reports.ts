// What a node tells of its bridges. These types are public.

export interface Bridge {
  id: string
  kind: 'hub' | 'nostr'
  url: string
  /** The key with which a Nostr bridge signs, and which a relay's owner may have to allow. */
  npub?: string
  channels: BridgedChannel[]
  /** The last entries that were refused for good, or did not verify. */
  skipped: Skip[]
}

export interface BridgedChannel {
  name: string
  /** How many entries have come in, have gone out, and were skipped in either direction. */
  received: number
  sent: number
  skipped: number
  /** How many of this node's entries have yet to be looked at. */
  waiting: number
  /** Why it is held up, while it is. It is tried again. */
  trouble?: string
}

export interface Skip {
  channel: string
  direction: 'in' | 'out'
  /** The envelope's id, or the Nostr event's. */
  id: string
  message: string
  at: number
}

/** A Nostr key and an agent that have each signed for the other. */
export interface NostrLink {
  agentId: string
  npub: string
  eventId: string
  envelopeId: string
}
