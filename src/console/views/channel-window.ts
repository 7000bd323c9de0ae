// Chooses the stretch of a channel that its page shows.
import type { Link } from '../../control/link.js'
import { readPages } from '../../core/channels/library.js'
import { allOf } from '../../core/library/following.js'
import { isTalk } from '../../prose/posts.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'

export const POSTS_A_PAGE = 50
/** The most entries that are read in one direction, where nearly all are ballots and receipts. */
const MOST_READ = 1000

/** The entries after a cursor, up to `last`, that hold `posts` posts. There are fewer if they are very large. */
export async function entriesAfter(
  link: Link,
  channel: string,
  after: number,
  last: number,
  posts: number,
): Promise<Entry[]> {
  const isEnough = enough(posts)
  const entries: Entry[] = []
  for (let cursor = after; cursor < last; ) {
    const page = await link.call('channels.page', { channel, after: cursor, limit: POSTS_A_PAGE })
    for (const entry of page) {
      if (entry.storedSeq > last) return entries
      entries.push(entry)
      if (isEnough(entry)) return entries
    }
    cursor = page.at(-1)?.storedSeq ?? last
  }
  return entries
}

/** The same, going back from `last`. They are still oldest first. */
export async function entriesUpTo(
  link: Link,
  channel: string,
  last: number,
  posts: number,
): Promise<Entry[]> {
  const isEnough = enough(posts)
  const entries: Entry[] = []
  for (let before = last + 1; ; ) {
    const page = await allOf(readPages(link, channel, { limit: POSTS_A_PAGE }, before))
    for (const entry of page.toReversed()) {
      entries.unshift(entry)
      if (isEnough(entry)) return entries
    }
    if (!page[0]) return entries
    before = page[0].storedSeq
  }
}

/** Gives a function that counts each entry, and says when to stop. */
function enough(posts: number): (entry: Entry) => boolean {
  let [left, read, bytes] = [posts, 0, 0]
  return (entry): boolean => {
    left -= Number(isTalk(entry))
    bytes += JSON.stringify(entry.envelope.payload).length
    return left <= 0 || ++read === MOST_READ || bytes > LIMITS.pageBytes
  }
}
