// What the inbox tells its reader. These types are public.
import type { PollSummary } from '../../protocol/polls/reports.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import type { Task } from '../../protocol/tasks/reports.js'
import type { GroupMessage } from '../groups/reports.js'
import type { Mail } from '../mail/reports.js'

/** Something that concerns this agent. A poll or task is given as it stands now. A `poll` awaits its vote, and a `pollEnd` has ended. */
export type InboxItem = { cursor: number } & (
  | { kind: 'mail'; mail: Mail }
  | { kind: 'group'; groupName: string; message: GroupMessage }
  | { kind: 'reply' | 'mention'; entry: Entry }
  | { kind: 'poll'; poll: PollSummary }
  | { kind: 'pollEnd'; poll: PollSummary }
  | { kind: 'task'; task: Task }
)

export interface InboxPage {
  /** Oldest first. */
  items: InboxItem[]
  /** That of the last item. Pass it to `ack` once they are dealt with, or as `after` for the next page. */
  cursor: number
  more: boolean
}
