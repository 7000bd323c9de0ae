// Reads what a node holds, through the library as any agent would.
import type { InboxItem, Json, Rookery, RookeryError } from '../../dist/index.js'
import { type Feed, type Item, NAME_START, type NodeState } from './history.js'

const isName = (content: Json): content is string =>
  typeof content === 'string' && content.startsWith(NAME_START)

/** What the agents wrote is named by its text, and all else by its id. */
const nameOf = (content: Json, id: string): string => (isName(content) ? content : id)

/** Notices of polls and tasks replace each other, so they are left out. */
function noticeOf(item: InboxItem): Item[] {
  if (item.kind !== 'mail' && item.kind !== 'group') return []
  const { content } = item.kind === 'mail' ? item.mail : item.message
  return isName(content) ? [{ cursor: item.cursor, name: content }] : []
}

async function readInbox(node: Rookery, after: number): Promise<Item[]> {
  const { items, cursor, more } = await node.inbox.read({ after })
  return items.flatMap(noticeOf).concat(more ? await readInbox(node, cursor) : [])
}

export async function readFeed(node: Rookery, feed: Feed, after: number): Promise<Item[]> {
  if (feed === 'inbox') return readInbox(node, after)
  if (feed === 'general' || feed === 'business') {
    const entries = await node.channels.read(feed, { after })
    return entries.map(({ storedSeq, envelope }) => ({
      cursor: storedSeq,
      name: nameOf(envelope.payload, envelope.id),
    }))
  }
  const messages = await (feed === 'mail' ? node.mail.list({ after }) : node.groups.read(feed, { after }))
  return messages.map(({ cursor, content, id }) => ({ cursor, name: nameOf(content, id) }))
}

/** A node may have forgotten a channel, a group or that it joined one, and the checks then say what went with it. */
function noneIfLost(error: RookeryError): Item[] {
  if (['unknown_channel', 'not_found', 'not_member'].includes(error.code)) return []
  throw error
}

export async function stateOf(node: Rookery, feeds: Feed[]): Promise<NodeState> {
  const read = await Promise.all(
    feeds.map(async (feed) => [feed, await readFeed(node, feed, 0).catch(noneIfLost)]),
  )
  const channels = await node.channels.list()
  const audits = await Promise.all(channels.map(({ name }) => node.channels.audit(name)))
  const polls = await node.polls.list()
  return {
    did: node.identity.did,
    feeds: Object.fromEntries(read),
    digests: Object.fromEntries(channels.map(({ name, digest }) => [name, digest])),
    reusedSequences: audits.flatMap(({ reuse }) => reuse).length,
    outbox: await node.mail.outbox(),
    tallies: await Promise.all(polls.map(({ pollId }) => node.polls.tally(pollId))),
    tasks: await node.tasks.list(),
  }
}
