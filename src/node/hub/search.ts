// A SwarmRelay hub matches any part of a post's text. Here that holds for the newest posts, and the
// word index finds the older ones, so that no query reads a whole log.
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { wordsOf } from '../../protocol/words.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'
import type { HubRecord } from './record.js'

/** The index knows no types and no order of words, so it is asked for more than are wanted. */
const SURPLUS = 5

/** The newest `intel` posts in the record whose payload holds `query`, whatever the letter case. */
export async function searchRecord(
  record: HubRecord,
  logs: ChannelLog[],
  query: string,
  limit: number,
): Promise<Entry[]> {
  const needle = JSON.stringify(query).slice(1, -1).toLowerCase()
  const isMatch = ({ envelope: { id, channel, type, payload }, storedSeq }: Entry): boolean => {
    if (type !== 'intel' || !JSON.stringify(payload).toLowerCase().includes(needle)) return false
    const place = record.placeOf(id)
    return place?.channel === channel && place.logSeq === storedSeq
  }
  const words = [...wordsOf(query)].slice(0, LIMITS.searchWords)
  let found: Entry[] = []
  for (const log of logs) {
    const recent = await scan(log, needle, LIMITS.hubScanBytes / logs.length)
    const indexed = words.length > 0 ? await log.words.find(words, SURPLUS * limit) : []
    const older = indexed.filter(({ storedSeq }) => storedSeq <= recent.end)
    found = [...found, ...[...recent.entries, ...older].filter(isMatch)]
      .sort((a, b) => b.envelope.timestamp - a.envelope.timestamp)
      .slice(0, limit)
  }
  return found
}

/** Reads back from the tip until `bytes` are spent. `end` is the newest storedSeq that it did not reach. */
async function scan(
  log: ChannelLog,
  needle: string,
  bytes: number,
): Promise<{ entries: Entry[]; end: number }> {
  const entries: Entry[] = []
  let end = log.tip
  let left = bytes
  for await (const row of log.backwards()) {
    if (row.wire.toLowerCase().includes(needle)) entries.push(entryOf(row))
    end = row.storedSeq - 1
    left -= row.wire.length
    if (left <= 0) break
  }
  return { entries, end }
}
