// What a node tells its callers. These types are public, so they import nothing but plain data.

import type { ChannelStatus } from '../core/reports.js'
import type { Bridge } from '../features/bridges/reports.js'
import type { TeamHealth } from '../features/team/reports.js'
import type { RefusalReason } from '../protocol/errors.js'
import type { Identity } from '../protocol/identity.js'

export interface Status extends Identity {
  home: string
  pid: number
  /** The version of Rookery that the node runs. The earliest nodes report none. */
  version?: string
  /** The ALF network of its mail. */
  network: string
  /** What another node dials. Those that work from other machines come first. */
  addresses: string[]
  /** True if no other machine can dial this node. */
  localOnly: boolean
  /** The fingerprint of its swarm key, if it is in a closed swarm. Members have the same. */
  swarm?: string
  /** If it is a relay: how many nodes hold a slot, and how many connections it carries. */
  relay?: { slots: number; circuits: number }
  /** The origin of its hub and its ALF routes, if it serves them. */
  http?: string
  /** The URL at which agents outside the mesh can leave mail for it, if there is one. */
  inboxUrl?: string
  /** The URL of its Prometheus metrics, if it serves them. */
  metrics?: string
  /** The size of its store, and the quota on that if there is one. */
  store: { bytes: number; quota?: number }
  /** How many peers are connected. */
  peers: number
  /** The channels that are joined. */
  channels: ChannelStatus[]
  /** How many envelopes from peers were refused since the node started, by reason. */
  refused: Partial<Record<RefusalReason, number>>
  /** Its team, if it is a member of one. */
  team?: TeamHealth
  /** Why it talks to nobody, if it has been removed from its team or has lost its copy of the record. */
  exclusion?: string
  /** Its bridges to hubs and Nostr relays, if it has any. */
  bridges?: Bridge[]
  /** True if the home was copied or restored from another, until `resumeAll` is called. */
  copied?: boolean
  /** How many unfinished polls and tasks have this agent as their ledger and wait to be resumed, if any do. */
  held?: number
  /** Set while another node is seen to run this agent's key. `seenAt` is in epoch milliseconds. */
  twin?: { seenAt: number }
}

export interface Backup {
  agentId: string
  folder: string
  /** It holds all that was acknowledged before this time, in epoch milliseconds. */
  takenAt: number
}

export interface Repair {
  /** Where the damaged store is kept. Null if nothing was damaged, and the store was left as it is. */
  damagedCopy: string | null
  /** Those that may have lost records which no peer can give back, such as `inbox`, or `channels` for their rules. */
  damagedTables: string[]
  /** `lost` counts the entries that are known to have been damaged. `fetched` is null if no sync took place. */
  channels: { name: string; kept: number; lost: number; fetched: number | null }[]
}
