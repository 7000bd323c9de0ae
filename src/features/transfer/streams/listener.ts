import { EventEmitter, once } from 'node:events'
import { RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { Session } from './session.js'

/** The streams from some agents that a program has yet to take. They have no credit, and so hold no data. */
export class Listener {
  readonly allowed: string[]
  readonly #backlog: Session[] = []
  readonly #changes = new EventEmitter<{ change: [] }>().setMaxListeners(0)
  #isClosed = false

  constructor(allowed: string[]) {
    this.allowed = allowed
  }

  get isFull(): boolean {
    return this.#backlog.length >= LIMITS.streamBacklog
  }

  add(session: Session): void {
    this.#backlog.push(session)
    this.#changes.emit('change')
  }

  /** @throws {RookeryError} `cancelled` once the listener is closed. */
  async accept(signal: AbortSignal): Promise<Session> {
    for (;;) {
      signal.throwIfAborted()
      if (this.#isClosed) throw listenerClosed()
      const session = this.#backlog.shift()
      if (session) return session
      await once(this.#changes, 'change', { signal }).catch(() => {})
    }
  }

  close(): void {
    this.#isClosed = true
    for (const session of this.#backlog.splice(0)) session.close()
    this.#changes.emit('change')
  }
}

export function listenerClosed(): RookeryError {
  return new RookeryError('cancelled', 'The listener is closed.')
}
