import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { wordsOf } from '../../protocol/words.js'
import type { ChannelLog } from '../../store/channel-log.js'

/** Smaller blocks make the word index larger. A search indexes whatever is left before it looks. */
const BLOCK_ENTRIES = 500
/** Indexing waits this long after a commit, which keeps it out of the way of short bursts. */
const INDEX_DELAY_MS = 2000

/** The newest `limit` entries that hold every word of `text`, newest first. */
export async function search(logs: ChannelLog[], text: string, limit: number): Promise<Entry[]> {
  const words = [...wordsOf(text)]
  if (words.length === 0 || words.length > LIMITS.searchWords) {
    throw new RookeryError('invalid_input', `Search for 1 to ${LIMITS.searchWords} words.`)
  }
  let found: Entry[] = []
  for (const log of logs) {
    const entries = await log.entriesAt(await log.words.find(words, limit))
    found = found
      .concat(entries)
      .sort((a, b) => b.envelope.timestamp - a.envelope.timestamp)
      .slice(0, limit)
  }
  return found
}

/** Keeps a log's word index close behind it. Returns a function that stops doing so. */
export function keepIndexed(log: ChannelLog, onError: (error: unknown) => void): () => void {
  let timer: NodeJS.Timeout | undefined
  let isStopped = false

  async function catchUp(): Promise<void> {
    try {
      while (!isStopped && log.words.backlog >= BLOCK_ENTRIES) await log.words.advance()
    } catch (error) {
      if (!isStopped) onError(error)
    }
    timer = undefined
  }

  function check(): void {
    if (log.words.backlog >= BLOCK_ENTRIES) timer ??= setTimeout(catchUp, INDEX_DELAY_MS)
  }

  const stopListening = log.onGrowth(check)
  check()
  return () => {
    isStopped = true
    stopListening()
    clearTimeout(timer)
  }
}
