// Keeps a lease alive from the caller's process, so that it ends soon after that process does.

import { env, type Timer } from '../../core/env.js'
import type { Caller } from '../../core/library/client.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { CLIENT_PREFIX } from '../../protocol/team/owners.js'
import type { teamOperations } from './operations.js'

/** The lease of a worker, and of a lock that the library holds. A holder that dies is replaced after about this long. */
export const RENEWED_LEASE_MS = 15_000
/** A hold that is shorter than this needs nobody to watch it. */
const WATCH_AFTER_MS = 200
const RETRY_MS = 250

/** Whether a call may succeed if it is made again. */
export function isPassing(error: unknown): boolean {
  return ['no_quorum', 'outcome_unknown', 'busy', 'timeout'].includes(codeOf(error) as string)
}

/** Names a library client, which is the owner of what it claims and locks. */
export function newOwner(): string {
  return CLIENT_PREFIX + env.randomBytes(4).toString('hex')
}

export interface HoldTerms {
  leaseMs: number
  /** How much of the first lease is left. */
  leftMs: number
  /** Undefined if the lease cannot be renewed. */
  renew: (() => Promise<unknown>) | undefined
  lease: { kind: 'task' | 'lock'; name: string; token: number }
}

export class Hold {
  readonly #link: Caller<typeof teamOperations>
  #terms: HoldTerms
  readonly #lost = new AbortController()
  #watching: AbortController | undefined
  /** By the steady clock. It counts from when the last renewal was sent, so it is never later than the leader's. */
  #endsAt: number
  #timer: Timer | undefined
  #endTimer: Timer | undefined
  #isEnded = false
  #isInUse = true

  constructor(link: Caller<typeof teamOperations>, terms: HoldTerms) {
    this.#link = link
    this.#terms = terms
    this.#endsAt = env.monotonic() + terms.leftMs
    this.#timer = env.setTimeout(() => this.#watch(), Math.min(WATCH_AFTER_MS, terms.leftMs))
    // A grant that took longer than its lease to arrive may already be another's.
    if (terms.leftMs <= 0) this.#giveUp()
  }

  /** Aborts when the lease is lost, or may be. */
  get signal(): AbortSignal {
    return this.#lost.signal
  }

  /** Whether it is no longer renewed. */
  get isEnded(): boolean {
    return this.#isEnded
  }

  /** The work is over. The lease is still renewed until `end`, but `signal` no longer aborts. */
  finishUse(): void {
    this.#isInUse = false
  }

  /** Aborts `signal`, even after `end`. */
  abort(reason: unknown): void {
    if (this.#isInUse) this.#lost.abort(reason)
  }

  /** For when the lease has been given another length by other means. */
  restart(leaseMs: number): void {
    if (leaseMs === this.#terms.leaseMs) return
    this.#terms = { ...this.#terms, leaseMs }
    this.#endsAt = Math.min(this.#endsAt, env.monotonic() + (2 * leaseMs) / 3)
    if (this.#watching) this.#plan()
  }

  /** Stops renewing. With a reason, `signal` aborts. */
  end(reason?: unknown): void {
    if (this.#isEnded) return
    this.#isEnded = true
    env.clearTimer(this.#timer)
    env.clearTimer(this.#endTimer)
    this.#watching?.abort()
    if (reason) this.abort(reason)
  }

  #watch(): void {
    const { lease, renew } = this.#terms
    this.#plan()
    if (!renew) return
    this.#watching = new AbortController()
    this.#link.call('leases.untilLost', lease, this.#watching.signal).then(
      ({ code, message }) => this.end(new RookeryError(code, message)),
      (error) => this.end(error),
    )
  }

  /** It renews when a third of the lease has gone, which leaves time for an election. */
  #plan(): void {
    const { leaseMs, renew } = this.#terms
    const leftMs = this.#endsAt - env.monotonic()
    env.clearTimer(this.#timer)
    env.clearTimer(this.#endTimer)
    this.#endTimer = env.setTimeout(() => this.#giveUp(), leftMs)
    if (renew) this.#timer = env.setTimeout(() => this.#renew(renew), leftMs - (2 * leaseMs) / 3)
  }

  #giveUp(): void {
    this.end(
      new RookeryError('lease_expired', `The lease of ${this.#terms.lease.name} was not renewed in time.`),
    )
  }

  async #renew(renew: () => Promise<unknown>): Promise<void> {
    const sentAt = env.monotonic()
    try {
      await renew()
      this.#endsAt = sentAt + this.#terms.leaseMs
      if (!this.#isEnded) this.#plan()
    } catch (error) {
      if (!isPassing(error)) this.end(error)
      else if (!this.#isEnded) this.#timer = env.setTimeout(() => this.#renew(renew), RETRY_MS)
    }
  }
}
