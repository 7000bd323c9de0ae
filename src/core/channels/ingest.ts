// The one way into a log, for gossip, sync and imports alike: shape and limits, then the duplicate
// check, then the signature, then the operator's rules, then the group commit.
// A post of our own is checked as it is signed.
import { isRefusal, type Refusal } from '../../protocol/errors.js'
import type { CheckedEntry, VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { Mutex } from '../async/mutex.js'
import { type Admission, EXPIRED, UNWANTED } from './retention/admission.js'
import { checkSignatures } from './verifiers.js'

/** An entry that has just reached the disk. */
export interface Stored {
  entry: VerifiedEntry
  storedSeq: number
}

type Outcome = 'new' | 'duplicate' | Refusal

/** All but `stored` is known before the flush, so gossip can be forwarded without waiting for the disk. */
export interface Ingestion {
  /** One for each candidate, in order. */
  outcomes: Outcome[]
  /** An author's sequence jumped, so something may have been missed. */
  sawGap: boolean
  /** The new entries, once they and any duplicates are on disk. */
  stored: Promise<Stored[]>
}

/** Batches are verified side by side, and stored in the order in which they came. */
export class Ingest {
  readonly #log: ChannelLog
  readonly #admission: Admission
  readonly #mutex = new Mutex()

  constructor(log: ChannelLog, admission: Admission) {
    this.#log = log
    this.#admission = admission
  }

  /**
   * `candidates` are what `checkEntry` gave.
   * @throws {RookeryError} with nothing queued, if the store takes no more.
   */
  take(candidates: (CheckedEntry | Refusal)[]): Promise<Ingestion> {
    const outcomes = candidates.map((candidate) => this.#screen(candidate))
    const places = [...outcomes.keys()].filter((place) => outcomes[place] === 'new')
    const verdicts = Promise.resolve(
      checkSignatures(places.map((place) => candidates[place] as CheckedEntry)),
    )
    // A failure reaches the caller below, once the earlier batches have been stored.
    verdicts.catch(() => {})
    return this.#mutex.run(async () => this.#store(outcomes, places, await verdicts))
  }

  #screen(candidate: CheckedEntry | Refusal): Outcome {
    if (isRefusal(candidate)) return candidate
    if (candidate.envelope.channel !== this.#log.name)
      return { reason: 'wrong_channel', message: 'signed for another channel' }
    if (this.#log.holds(candidate)) return 'duplicate'
    return candidate.envelope.timestamp < this.#admission.floorOf(this.#log.name) ? EXPIRED : 'new'
  }

  /** It looks for duplicates again, since a copy may have been stored while these were verified. */
  #store(outcomes: Outcome[], places: number[], verdicts: (VerifiedEntry | Refusal)[]): Ingestion {
    const log = this.#log
    const fresh = new Map<string, VerifiedEntry>()
    const unwanted = new Map<string, VerifiedEntry>()
    const heads = new Map<string, number>()
    let sawGap = false

    for (const [index, verdict] of verdicts.entries()) {
      if (isRefusal(verdict) || fresh.has(verdict.identity) || log.holds(verdict)) {
        outcomes[places[index] as number] = isRefusal(verdict) ? verdict : 'duplicate'
        continue
      }
      const { envelope, senderPublicKey, identity } = verdict
      if (!this.#admission.wants(log.name, envelope.sender)) {
        outcomes[places[index] as number] = UNWANTED
        unwanted.set(identity, verdict)
        continue
      }
      const head = heads.get(senderPublicKey) ?? log.authors.headOf(senderPublicKey)
      sawGap ||= envelope.sequence > head + 1
      heads.set(senderPublicKey, Math.max(head, envelope.sequence))
      fresh.set(identity, verdict)
    }

    // If this write fails, so does the append below, and the caller hears of that.
    if (unwanted.size > 0) log.addTombstones([...unwanted.values()]).catch(() => {})
    const entries = [...fresh.values()]
    const stored = log
      .append(entries)
      .then((first) => entries.map((entry, index) => ({ entry, storedSeq: first + index })))
    return { outcomes, sawGap, stored }
  }
}
