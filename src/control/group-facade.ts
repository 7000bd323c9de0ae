import type { GroupMessage } from '../features/groups/reports.js'
import type { Json } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { following } from './following.js'
import type { Groups } from './group-interface.js'
import type { Link } from './link.js'
import { demandStrictJson } from './plain-json.js'

/** `closing` aborts when the owner of the link closes it. */
export function groupsOver(link: Link, closing: AbortSignal): Groups {
  return {
    create: (name, options) => link.call('groups.create', { ...options, name }),
    invite: (group, agent, { signal, ...options } = {}) =>
      link.call('groups.invite', { ...options, group, agent }, signal),
    accept: (group, { signal, waitMs } = {}) => link.call('groups.accept', { group, waitMs }, signal),
    remove: (group, agent) => link.call('groups.remove', { group, agent }),
    leave: (group) => link.call('groups.leave', { group }),
    list: () => link.call('groups.list', {}),
    show: (group) => link.call('groups.show', { group }),

    async post(group, content): ReturnType<Groups['post']> {
      demandStrictJson(content, 'post')
      return link.call('groups.post', { group, content: structuredClone(content) as Json })
    },

    async read(group, options = {}): Promise<GroupMessage[]> {
      const messages: GroupMessage[] = []
      for await (const page of groupPages(link, group, options)) messages.push(...page)
      return messages
    },

    follow(typed, { after, signal } = {}): AsyncIterableIterator<GroupMessage> {
      const span = link.call('groups.span', { group: typed })
      const pageAfter = async (cursor: number): Promise<[GroupMessage[], number]> => {
        const input = { group: (await span).id, after: cursor, waitMs: LIMITS.longestWaitMs }
        const { messages, next } = await link.call('groups.page', input, signal)
        return [messages, next]
      }
      return following(
        span.then(({ tip }) => after ?? tip),
        pageAfter,
        signal,
        closing,
      )
    },
  }
}

/** What `read` returns, a page at a time. */
export async function* groupPages(
  link: Link,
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
