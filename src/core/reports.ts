// The core's public types. They import nothing but plain data.
import type { Refusal } from '../protocol/errors.js'

export interface ChannelStatus {
  name: string
  joined: boolean
  count: number
  /** Equal on nodes that have met the same entries, in whatever order they came, and have pruned none. */
  digest: string
  /** How many connected peers are in the channel, stock ones included. */
  peers: number
  /** When a sync last finished, in epoch milliseconds. Null if none has since the node started. */
  lastSync: number | null
  /** The rules that were given to `join`, if any. `allow` holds agent ids. */
  keepMs?: number
  allow?: string[]
}

export interface Blocking {
  agentId: string
  /** How many stored entries were deleted. */
  removed: number
}

/** A channel's rules are remembered. One that is left out stays as it is, and `false` lifts it. */
export interface JoinOptions {
  /** Entries with a timestamp older than this are deleted, and are not fetched again. */
  keepMs?: number | false
  /** The only agents whose entries are kept, besides this one. Those of others are deleted. */
  allow?: string[] | false
}

export interface ImportReport {
  stored: number
  duplicates: number
  /** `index` counts from 0 in what was passed. */
  refused: (Refusal & { index: number })[]
}

/** One line of the doctor's report. */
export interface Finding {
  check: string
  level: 'ok' | 'warning' | 'problem'
  message: string
}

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

/** Finds an agent's signed record, as `mail.resolve` gives it in `record`. `dht` is the usual way. */
export type Resolver = (did: string, dht: () => Promise<unknown>) => Promise<unknown>
