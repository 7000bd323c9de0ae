import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { termsOf } from '../../protocol/words.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { WordIndex } from '../../store/word-index.js'
import { Debouncer } from '../async/debouncer.js'

/** The index waits for this many entries, since a smaller block would take too many keys for what it holds. A search indexes whatever is left before it looks. */
const SMALLEST_BLOCK = 2048
/** It also starts once the waiting entries have this many bytes, however few they are. */
const SMALLEST_BLOCK_BYTES = 1024 * 1024
/** A backlog of fewer entries is not worth measuring. */
const FEWEST_TO_MEASURE = 4

/** Where an entry that matches is stored. */
export interface Hit {
  channel: string
  storedSeq: number
}

/**
 * The newest `limit` entries that hold every word of `text`, newest first. It keeps none of them in memory.
 * @throws {RookeryError} `invalid_input` or `limit_exceeded`.
 */
export async function findHits(logs: ChannelLog[], text: string, limit: number): Promise<Hit[]> {
  const terms = searchTerms(text)
  let found: (Hit & { timestamp: number })[] = []
  for (const log of logs) {
    let count = 0
    for await (const { storedSeq, envelope } of log.words.matches(terms, LIMITS.searchBytes)) {
      found.push({ channel: log.name, storedSeq, timestamp: envelope.timestamp })
      if (++count === limit) break
    }
    found = found.sort((a, b) => b.timestamp - a.timestamp).slice(0, limit)
  }
  return found.map(({ channel, storedSeq }) => ({ channel, storedSeq }))
}

/** The entries of the first hits, until they have `mostBytes`. `count` is how many hits that took, with any whose entry has gone. */
export async function readHits(
  logOf: (channel: string) => ChannelLog,
  hits: Hit[],
  mostBytes: number,
): Promise<{ entries: Entry[]; count: number }> {
  const entries: Entry[] = []
  let [count, bytes] = [0, 0]
  for (const { channel, storedSeq } of hits) {
    if (bytes >= mostBytes) break
    count++
    const log = logOf(channel)
    for (const row of storedSeq <= log.tip ? await log.rowsAt([storedSeq]) : []) {
      entries.push(log.parse(row))
      bytes += Buffer.byteLength(row.wire)
    }
  }
  return { entries, count }
}

/** As `findHits`, but it gives the entries, all at once. */
export async function search(logs: ChannelLog[], text: string, limit: number): Promise<Entry[]> {
  const logOf = (channel: string): ChannelLog => logs.find(({ name }) => name === channel) as ChannelLog
  return (await readHits(logOf, await findHits(logs, text, limit), Infinity)).entries
}

/** @throws {RookeryError} `invalid_input`. */
export function searchTerms(text: string): string[] {
  if (text.length > LIMITS.envelopeBytes)
    throw new RookeryError('invalid_input', 'The text to search for is longer than any entry.')
  const terms = termsOf(text)
  if (terms.length > 0 && terms.length <= LIMITS.searchWords) return terms
  throw new RookeryError('invalid_input', `Search for 1 to ${LIMITS.searchWords} words.`)
}

interface Growing {
  readonly tip: number
  words: Pick<WordIndex<unknown>, 'backlog' | 'hasBacklogOf' | 'advance'>
  onGrowth(listener: (added: { length: number }) => void): () => void
}

/** Keeps a log's word index close behind it. Returns a function that stops doing so. */
export function keepIndexed(log: Growing, onError: (error: unknown) => void): () => void {
  let isStopped = false
  const debouncer = new Debouncer(async () => {
    const { tip } = log
    const isDue = async (): Promise<boolean> => {
      const waiting = log.words.backlog - (log.tip - tip)
      if (waiting >= SMALLEST_BLOCK) return true
      return waiting >= FEWEST_TO_MEASURE && log.words.hasBacklogOf(SMALLEST_BLOCK_BYTES)
    }
    try {
      while ((await isDue()) && !isStopped) await log.words.advance()
    } catch (error) {
      if (!isStopped) onError(error)
    }
  })
  const stopListening = log.onGrowth(({ length }) => debouncer.grew(length))
  if (log.words.backlog >= FEWEST_TO_MEASURE) debouncer.grew(0)
  return () => {
    isStopped = true
    stopListening()
    debouncer.stop()
  }
}
