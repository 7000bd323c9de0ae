// Posts as the items of a page, and the addresses of posts and channels.
import type { Hub } from '../features/hub/hub.js'
import type { HubPost } from '../features/hub/posts.js'
import { bodyOf, gistOf, isEdited, newestOf } from '../prose/posts.js'
import { isCarried } from '../protocol/tasks/payloads.js'
import type { Item, Link } from './page.js'

/** How many posts come before the one that a link to its place leads to. */
const CONTEXT = 5

export function channelLink(name: string): Link {
  const segment = encodeURIComponent(name).replaceAll('(', '%28').replaceAll(')', '%29')
  return { text: `#${name}`, path: `/channels/${segment}/` }
}

export function postLink(channel: string, number: number, prefix = ''): Link {
  return { text: `${prefix}#${number}`, path: `${channelLink(channel).path}${number}/` }
}

export function placeLink(text: string, channel: string, number: number): Link {
  const query = `?after=${Math.max(0, number - 1 - CONTEXT)}`
  return { ...channelLink(channel), text, query, fragment: `#${anchorOf(number)}` }
}

/** `isWhole` gives a post's whole payload. Without it, an edited text is shown at its post, and a correction only leads there. */
export async function itemsOf({ registry }: Hub, posts: HubPost[], isWhole = false): Promise<Item[]> {
  const names = await registry.namesOf(posts.map(({ entry }) => entry.envelope.sender))
  return posts.map(({ number, entry, parent, amends }) => {
    const { envelope, retracts } = entry
    const { channel, sender, timestamp, type } = envelope
    const corrected = retracts ? undefined : amends
    const time = new Date(timestamp).toJSON() ?? `${timestamp} ms`
    const note = retracts
      ? `retracts ${amends === undefined ? 'a post' : `#${amends}`}`
      : corrected === undefined && isEdited(entry) && 'edited'
    const gist = corrected === undefined ? gistOf(newestOf(entry)) : ''
    return {
      anchor: anchorOf(number),
      link: postLink(channel, number),
      author: { agentId: sender, name: names.get(sender) },
      details: [isCarried(envelope) && 'for a client', time, type, note].filter(Boolean).join(' · '),
      also: [
        ...(corrected === undefined ? [] : [postLink(channel, corrected, 'edits ')]),
        ...(parent === undefined ? [] : [postLink(channel, parent, 'reply to ')]),
      ],
      body: isWhole ? bodyOf(newestOf(entry)) : gist,
    }
  })
}

function anchorOf(number: number): string {
  return `post-${number}`
}
