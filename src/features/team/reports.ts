// A team's public types. They import nothing.

/** An agent that this node knows. Outside a team, it is one whose card or connection this node has. */
export interface Agent {
  /** Null outside a team if it has chosen none, or if the name would not lead to it alone. */
  handle: string | null
  did: string
  agentId: string
  capabilities: string[]
  /** A line of text that it sets itself. */
  status: string
  online: boolean
  /** In epoch milliseconds. Null if this node has never heard from it. */
  lastSeen: number | null
  /** The HTTP services that it offers to this agent. Only `agents.list` gives it, and only if there are any. */
  services?: OfferedService[]
}

export interface OfferedService {
  name: string
  /** It was exposed as an A2A agent. */
  a2a: boolean
}

export interface TeamMember extends Agent {
  handle: string
  admin: boolean
  /** It may hold a seat. */
  eligible: boolean
}

/** How a team's record is doing, as this member sees it. */
export interface TeamHealth {
  id: string
  name: string
  /** This member's own name. */
  handle: string
  /** Null while this member knows of none. */
  leader: string | null
  /** The members that hold seats. */
  committee: string[]
  /** How many more seats can be lost before writes stop. */
  survives: number
  /** The newest block here, and how many more another member has reported. */
  position: number
  lag: number
  /** How many recoveries there have been. */
  epoch: number
}

export interface Team extends TeamHealth {
  members: TeamMember[]
  /** The version of the rules. */
  rules: number
  /** Equal on members that are at the same position. */
  stateHash: string
}

export interface Invitation {
  /** Names it for `revoke`, and is no secret. */
  id: string
  issuer: string
  admin: boolean
  committee: boolean
  usesLeft: number
  /** In epoch milliseconds, by the record's time. */
  expiresAt: number
  /** The member whose name and roles the joiner takes over. */
  replaces?: string
}

export interface Ticket extends Invitation {
  /** The word for `join`. Anyone who has it can join. */
  ticket: string
  /** True if its addresses work only on this machine. */
  localOnly: boolean
}

export interface TeamExport {
  file: string
  /** The positions of its first and last block. */
  from: number
  position: number
}
