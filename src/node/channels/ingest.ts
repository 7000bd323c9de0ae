// The one way into a log, for gossip, sync and imports alike: shape and limits, then the duplicate
// check, then the signature, then the group commit. A post of our own is checked as it is signed.
import { isRefusal, type Refusal } from '../../protocol/errors.js'
import { type CheckedEntry, checkSignature, type VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import type { ChannelLog } from '../../store/channel-log.js'

/** An entry that has just reached the disk. */
export interface Stored {
  entry: VerifiedEntry
  storedSeq: number
}

/** All but `stored` is known at once, so gossip can be forwarded without waiting for the disk. */
export interface Ingestion {
  /** One for each candidate, in order. */
  outcomes: ('new' | 'duplicate' | Refusal)[]
  /** An author's sequence jumped, so something may have been missed. */
  sawGap: boolean
  /** The new entries, once they and any duplicates are on disk. */
  stored: Promise<Stored[]>
}

/**
 * `candidates` are what `checkEntry` gave.
 * @throws {RookeryError} with nothing queued, if the store takes no more.
 */
export function ingest(log: ChannelLog, candidates: (CheckedEntry | Refusal)[]): Ingestion {
  const fresh = new Map<string, VerifiedEntry>()
  const heads = new Map<string, number>()
  let sawGap = false

  const outcomes = candidates.map((candidate): Ingestion['outcomes'][number] => {
    if (isRefusal(candidate)) return candidate
    const { envelope, senderPublicKey, identity } = candidate
    if (envelope.channel !== log.name)
      return { reason: 'wrong_channel', message: 'signed for another channel' }
    if (fresh.has(identity) || log.holds(candidate)) return 'duplicate'
    const verified = checkSignature(candidate)
    if (isRefusal(verified)) return verified

    const head = heads.get(senderPublicKey) ?? log.headOf(senderPublicKey)
    sawGap ||= envelope.sequence > head + 1
    heads.set(senderPublicKey, Math.max(head, envelope.sequence))
    fresh.set(identity, verified)
    return 'new'
  })

  const entries = [...fresh.values()]
  const stored = log
    .append(entries)
    .then((first) => entries.map((entry, index) => ({ entry, storedSeq: first + index })))
  return { outcomes, sawGap, stored }
}
