// What a node reports about mail. These types are public.
import type { Inspected } from '../../protocol/alf/attestation.js'
import type { MailRefusalReason } from '../../protocol/alf/refusal.js'
import type { AgentRecord, Card, Level } from '../../protocol/alf/types.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Json, JsonObject } from '../../protocol/json.js'

export interface Attachment {
  /** The sender's name for it. Use `path`, and never this, to reach the file. */
  filename: string
  contentType: string
  /** `missing` came without its data, or with another size than it claimed. */
  state: 'imported' | 'reference' | 'missing'
  /** Null until it is on disk. */
  path: string | null
  size: number | null
  url?: string
  digest?: string
}

/** A message inside a wrapper. */
export interface WrappedMail {
  /** The wrapper's own word for it: `forward`, `fanout` or `error`. */
  wrapper: string | null
  from: string
  /** `from` wrote this. Otherwise it is only the wrapper's word. */
  verified: boolean
  /** `from` also signed its id and its recipient. */
  headerVerified: boolean
  subject: string | null
  threadId: string | null
  /** Null except in the innermost message. */
  content: Json
}

/** All the text in it is the sender's. `verified`, `encrypted`, `owner` and `hops` are this node's findings. */
export interface Mail {
  /** Chosen by the sender. */
  id: string
  /** Its place in this inbox, from 1. */
  cursor: number
  from: string
  /** This agent's DID, or its handle, if a stock ALF agent wrote to that. Another agent may have the same handle. */
  to: string
  subject: string | null
  content: Json
  contentType: string
  threadId: string
  parentId: string | null
  senderAlias: string | null
  meta: JsonObject
  sentAt: string
  /** In epoch milliseconds. */
  receivedAt: number
  /** `from` signed this message, for this recipient. */
  verified: boolean
  encrypted: boolean
  /** Only 3 has forward secrecy. */
  level: Level
  /** Who once claimed the sender. `attested` adds that its card holds a live attestation of that. */
  owner: { did: string; attested: boolean } | null
  hops: { did: string; verified: boolean }[]
  /** Outermost first. */
  wrapped: WrappedMail[]
  /** This includes the attachments of the innermost wrapped message. */
  attachments: Attachment[]
  /** The policies that the sender's card promises, and this message does not meet. */
  brokenPromises: string[]
  /** True until `mail.ack`. */
  unread: boolean
}

export interface SentMail {
  id: string
  to: string
  subject: string | null
  threadId: string
  /** `held` is on the disk of a mailbox or a relay. On the mesh, only the recipient's signature makes it `delivered`. */
  state: 'queued' | 'held' | 'delivered' | 'failed'
  /** How it is sealed. A queued mail may still rise to 3. Mail that the first release sent has none. */
  level?: Level
  /** What it says, from `sent` and `thread`. It has none once it is deleted, nor if it is a wrapper, the store was over half full, or the first release sent it. */
  content?: Json
  /** The names of the files that went with it, if any, from `sent` and `thread`. */
  filenames?: string[]
  /** Only its recipient and its state are still kept. */
  deleted?: true
  /** Set if it was delivered in ALF's weaker sense: a URL or a socket took it, and nobody signed for it. */
  transport?: 'http' | 'websocket'
  /** In epoch milliseconds. */
  sentAt: number
  expiresAt: number
  /** Why it failed, or what it last waited for. */
  reason?: MailRefusalReason | 'not_found' | 'unreachable'
  message?: string
}

/** What has become of the mail that carries something, such as an invitation. */
export type Delivery = Pick<SentMail, 'state' | 'reason' | 'message'>

export interface Resolution {
  did: string
  card: Card
  /** For an agent outside the mesh, the URLs at which it takes mail. */
  addresses: string[]
  mailboxes: string[]
  attestations: Inspected[]
  /** `cache` means that nobody else had it just now. */
  source: 'self' | 'peer' | 'dht' | 'url' | 'cache'
  /** An agent outside the mesh signs no record, so its `version` is 0 and its `signature` is empty. */
  record: AgentRecord
}

/** @throws {RookeryError} the reason for which the mail was not delivered, if it has failed. */
export function throwIfFailed({ state, reason = 'rejected', message = '' }: Delivery): void {
  if (state === 'failed') throw new RookeryError(reason, message)
}

export function deliveryOf({ state, reason, message }: Delivery): Delivery {
  return { state, ...(reason && { reason }), ...(message && { message }) }
}

export function isUnderWay(delivery: Delivery | undefined): boolean {
  return delivery?.state === 'queued' || delivery?.state === 'held'
}
