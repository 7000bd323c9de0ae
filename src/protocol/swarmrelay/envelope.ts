import { GROUP_ENTRY } from '../groups/names.js'
import type { Json } from '../json.js'

/** A SwarmRelay envelope. Anyone on the way can alter the optional members: they are not signed. */
export interface Envelope {
  /** Chosen by the sender, so not unique: another author may reuse it. */
  id: string
  channel: string
  /** The author's agent id. */
  sender: string
  type: string
  /** The author's own counter in this channel, from 0. */
  sequence: number
  /** The author's clock, in epoch milliseconds. Nothing checks it. */
  timestamp: number
  payload: Json
  checksum: string
  signature: string
  /** Unsigned. Thread on `payload.inReplyTo`, which is signed. */
  replyToId?: string
  encrypted?: boolean
  nonce?: string
  ephemeralPublicKey?: string
  recipientKeys?: Record<string, string>
}

/** An envelope with the key that verifies it: what travels between peers. */
export interface SignedEntry {
  envelope: Envelope
  senderPublicKey: string
}

/** An envelope in a node's log. */
export interface Entry extends SignedEntry {
  /** Its place in this node's copy of the channel, from 1. Other nodes number it differently. */
  storedSeq: number
  /** On a retraction that this node has honoured: the post that it took back, and the id of the post which that one answered. */
  retracts?: { id: string; sender: string; parent?: string }
  /** On a correction: the id of its author's post that it corrects. */
  replaces?: string
  /** On a post or a correction that has been corrected since: the newest correction. */
  replacedBy?: Entry
}

/** Whether there is nothing in it to show or to search for. */
export function isCiphertext({ encrypted, type }: { encrypted?: boolean; type?: string }): boolean {
  return encrypted === true || type === GROUP_ENTRY.message || type === GROUP_ENTRY.roster
}

type SignedFields = Pick<
  Envelope,
  'id' | 'channel' | 'sender' | 'type' | 'sequence' | 'timestamp' | 'checksum'
>

export function signedText({
  id,
  channel,
  sender,
  type,
  sequence,
  timestamp,
  checksum,
}: SignedFields): string {
  return `${id}|${channel}|${sender}|${type}|${sequence}|${timestamp}|${checksum}`
}
