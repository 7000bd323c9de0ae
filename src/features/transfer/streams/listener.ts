import { Waiter } from '../../../core/async/waiter.js'
import { RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { Session } from './session.js'

/** Queues incoming streams until the program accepts them. They have no credit yet, and so hold no data. */
export class Listener {
  readonly allowed: string[]
  readonly #backlog: Session[] = []
  readonly #changes = new Waiter()
  #isClosed = false

  constructor(allowed: string[]) {
    this.allowed = allowed
  }

  get isFull(): boolean {
    return this.#backlog.length >= LIMITS.streamBacklog
  }

  add(session: Session): void {
    this.#backlog.push(session)
    this.#changes.notify()
  }

  /** @throws {RookeryError} `cancelled` once the listener is closed. */
  async accept(signal: AbortSignal): Promise<Session> {
    const next = (): Session | undefined => this.#backlog.shift()
    const session = await this.#changes.until(next, (found) => found !== undefined || this.#isClosed, {
      signal,
    })
    if (!session) throw listenerClosed()
    return session
  }

  close(): void {
    this.#isClosed = true
    for (const session of this.#backlog.splice(0)) session.close()
    this.#changes.notify()
  }
}

export function listenerClosed(): RookeryError {
  return new RookeryError('cancelled', 'The listener is closed.')
}
