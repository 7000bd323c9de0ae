// Reads the conversation in a channel, without the ballots, task steps and receipts between its posts.
import type { Link } from '../control/link.js'
import { NEWEST_BY_DEFAULT, type ReadOptions, readPages } from '../core/channels/library.js'
import { allOf } from '../core/library/following.js'
import type { Entry } from '../protocol/swarmrelay/envelope.js'
import { isTalk, oncePerPost } from './posts.js'

/** How many entries are looked at in one step back. */
const STEP = 100

/** As `readPages`, but `limit` counts only the posts that it gives. */
export async function* talkPages(
  link: Link,
  channel: string,
  { after, limit = after === undefined ? NEWEST_BY_DEFAULT : Infinity }: ReadOptions,
  before = Infinity,
): AsyncGenerator<Entry[]> {
  if (limit === 0) return
  let left = limit
  const isFirst = oncePerPost()
  const start = after ?? (await cursorBeforeLast(link, channel, limit, before))
  for await (const entries of readPages(link, channel, { after: start }, before)) {
    const page = entries.filter(isTalk).filter(isFirst).slice(0, left)
    if (page.length > 0) yield page
    left -= page.length
    if (left === 0) return
  }
}

export async function* onlyTalk(entries: AsyncIterable<Entry>): AsyncGenerator<Entry> {
  for await (const entry of entries) if (isTalk(entry)) yield entry
}

export function talkAmong(entries: Entry[]): Entry[] {
  return entries.filter(isTalk).filter(oncePerPost())
}

async function cursorBeforeLast(link: Link, channel: string, count: number, end: number): Promise<number> {
  for (let [left, before] = [count, end]; ; ) {
    const entries = await allOf(readPages(link, channel, { limit: STEP }, before))
    const talk = entries.filter(isTalk)
    const earliest = talk.at(-left)
    if (earliest) return link.call('channels.cursorBefore', { channel, last: earliest.storedSeq, limit: 1 })
    if (!entries[0]) return 0
    left -= talk.length
    before = entries[0].storedSeq
  }
}
