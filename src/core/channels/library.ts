// The library's channels.
import { codeOf, isRefusal, type Refusal, RookeryError } from '../../protocol/errors.js'
import { checkJson, isJsonObject, type JsonObject } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { AuditReport } from '../../protocol/swarmrelay/audit.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { type Caller, type Client, withOptions } from '../library/client.js'
import { allOf, following } from '../library/following.js'
import { asPayload } from '../library/plain-json.js'
import type { Blocking, ChannelStatus, ImportReport, JoinOptions } from '../reports.js'
import type { channelOperations } from './operations.js'
import type { Hit } from './search.js'

/** @internal */
export const NEWEST_BY_DEFAULT = 50

/** A channel's name is trimmed and lower-cased, loses a leading `#`, and has its accents composed. */
export interface Channels {
  /** Starts receiving the channel, with all its history. It stays joined across restarts. */
  join(channel: string, options?: JoinOptions): Promise<ChannelStatus>
  /** Stops receiving and serving the channel. What is stored can still be read. */
  leave(channel: string): Promise<ChannelStatus>
  /** The joined channels; with `all`, those that were left too. */
  list(options?: { all?: boolean }): Promise<ChannelStatus[]>
  /**
   * Signs any JSON value, and resolves once it is on disk. It needs no peer, and joins the channel
   * if need be. Calls may overlap: they share flushes, and keep their order.
   */
  post(channel: string, payload: unknown, options?: PostOptions): Promise<Entry>
  /**
   * Takes back a post of this agent's, with its corrections. In a team, an admin can take back anyone's. Every Rookery node
   * that gets the retraction drops the post, but stock peers, older nodes, bridges and backups may keep a copy.
   */
  retract(channel: string, id: string): Promise<Entry>
  /** Stored entries, oldest first. Rejects with `unknown_channel` if it was never joined, or `stale_cursor`. */
  read(channel: string, options?: ReadOptions): Promise<Entry[]>
  /**
   * Yields entries as they are stored, this node's own too. A slow reader misses nothing. It ends
   * at `signal` or `close`, and throws `not_running` if the node stops in any other way.
   */
  follow(channel: string, options?: FollowOptions): AsyncIterableIterator<Entry>
  /** The newest entries whose payload holds every word of `text`, whatever the letter case or accents. A word that ends in `*` is a prefix. */
  search(text: string, options?: SearchOptions): Promise<Entry[]>
  /** Verifies and stores entries from elsewhere, and joins their channels. A bad one does not stop the rest. */
  import(entries: readonly unknown[]): Promise<ImportReport>
  /** Verifies every stored entry again, and reports gaps and reuse in each author's counter. */
  audit(channel: string): Promise<AuditReport>
  /** Deletes what an agent has posted, but for its part in others' polls and tasks, and keeps nothing that it posts from now on. */
  block(agent: string): Promise<Blocking>
  /** Its entries are fetched again, from peers that have them. */
  unblock(agent: string): Promise<{ agentId: string }>
  /** Agent ids. */
  blocked(): Promise<string[]>
}

export interface PostOptions {
  /** The envelope's type. `intel` by default. */
  type?: string
  /** A post's id, or a unique prefix of it. It is signed, as `payload.inReplyTo`. */
  replyTo?: string
  /** The id of a post of this agent's, which this one corrects. The old text stays in the log. */
  replaces?: string
}

export interface ReadOptions {
  /** A `storedSeq`; 0 is the start. Without it, the newest `limit` are read. */
  after?: number
  /** By default everything after `after`, or else 50. */
  limit?: number
}

export interface FollowOptions {
  /** A `storedSeq`; 0 replays all history first. Without it, only new entries are yielded. */
  after?: number
  signal?: AbortSignal
}

export interface SearchOptions {
  /** By default, every stored channel. */
  channel?: string
  /** 20 by default. */
  limit?: number
}

/** @internal */
export function channelsLibrary(client: Client<typeof channelOperations>): Channels {
  const { call, method, closing } = client
  return {
    join: method('channels.join', ['channel']),
    leave: method('channels.leave', ['channel']),
    list: method('channels.list'),
    search: withOptions({ 1: { channel: true, limit: true } }, (text, options) =>
      allOf(searchPages(client, text, options)),
    ),
    retract: method('channels.retract', ['channel', 'id']),
    audit: method('channels.audit', ['channel']),
    block: method('channels.block', ['agent']),
    unblock: method('channels.unblock', ['agent']),
    blocked: method('channels.blocked'),
    post: method('channels.post', ['channel', 'payload'], ({ payload }) => ({ payload: asPayload(payload) })),
    import: (entries) => importEntries(client, entries),
    read: withOptions({ 1: { after: true, limit: true } }, (channel, options = {}) =>
      allOf(readPages(client, channel, options)),
    ),
    follow: withOptions({ 1: { after: true, signal: true } }, (channel, { after, signal } = {}) => {
      const pageAfter = async (cursor: number): Promise<[Entry[], number]> => {
        const entries = await call('channels.page', { channel, after: cursor, wait: true }, signal)
        return [entries, entries.at(-1)?.storedSeq ?? cursor]
      }
      const start = after === undefined ? call('channels.tip', { channel }) : Promise.resolve(after)
      return following(start, pageAfter, signal, closing)
    }),
  }
}

/** @internal What `read` returns, a page at a time. With `before`, it is as if the log ended there. */
export async function* readPages(
  link: Caller<typeof channelOperations>,
  channel: string,
  { after, limit }: ReadOptions,
  before = Infinity,
): AsyncGenerator<Entry[]> {
  for (const [name, value] of Object.entries({ after, limit })) {
    if (value !== undefined && !(Number.isSafeInteger(value) && value >= 0)) {
      throw new RookeryError('invalid_input', `${name}: expected a whole number from 0`)
    }
  }
  const last = Math.min(await link.call('channels.tip', { channel }), before - 1)
  let left = limit ?? (after === undefined ? NEWEST_BY_DEFAULT : Infinity)
  let cursor = after ?? (await link.call('channels.cursorBefore', { channel, last, limit: left }))
  // A cursor that is past the end is sent too, for the node to refuse.
  while (left > 0 && cursor !== last) {
    const read = await link.call('channels.page', {
      channel,
      after: cursor,
      limit: Math.min(left, LIMITS.pageEntries),
    })
    const page = read.filter(({ storedSeq }) => storedSeq <= last)
    if (page.length === 0) return
    yield page
    left -= page.length
    cursor = (page.at(-1) as Entry).storedSeq
  }
}

/** @internal What `search` returns, a page at a time. */
export async function* searchPages(
  link: Caller<typeof channelOperations>,
  text: string,
  { channel, limit }: SearchOptions = {},
): AsyncGenerator<Entry[]> {
  const query = { text, channel, limit }
  const hits = await hitsOf(link, query)
  if (!hits) yield await link.call('channels.search', query)
  while (hits?.length) {
    const { entries, count } = await link.call('channels.readHits', { hits })
    hits.splice(0, count)
    if (entries.length > 0) yield entries
  }
}

/** @internal One page of what `search` returns, from `offset`. `hasMore` says that large entries have cut it short. */
export async function searchPage(
  link: Caller<typeof channelOperations>,
  query: SearchOptions & { text: string },
  offset = 0,
): Promise<{ entries: Entry[]; hasMore: boolean }> {
  const hits = (await hitsOf(link, query))?.slice(offset)
  if (!hits) return { entries: (await link.call('channels.search', query)).slice(offset), hasMore: false }
  const { entries, count } = await link.call('channels.readHits', { hits })
  return { entries, hasMore: count < hits.length }
}

/** Undefined if the node is of an earlier version, which has only `channels.search`. That also repeats any refusal of the query. */
function hitsOf(
  link: Caller<typeof channelOperations>,
  query: SearchOptions & { text: string },
): Promise<Hit[] | undefined> {
  return link.call('channels.hits', query).catch((error) => {
    if (codeOf(error) !== 'invalid_input') throw error
    return undefined
  })
}

/** @internal Whether the log holds an entry before this storedSeq. */
export async function hasEarlier(
  link: Caller<typeof channelOperations>,
  channel: string,
  storedSeq: number,
): Promise<boolean> {
  const last = storedSeq - 1
  return (await link.call('channels.cursorBefore', { channel, last, limit: 1 })) < last
}

async function importEntries(
  link: Caller<typeof channelOperations>,
  entries: readonly unknown[],
): Promise<ImportReport> {
  if (!Array.isArray(entries)) throw new RookeryError('invalid_input', 'entries: expected an array')
  const report: ImportReport = { stored: 0, duplicates: 0, refused: [] }
  let batch: { index: number; entry: unknown }[] = []
  let batchBytes = 0

  async function send(): Promise<void> {
    const { stored, duplicates, refused } = await link.call('channels.import', {
      entries: batch.map(({ entry }) => entry),
    })
    report.stored += stored
    report.duplicates += duplicates
    for (const refusal of refused)
      report.refused.push({ ...refusal, index: batch[refusal.index]?.index ?? -1 })
    batch = []
    batchBytes = 0
  }

  for (const [index, value] of entries.entries()) {
    const packed = pack(value)
    if (isRefusal(packed)) {
      report.refused.push({ index, ...packed })
      continue
    }
    batch.push({ index, entry: packed.entry })
    batchBytes += packed.bytes
    if (batch.length === LIMITS.importBatchEntries || batchBytes > LIMITS.pageBytes) await send()
  }
  if (batch.length > 0) await send()
  report.refused.sort((a, b) => a.index - b.index)
  return report
}

/** The members that matter, or a refusal of what could not cross the socket as it is. */
function pack(value: unknown): { entry: unknown; bytes: number } | Refusal {
  const { envelope, senderPublicKey } = isJsonObject(value) ? value : ({} as JsonObject)
  if (envelope === undefined || typeof senderPublicKey !== 'string') {
    return { reason: 'malformed', message: 'expected an object with "envelope" and "senderPublicKey"' }
  }
  const refusal = checkJson(envelope)
  if (refusal) return refusal
  const entry = { envelope, senderPublicKey }
  const bytes = Buffer.byteLength(JSON.stringify(entry))
  return bytes > LIMITS.inputLineBytes
    ? { reason: 'too_large', message: `the entry has ${bytes} bytes` }
    : { entry, bytes }
}
