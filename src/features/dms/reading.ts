import { demandCursor } from '../../core/channels/reading.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { idTag } from '../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'
import type { Secret } from './reports.js'

const STEP_ENTRIES = 16

/** Undefined if the entry is not one that the reader should see. */
export type Opener = (entry: Entry) => Pick<Secret, 'payload' | 'unsignedKey'> | undefined

export interface Paging {
  after?: number
  limit: number
}

export function secretOf(
  { envelope, senderPublicKey, storedSeq }: Entry,
  opened: NonNullable<ReturnType<Opener>>,
): Secret {
  const { id, channel, sender, timestamp } = envelope
  return { id, channel, storedSeq, sender, senderPublicKey, timestamp, ...opened }
}

/** Oldest first. Without `after`, the newest. Large ones make the page shorter. */
export async function readSecrets(
  log: ChannelLog,
  open: Opener,
  { after, limit }: Paging,
): Promise<Secret[]> {
  const found: Secret[] = []
  let bytes = 0
  for await (const entry of walk(log, after)) {
    const opened = open(entry)
    if (!opened || (await hasEarlierCopy(log, entry, open))) continue
    bytes += JSON.stringify(opened.payload).length
    if (found.push(secretOf(entry, opened)) === limit || bytes > LIMITS.pageBytes) break
  }
  return after === undefined ? found.reverse() : found
}

/** Forward from `after`, or else back from the tip. */
async function* walk(log: ChannelLog, after: number | undefined): AsyncGenerator<Entry> {
  if (after === undefined) {
    for await (const row of log.backwards()) yield entryOf(row)
    return
  }
  await demandCursor(log, after)
  yield* log.forwards(after, STEP_ENTRIES)
}

/** Whether the message was already shown. A log keeps copies that differ in unsigned members, and several may decrypt. */
async function hasEarlierCopy(
  log: ChannelLog,
  { envelope, storedSeq }: Entry,
  open: Opener,
): Promise<boolean> {
  for await (const rows of log.tagged(idTag(envelope.id))) {
    for (const row of rows) {
      if (row.storedSeq >= storedSeq) return false
      const other = entryOf(row)
      if (other.envelope.signature === envelope.signature && open(other)) return true
    }
  }
  return false
}
