import type { Client } from '../../core/library/client.js'
import type { inboxOperations } from './operations.js'
import type { InboxPage } from './reports.js'

/** New mail and group messages, replies, mentions, polls that await this agent's vote or have ended, and changes to its tasks. */
export interface Inbox {
  /** Reading moves nothing on. With `waitMs`, an empty page is held back that long. `limit` is 50 by default. */
  read(options?: {
    after?: number
    limit?: number
    waitMs?: number
    signal?: AbortSignal
  }): Promise<InboxPage>
  /** Drops every item up to this cursor, and marks the mail among them as read. */
  ack(cursor: number): Promise<void>
}

/** @internal */
export function inboxLibrary({ method }: Client<typeof inboxOperations>): Inbox {
  return {
    read: method('inbox.read'),
    ack: method('inbox.ack', ['cursor']),
  }
}
