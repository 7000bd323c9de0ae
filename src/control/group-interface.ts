import type { Group, GroupMessage, GroupPost } from '../features/groups/reports.js'
import type { SentMail } from '../features/mail/reports.js'
import type { WaitAtMost } from './mail-interface.js'

/** A group is named by its name, its id, or a unique prefix of that. */
export interface Groups {
  /**
   * In the default mode, `shared-key`, only members can read. With `trusted-relay`, this agent becomes the
   * group: every mail that a member sends it goes to the others, who may be any ALF agents.
   */
  create(name: string, options?: { mode?: Group['mode'] }): Promise<Group>
  /** Mails an invitation, and waits up to 5 s for it to get out. `url` is the inbox of an agent outside the mesh. */
  invite(group: string, agent: string, options?: WaitAtMost & { url?: string }): Promise<SentMail>
  /** Consents, and waits up to 10 s to be admitted. If the owner is away, the state stays `joining` until it is back. */
  accept(group: string, options?: WaitAtMost): Promise<Group>
  /** Removes a member and changes the key, or withdraws an invitation. Only the owner can. */
  remove(group: string, agent: string): Promise<Group>
  /** Leaves, or declines an invitation. What was readable stays so. */
  leave(group: string): Promise<Group>
  /** With open invitations, and the groups that this agent is no longer in. */
  list(): Promise<Group[]>
  show(group: string): Promise<Group>
  /** `content` is text, or a JSON object or array. Resolves once it is on disk. It needs no peer. */
  post(group: string, content: unknown): Promise<GroupPost>
  /** Oldest first, and by default all. `limit` without `after` gives the newest. */
  read(group: string, options?: { after?: number; limit?: number }): Promise<GroupMessage[]>
  /** As `channels.follow`: without `after`, only new messages are yielded. */
  follow(
    group: string,
    options?: { after?: number; signal?: AbortSignal },
  ): AsyncIterableIterator<GroupMessage>
}
