// libp2p bounds each stream's buffers, and Yamux grants a sender more whether or not anything was read.
// With a thousand streams on each connection that is no bound at all, so this is one for the whole node.
import { LIMITS } from '../protocol/limits.js'

/** The memory that a chunk takes besides its bytes. */
export const CHUNK_COST = 256
/** The connections are added up whenever this much has passed. */
const STEP_BYTES = 4 * 1024 * 1024

export interface Holder {
  /** What has arrived and is not yet read, and what is written and not yet sent. */
  heldBytes(): number
  abort(reason: Error): void
}

export class Backlog {
  readonly holders = new Set<Holder>()
  #passed = 0

  /** Call this for every chunk that arrives or is written. */
  note(bytes: number): void {
    const wasDue = this.#passed >= STEP_BYTES
    this.#passed += bytes
    // Deferred, because a send that is under way would go on with a connection that has ended.
    if (!wasDue && this.#passed >= STEP_BYTES) queueMicrotask(() => this.#shed())
  }

  /** Ends connections until the total fits. The fullest goes first, so a peer that keeps up is spared. */
  #shed(): void {
    this.#passed = 0
    const held = [...this.holders].map((holder) => ({ holder, bytes: holder.heldBytes() }))
    let total = held.reduce((sum, { bytes }) => sum + bytes, 0)
    for (const { holder, bytes } of held.sort((a, b) => b.bytes - a.bytes)) {
      if (total <= LIMITS.backlogBytes) return
      holder.abort(new Error('too much is waiting on this connection'))
      total -= bytes
    }
  }
}
