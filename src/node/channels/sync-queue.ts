import { LIMITS } from '../../protocol/limits.js'

/** A pull that has stored nothing for this long stops holding others back. */
const PATIENCE_MS = 2000

export interface Pull {
  channel: string
  peer: string
  /** Prompted by the peer's own pull, so it must not prompt another. */
  returning: boolean
  /** Calls `progress` whenever it has stored something new. It does not reject. */
  run(returning: boolean, progress: () => void): Promise<void>
}

/**
 * Decides which pulls run. A channel pulls from one peer at a time, so that what several peers hold
 * is fetched once. A peer that stalls loses its turn until it brings something again, and so cannot starve the rest.
 */
export class SyncQueue {
  /** By peer and channel, oldest first. */
  readonly #waiting = new Map<string, Pull>()
  readonly #running = new Set<string>()
  /** The pull that has the turn, by channel. */
  readonly #turns = new Map<string, Pull>()

  add(pull: Pull): void {
    const key = `${pull.peer} ${pull.channel}`
    const returning = pull.returning && this.#waiting.get(key)?.returning !== false
    this.#waiting.set(key, { ...pull, returning })
    if (!this.#turns.has(pull.channel)) this.#startNext()
  }

  drop(channel: string): void {
    for (const [key, pull] of this.#waiting) {
      if (pull.channel === channel) this.#waiting.delete(key)
    }
  }

  #startNext(): void {
    for (const [key, pull] of this.#waiting) {
      if (this.#turns.size >= LIMITS.syncsAtOnce) return
      if (!this.#turns.has(pull.channel) && !this.#running.has(key)) void this.#run(key, pull)
    }
  }

  async #run(key: string, pull: Pull): Promise<void> {
    this.#waiting.delete(key)
    this.#running.add(key)
    this.#turns.set(pull.channel, pull)
    const giveUpTurn = (): void => {
      if (this.#turns.get(pull.channel) === pull) this.#turns.delete(pull.channel)
      this.#startNext()
    }
    const patience = setTimeout(giveUpTurn, PATIENCE_MS)
    await pull.run(pull.returning, () => {
      this.#turns.set(pull.channel, pull)
      patience.refresh()
    })
    clearTimeout(patience)
    this.#running.delete(key)
    giveUpTurn()
  }
}
