import type { Blocking, ChannelStatus, ImportReport } from '../core/reports.js'
import { isRefusal, type Refusal, RookeryError } from '../protocol/errors.js'
import { checkJson, isJsonObject, type JsonObject } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import type { AuditReport } from '../protocol/swarmrelay/audit.js'
import type { Entry } from '../protocol/swarmrelay/envelope.js'
import { following } from './following.js'
import type { Channels, FollowOptions, ReadOptions } from './interface.js'
import type { Link } from './link.js'
import { asPayload } from './plain-json.js'

const NEWEST_BY_DEFAULT = 50

/** `closing` aborts when the owner of the link closes it. */
export function channelsOver(link: Link, closing: AbortSignal): Channels {
  return {
    join: (channel, options): Promise<ChannelStatus> => link.call('channels.join', { ...options, channel }),
    block: (agent): Promise<Blocking> => link.call('channels.block', { agent }),
    unblock: (agent): Promise<{ agentId: string }> => link.call('channels.unblock', { agent }),
    blocked: (): Promise<string[]> => link.call('channels.blocked', {}),
    leave: (channel): Promise<ChannelStatus> => link.call('channels.leave', { channel }),
    list: (options): Promise<ChannelStatus[]> => link.call('channels.list', { ...options }),
    search: (text, options): Promise<Entry[]> => link.call('channels.search', { ...options, text }),
    audit: (channel): Promise<AuditReport> => link.call('channels.audit', { channel }),
    import: (entries): Promise<ImportReport> => importEntries(link, entries),
    follow: (channel, options = {}): AsyncIterableIterator<Entry> => follow(link, channel, options, closing),

    async post(channel, payload, options): Promise<Entry> {
      return link.call('channels.post', { ...options, channel, payload: asPayload(payload) })
    },

    async read(channel, options = {}): Promise<Entry[]> {
      const entries: Entry[] = []
      for await (const page of readPages(link, channel, options)) entries.push(...page)
      return entries
    },
  }
}

/** What `read` returns, a page at a time. With `before`, it is as if the log ended there. */
export async function* readPages(
  link: Link,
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

/** Whether the log holds an entry before this storedSeq. */
export async function hasEarlier(link: Link, channel: string, storedSeq: number): Promise<boolean> {
  const last = storedSeq - 1
  return (await link.call('channels.cursorBefore', { channel, last, limit: 1 })) < last
}

function follow(
  link: Link,
  channel: string,
  { after, signal }: FollowOptions,
  closing: AbortSignal,
): AsyncIterableIterator<Entry> {
  const start = after === undefined ? link.call('channels.tip', { channel }) : Promise.resolve(after)
  const pageAfter = async (cursor: number): Promise<[Entry[], number]> => {
    const entries = await link.call('channels.page', { channel, after: cursor, wait: true }, signal)
    return [entries, entries.at(-1)?.storedSeq ?? cursor]
  }
  return following(start, pageAfter, signal, closing)
}

async function importEntries(link: Link, entries: readonly unknown[]): Promise<ImportReport> {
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
