import { type Caller, type Client, withOptions } from '../../core/library/client.js'
import { allOf, following } from '../../core/library/following.js'
import { demandStrictJson } from '../../core/library/plain-json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { WaitAtMost } from '../mail/library.js'
import type { mailOperations } from '../mail/operations.js'
import { deliveryOf, type SentMail, throwIfFailed } from '../mail/reports.js'
import type { groupsOperations } from './operations.js'
import type { Group, GroupMessage, GroupPost } from './reports.js'

const RELAY_WAIT_MS = 3000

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
  /**
   * `content` is text, or a JSON object or array. Resolves once it is on disk. It needs no peer. A trusted relay may
   * still refuse it: `mail.sent`, given the post's id, waits for the answer, and `read` shows it as `delivery`.
   */
  post(group: string, content: unknown): Promise<GroupPost>
  /** As `channels.retract`, for a message of this agent's in a shared-key group, by its id or its cursor. */
  retract(group: string, id: string): Promise<GroupPost>
  /** Oldest first, and by default all. `limit` without `after` gives the newest. */
  read(group: string, options?: { after?: number; limit?: number }): Promise<GroupMessage[]>
  /** As `channels.follow`: without `after`, only new messages are yielded. */
  follow(
    group: string,
    options?: { after?: number; signal?: AbortSignal },
  ): AsyncIterableIterator<GroupMessage>
}

/** @internal */
export function groupsLibrary(client: Client<typeof groupsOperations>): Groups {
  const { call, method, closing } = client
  return {
    create: method('groups.create', ['name']),
    invite: method('groups.invite', ['group', 'agent']),
    accept: method('groups.accept', ['group']),
    remove: method('groups.remove', ['group', 'agent']),
    leave: method('groups.leave', ['group']),
    retract: method('groups.retract', ['group', 'id']),
    list: method('groups.list'),
    show: method('groups.show', ['group']),
    post: method('groups.post', ['group', 'content'], ({ content }) => {
      demandStrictJson(content, 'post')
      return { content: structuredClone(content) }
    }),
    read: withOptions({ 1: { after: true, limit: true } }, (group, options = {}) =>
      allOf(groupPages(client, group, options)),
    ),
    follow: withOptions({ 1: { after: true, signal: true } }, (typed, { after, signal } = {}) => {
      const span = call('groups.span', { group: typed })
      const pageAfter = async (cursor: number): Promise<[GroupMessage[], number]> => {
        const input = { group: (await span).id, after: cursor, waitMs: LIMITS.longestWaitMs }
        const { messages, next } = await call('groups.page', input, signal)
        return [messages, next]
      }
      const start = span.then(({ tip }) => after ?? tip)
      return following(start, pageAfter, signal, closing)
    }),
  }
}

/** @internal What `read` returns, a page at a time. */
export async function* groupPages(
  link: Caller<typeof groupsOperations>,
  typed: string,
  { after, limit }: { after?: number; limit?: number },
): AsyncGenerator<GroupMessage[]> {
  const { id: group, start, tip } = await link.call('groups.span', { group: typed, newest: limit })
  let cursor = after ?? (limit === undefined ? 0 : start)
  for (let left = limit ?? Infinity; left > 0; ) {
    const page = await link.call('groups.page', {
      group,
      after: cursor,
      limit: Math.min(left, LIMITS.pageEntries),
    })
    yield page.messages
    left -= page.messages.length
    cursor = page.next
    if (cursor >= tip) return
  }
}

/** @internal The group, if any, whose members would all get a mail from this agent to `did`. */
export async function groupRelayedBy(
  link: Caller<typeof groupsOperations>,
  did: string,
): Promise<Group | undefined> {
  return (await link.call('groups.list', {})).find(
    ({ id, mode, state }) =>
      id === did && mode === 'trusted-relay' && (state === 'member' || state === 'joining'),
  )
}

/**
 * @internal Waits a moment for a trusted relay to take a post.
 * @throws {RookeryError} the reason for which the relay refused it.
 */
export async function untilRelayed(
  link: Caller<typeof mailOperations>,
  post: GroupPost,
  signal?: AbortSignal,
): Promise<GroupPost> {
  if (!post.delivery) return post
  const sent = await link.call('mail.sent', { id: post.id, waitMs: RELAY_WAIT_MS }, signal)
  throwIfFailed(sent)
  return { ...post, delivery: deliveryOf(sent) }
}
