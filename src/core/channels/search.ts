import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { termsOf } from '../../protocol/words.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { WordIndex } from '../../store/word-index.js'
import { Debouncer } from '../async/debouncer.js'

/** The index waits for this many entries, since a smaller block would take too many keys for what it holds. A search indexes whatever is left before it looks. */
const SMALLEST_BLOCK = 2048

/**
 * The newest `limit` entries that hold every word of `text`, newest first.
 * @throws {RookeryError} `invalid_input` or `limit_exceeded`.
 */
export async function search(logs: ChannelLog[], text: string, limit: number): Promise<Entry[]> {
  const terms = searchTerms(text)
  let found: Entry[] = []
  for (const log of logs) {
    const entries = await log.words.find(terms, limit)
    found = found
      .concat(entries)
      .sort((a, b) => b.envelope.timestamp - a.envelope.timestamp)
      .slice(0, limit)
  }
  return found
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
  words: Pick<WordIndex<unknown>, 'backlog' | 'advance'>
  onGrowth(listener: (added: { length: number }) => void): () => void
}

/** Keeps a log's word index close behind it. Returns a function that stops doing so. */
export function keepIndexed(log: Growing, onError: (error: unknown) => void): () => void {
  let isStopped = false
  const debouncer = new Debouncer(async () => {
    const { tip } = log
    try {
      while (!isStopped && log.words.backlog - (log.tip - tip) >= SMALLEST_BLOCK) await log.words.advance()
    } catch (error) {
      if (!isStopped) onError(error)
    }
  })
  const stopListening = log.onGrowth(({ length }) => debouncer.grew(length))
  if (log.words.backlog >= SMALLEST_BLOCK) debouncer.grew(0)
  return () => {
    isStopped = true
    stopListening()
    debouncer.stop()
  }
}
