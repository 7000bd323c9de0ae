import type { ChannelLog } from '../../../store/channel-log.js'
import { env } from '../../env.js'
import type { Network } from '../../network.js'
import { COMPARE_PROTOCOL, compare, type Listed } from './comparison.js'
import type { SyncMeter } from './meter.js'
import { merged, type Pull, type SyncQueue } from './queue.js'

/** With more pulls than this from one peer, a comparison comes first. */
const FEW_PULLS = 4

/** A pull that a comparison can make needless. */
export interface ComparablePull extends Pull {
  log: ChannelLog
  /** Whether the log is empty, and keeps entries of any age. */
  wantsAll(): boolean
  take(entries: unknown[]): Promise<unknown>
  /** The peer had this digest at some moment after `since`, and so has this node. */
  onSame(digest: string, since: number): void
}

interface Parts {
  network: Network
  queue: SyncQueue
  meter: SyncMeter
  /** The channels that this node and a peer are both in. */
  sharedWith(peer: string): ChannelLog[]
}

/** Stands before the queue. When many channels want a pull from one peer at once, it passes on only those that differ. */
export class SyncBatcher {
  readonly #parts: Parts
  /** By peer and then by channel. A peer is here until its pulls have been passed on. */
  readonly #gathered = new Map<string, Map<string, ComparablePull>>()

  constructor(parts: Parts) {
    this.#parts = parts
  }

  add(pull: ComparablePull): void {
    const { peer, channel } = pull
    const known = this.#gathered.get(peer)
    const pulls = known ?? new Map<string, ComparablePull>()
    pulls.set(channel, merged(pull, pulls.get(channel)))
    this.#gathered.set(peer, pulls)
    if (!known) queueMicrotask(() => void this.#passOn(peer, pulls))
  }

  drop(channel: string): void {
    for (const pulls of this.#gathered.values()) pulls.delete(channel)
    this.#parts.queue.drop(channel)
  }

  async #passOn(peer: string, gathered: Map<string, ComparablePull>): Promise<void> {
    while (gathered.size > 0) {
      const pulls = [...gathered.values()]
      gathered.clear()
      // A node of the first release has no such protocol. The pulls report any other failure themselves.
      const left = pulls.length > FEW_PULLS ? await this.#differing(peer, pulls).catch(() => pulls) : pulls
      for (const pull of left) this.#parts.queue.add(pull)
    }
    this.#gathered.delete(peer)
  }

  async #differing(peer: string, pulls: ComparablePull[]): Promise<ComparablePull[]> {
    const { network, meter, sharedWith } = this.#parts
    const since = env.monotonic()
    const shared = sharedWith(peer)
    const covered = new Set(shared)
    let listed: Listed[] = []
    const differences = await network.streams.open(peer, COMPARE_PROTOCOL, (frames) => {
      // These must be the digests that go into the fingerprint.
      listed = pulls.map(({ log, wantsAll }) => [log.name, log.digest, wantsAll()])
      return meter.measure(frames, (counted) => compare(counted, shared, listed))
    })
    const byPlace = new Map(differences.map((difference) => [difference.at, difference]))
    const outcomes = pulls.map(async (pull, at) => {
      const { digest = listed[at]?.[1], entries = [] } = byPlace.get(at) ?? {}
      if (digest === null) return []
      if (entries.length > 0) await pull.take(entries)
      if (digest !== pull.log.digest || !covered.has(pull.log)) return [pull]
      pull.onSame(digest, since)
      return []
    })
    return (await Promise.all(outcomes)).flat()
  }
}
