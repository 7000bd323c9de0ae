// An author's newest posts. The log has no index for this, so it is read backwards once, and after that only what is new.
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import { type Entry, isCiphertext } from '../../protocol/swarmrelay/envelope.js'
import { RETRACTION } from '../../protocol/swarmrelay/names.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'

const POSTS = 20
const STEP = 500
const REMEMBERED_AUTHORS = 256

interface Found {
  /** The tip of the log when it was read. */
  tip: number
  /** Newest first. */
  storedSeqs: number[]
}

const remembered = new WeakMap<ChannelLog, Map<string, Found>>()

/** Newest first, without what is encrypted, and without ballots, task steps, receipts and retractions. */
export async function postsBy(logs: ChannelLog[], publicKey: string, signal: AbortSignal): Promise<Entry[]> {
  let newest: Entry[] = []
  for (const log of logs.filter(({ authors }) => authors.headOf(publicKey) >= 0)) {
    const byAuthor = remembered.get(log) ?? new Map<string, Found>()
    const found = await readOn(log, publicKey, byAuthor.get(publicKey) ?? { tip: 0, storedSeqs: [] }, signal)
    if (byAuthor.size >= REMEMBERED_AUTHORS) byAuthor.clear()
    remembered.set(log, byAuthor.set(publicKey, found))
    newest = [...newest, ...(await log.entriesAt(found.storedSeqs))]
      .sort((a, b) => b.envelope.timestamp - a.envelope.timestamp)
      .slice(0, POSTS)
  }
  return newest
}

async function readOn(log: ChannelLog, publicKey: string, known: Found, signal: AbortSignal): Promise<Found> {
  const { tip } = log
  const floor = Math.max(known.tip, tip - LIMITS.authorScanEntries)
  const storedSeqs: number[] = []
  for (let end = tip; end > floor && storedSeqs.length < POSTS; end -= STEP) {
    const found: number[] = []
    for (let after = Math.max(floor, end - STEP); after < end; ) {
      signal.throwIfAborted()
      const rows = await log.rows(after, end - after)
      for (const row of rows)
        if (row.storedSeq <= end && row.wire.includes(publicKey) && isPostBy(entryOf(row), publicKey))
          found.unshift(row.storedSeq)
      after = rows.at(-1)?.storedSeq ?? end
    }
    storedSeqs.push(...found)
  }
  return { tip, storedSeqs: [...storedSeqs, ...known.storedSeqs].slice(0, POSTS) }
}

function isPostBy({ envelope, senderPublicKey }: Entry, publicKey: string): boolean {
  const isStep = (ledgerEntryOf(envelope)?.role ?? 'opening') !== 'opening'
  return senderPublicKey === publicKey && !isStep && !isCiphertext(envelope) && envelope.type !== RETRACTION
}
