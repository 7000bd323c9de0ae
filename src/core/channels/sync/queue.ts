import { LIMITS } from '../../../protocol/limits.js'
import { env } from '../../env.js'

export interface Pull {
  channel: string
  peer: string
  /** Prompted by the peer's own pull, so it must not prompt another. */
  returning: boolean
  /** Calls `progress` whenever it has stored something new. It does not reject. */
  run(returning: boolean, progress: () => void): Promise<void>
}

/** One pull in place of two. It is returning only if both were. */
export function merged<Kind extends Pull>(pull: Kind, earlier: Pull | undefined): Kind {
  return { ...pull, returning: pull.returning && earlier?.returning !== false }
}

/**
 * Decides which pulls run. A channel pulls from one peer at a time, so that what several peers hold
 * is fetched once. No peer can starve the rest: one that stalls loses its turn until it brings something
 * again, one that trickles lets another start now and then, and the peer with the fewest pulls goes first.
 */
export class SyncQueue {
  /** By peer and channel, oldest first. */
  readonly #waiting = new Map<string, Pull>()
  /** The channels that are being pulled, by peer. */
  readonly #running = new Map<string, Set<string>>()
  /** For each channel, the pull whose turn it is. No other starts meanwhile. */
  readonly #active = new Map<string, Pull>()

  add(pull: Pull): void {
    const key = keyOf(pull)
    this.#waiting.set(key, merged(pull, this.#waiting.get(key)))
    if (!this.#active.has(pull.channel)) this.#startNext()
  }

  drop(channel: string): void {
    for (const [key, pull] of this.#waiting) {
      if (pull.channel === channel) this.#waiting.delete(key)
    }
  }

  #startNext(): void {
    while (this.#active.size < LIMITS.syncsAtOnce) {
      const next = this.#mostDeserving()
      if (!next) return
      void this.#run(next)
    }
  }

  #mostDeserving(): Pull | undefined {
    let best: Pull | undefined
    let fewest = Infinity
    for (const pull of this.#waiting.values()) {
      const running = this.#running.get(pull.peer)
      if (this.#active.has(pull.channel) || running?.has(pull.channel)) continue
      if (!running) return pull
      if (running.size >= fewest) continue
      best = pull
      fewest = running.size
    }
    return best
  }

  async #run(pull: Pull): Promise<void> {
    const { peer, channel } = pull
    const running = this.#running.get(peer) ?? new Set()
    this.#waiting.delete(keyOf(pull))
    this.#running.set(peer, running.add(channel))
    this.#active.set(channel, pull)
    const release = (): void => {
      if (this.#active.get(channel) === pull) this.#active.delete(channel)
      this.#startNext()
    }
    const stall = env.setTimeout(release, LIMITS.syncStallMs)
    // This takes the turn from whichever pull has it. Otherwise two peers could pass it between them for ever.
    const rotation = env.setInterval(() => {
      this.#active.delete(channel)
      this.#startNext()
    }, LIMITS.syncTurnMs)
    await pull.run(pull.returning, () => {
      if (this.#active.has(channel) || this.#active.size < LIMITS.syncsAtOnce) this.#active.set(channel, pull)
      stall.refresh()
    })
    env.clearTimer(stall)
    env.clearTimer(rotation)
    running.delete(channel)
    if (running.size === 0) this.#running.delete(peer)
    release()
  }
}

function keyOf({ peer, channel }: Pull): string {
  return `${peer} ${channel}`
}
