// Chooses the member from which this one fetches certified blocks. A member with no seat follows the leader, or one that
// is linked to the leader. A seat gets its blocks from Raft, and fetches only those that it has missed.
import { Backoff } from '../../../core/async/retry.js'
import { sleep } from '../../../core/env.js'
import type { Streams } from '../../../core/network.js'
import { codeOf } from '../../../protocol/errors.js'
import { identityOf } from '../../../protocol/identity.js'
import { hashOf } from '../../../protocol/record/block.js'
import type { StatusMessage } from '../messages.js'
import type { Presence } from '../presence.js'
import type { Copy } from './copy.js'
import { fetchRecord } from './fetching.js'
import type { SeatDriver } from './seat.js'
import { RECORD_PROTOCOL } from './serving.js'

/** A member that has sent a bad block is not followed again for this long. */
const SHUN_MS = 30_000

interface Source {
  key: string
  isLive: boolean
  /** The status that showed it to have something else than this copy has. */
  status?: StatusMessage
}

interface Parts {
  copy: Copy
  presence: Presence
  seat: SeatDriver
  streams: Streams
  signal: AbortSignal
}

export class Follower {
  readonly #parts: Parts
  readonly #tried = new WeakSet<StatusMessage>()
  readonly #shunned = new Set<string>()

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /**
   * Runs until the signal aborts, and then rejects. Any member can claim to have news, and then send none. So such
   * claims are looked into beside the leader's blocks, and cannot hold those up.
   */
  run(): Promise<unknown> {
    return Promise.all([this.#follow(() => this.#liveSource()), this.#follow(() => this.#sourceOfNews())])
  }

  async #follow(choose: () => Source | undefined): Promise<never> {
    const { presence, signal } = this.#parts
    const backoff = new Backoff(20, 2000)
    for (;;) {
      const source = (await presence.changes.until(choose, Boolean, { signal })) as Source
      if (source.status) this.#tried.add(source.status)
      const ended = new AbortController()
      const { via } = presence.route ?? {}
      const isOutdone = (): boolean =>
        !presence.statusOf(source.key) || presence.route?.via !== via || (source.isLive && !choose())
      const end = (): void => ended.abort(new Error('another source is better'))
      presence.changes.until(isOutdone, Boolean, { signal: ended.signal }).then(end, end)

      const before = this.#parts.copy.head
      await this.fetchFrom(source.key, source.isLive, ended.signal, source.status?.position)
      if (ended.signal.aborted || this.#parts.copy.head !== before) backoff.reset()
      else await sleep(backoff.nextMs(), signal)
      end()
    }
  }

  /** Never rejects. If the member's newest position is known, it is asked for that block at least, which shows a conflict. */
  async fetchFrom(key: string, isLive: boolean, ended: AbortSignal, theirs = Infinity): Promise<void> {
    const { copy, streams, presence, signal } = this.#parts
    const { epoch, position } = copy.head
    const ask = {
      team: copy.team,
      has: { epoch, origin: copy.origin, position: Math.min(position, theirs - 1) },
      isLive,
    }
    // With `AbortSignal.any`, Node would keep something of every fetch for as long as the membership lasts.
    const either = new AbortController()
    const end = (): void => either.abort(signal.reason ?? ended.reason)
    for (const each of [signal, ended]) each.addEventListener('abort', end)
    if (signal.aborted || ended.aborted) end()
    try {
      const talk: Parameters<Streams['open']>[2] = (frames) => fetchRecord(frames, ask, copy)
      await streams.open(identityOf(key).peerId, RECORD_PROTOCOL, talk, either.signal)
    } catch (error) {
      copy.blame(key, error)
      if (codeOf(error) !== 'invalid_record' || !presence.statusOf(key)) return
      this.#shunned.add(key)
      const forgive = (): void => void this.#shunned.delete(key)
      sleep(SHUN_MS, signal).then(forgive, forgive)
    } finally {
      for (const each of [signal, ended]) each.removeEventListener('abort', end)
    }
  }

  #liveSource(): Source | undefined {
    const { copy, presence, seat } = this.#parts
    const via = presence.route?.via
    const isWanted = via && presence.statusOf(via) && !seat.isFed && !copy.halt && !this.#shunned.has(via)
    return isWanted ? { key: via, isLive: true } : undefined
  }

  #sourceOfNews(): Source | undefined {
    const { copy, presence } = this.#parts
    const untried = presence
      .statuses()
      .filter(([key, status]) => !this.#tried.has(status) && !this.#shunned.has(key))
    const sourceOf = (found?: [string, StatusMessage]): Source | undefined =>
      found && { key: found[0], status: found[1], isLive: false }

    const recovered = untried.find(([, { epoch }]) => epoch > copy.head.epoch)
    if (recovered || copy.halt) return sourceOf(recovered)
    const peers = untried.filter(([, { epoch }]) => epoch === copy.head.epoch)
    const differing = peers.find(([, { origin, position, hash }]) => {
      const ours = copy.replica.headerAt(position)
      return origin !== copy.origin || (ours && hashOf(ours) !== hash)
    })
    if (differing || this.#liveSource()) return sourceOf(differing)
    return sourceOf(peers.find(([, { position }]) => position > copy.head.position))
  }
}
