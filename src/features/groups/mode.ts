// What the two kinds of group have in common.

import type { Core } from '../../core/core.js'
import type { Json } from '../../protocol/json.js'
import type { MailService } from '../mail/service.js'
import type { GroupStore } from './group-store.js'
import type { Group, GroupPost } from './reports.js'
import type { Line, Transcripts } from './transcripts.js'

export interface GroupParts
  extends Pick<Core, 'key' | 'store' | 'channels' | 'amendments' | 'finder' | 'alfNetwork' | 'warn'> {
  mail: MailService
  groupStore: GroupStore
  transcripts: Transcripts
  /** Aborts when the node stops. */
  stopping: AbortSignal
}

export interface RosterView extends Pick<Group, 'version' | 'members'> {
  /** Whether this agent has been removed since it last accepted an invitation. */
  isRemoved: boolean
}

/** One group, in one of the two modes. Calls must not overlap, except those of `isValid` and `messageAt`. */
export interface Mode {
  readonly roster: RosterView
  /** Reads what has arrived. If this agent is the owner, it also acts on requests to join and leave. */
  catchUp(): Promise<void>
  consent(ticket: string): Promise<void>
  leave(): Promise<void>
  remove(member: string): Promise<void>
  /** Resolves when the next call may come. `done` resolves when the post is on disk. */
  post(content: Json): Promise<{ done: Promise<GroupPost> }>
  /** `typed` is the id of a message of this agent's, the start of that, or its cursor. */
  retract(typed: string): Promise<GroupPost>
  isValid(line: Line): boolean
  /** Undefined if it has been retracted or deleted, or a repair has dropped it. */
  messageAt(line: Line): Promise<GroupPost | undefined>
}
