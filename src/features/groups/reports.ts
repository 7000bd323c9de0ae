// What a node tells of groups. These types are public.
import type { Json } from '../../protocol/json.js'
import type { Delivery } from '../mail/reports.js'

export interface Group {
  /** Its DID. That of a trusted-relay group is its owner's. */
  id: string
  /** The owner's text. */
  name: string
  mode: 'shared-key' | 'trusted-relay'
  owner: string
  /** `joining` has accepted, and waits for the owner's next roster. */
  state: 'invited' | 'joining' | 'member' | 'removed' | 'left'
  /** Of the newest roster that this node has. It rises with each change of members. */
  version: number
  /** DIDs, with the owner's. */
  members: string[]
  /** Those who have not answered, unless their invitation has failed. Only the owner knows of them. */
  invited: string[]
  /** What has become of each unanswered invitation's mail. One that has failed stays until it is withdrawn or sent again. */
  invitations: (Delivery & { to: string })[]
  /** What any node can join, to carry a shared-key group unread. */
  channel: string | null
}

export interface GroupMessage {
  /** Chosen by the author. */
  id: string
  group: string
  /** Its place in this node's copy of the group. It only rises, and can skip. */
  cursor: number
  /** The author's DID. */
  from: string
  /** `from` signed this content. False only where a trusted relay passed on what its author had not signed. */
  verified: boolean
  content: Json
  /** The author's clock. */
  sentAt: string
  /** In a trusted-relay group, the mail that brought it. That has its subject and attachments. */
  mail?: string
  /** For what this agent wrote through a trusted relay. No member has it until it is `delivered` to the relay. */
  delivery?: Delivery
  /** This is no message, but says that its author has taken back the one with this id. `content` is then empty. */
  retracted?: true
}

export type GroupPost = Omit<GroupMessage, 'cursor'>
