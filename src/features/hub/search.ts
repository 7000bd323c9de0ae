// A SwarmRelay hub matches any part of a post's text. Here that holds for the newest posts. The word
// index finds posts of any age by the rules of every other search, so that no query reads a whole log.
import { codeOf } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { hasUnspacedScript, termsOf } from '../../protocol/words.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'
import type { RecordIndex } from './record-index.js'

/** The index knows no types and no order of words, so it is asked for more than are wanted. */
const OVERFETCH_FACTOR = 5

/**
 * The newest `intel` posts in the record whose payload holds the words of `query`, or its very text in
 * any letter case. If there are more than `limit`, those that hold its very text are preferred.
 */
export async function searchRecord(
  record: RecordIndex,
  logs: ChannelLog[],
  query: string,
  limit: number,
): Promise<Entry[]> {
  const needle = JSON.stringify(query).slice(1, -1).toLowerCase()
  // In an unspaced script, the index already finds any part of a text, and it does not cut characters in two.
  const takesAnyText = !hasUnspacedScript(query)
  const isLiteral = ({ envelope }: Entry): boolean =>
    takesAnyText && JSON.stringify(envelope.payload).toLowerCase().includes(needle)
  const isListed = ({ envelope: { id, channel, type }, storedSeq }: Entry): boolean => {
    const position = type === 'intel' ? record.positionOf(id) : undefined
    return position?.channel === channel && position.logSeq === storedSeq
  }
  const newest = (entries: Entry[]): Entry[] =>
    entries.sort((a, b) => b.envelope.timestamp - a.envelope.timestamp).slice(0, limit)

  const terms = termsOf(query)
  const bytes = LIMITS.hubScanBytes / logs.length
  let literal: Entry[] = []
  let others: Entry[] = []
  for (const log of logs) {
    const recent = takesAnyText ? await scan(log, needle, bytes) : { entries: [], end: log.tip }
    const indexed = (await lookUp(log, terms, OVERFETCH_FACTOR * limit, bytes)).filter(isListed)
    const older = indexed.filter(({ storedSeq }) => storedSeq <= recent.end)
    literal = newest([...literal, ...[...recent.entries.filter(isListed), ...older].filter(isLiteral)])
    others = newest([...others, ...indexed.filter((entry) => !isLiteral(entry))])
  }
  return newest([...literal, ...others].slice(0, limit))
}

/** A hub's answer has no way to say that a search is too broad, so it gives what was found by then. */
async function lookUp(log: ChannelLog, terms: string[], limit: number, bytes: number): Promise<Entry[]> {
  const found: Entry[] = []
  if (terms.length === 0) return found
  try {
    for await (const entry of log.words.matches(terms, bytes)) if (found.push(entry) === limit) break
  } catch (error) {
    if (codeOf(error) !== 'limit_exceeded') throw error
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
