// What the leader does as time passes: it ends leases that were not renewed, and makes a block when a delay or deadline is over.
import { env, type Timer } from '../../core/env.js'
import { type Lease, leaseKey } from '../../protocol/team/leases.js'
import type { Copy } from './record/copy.js'
import type { SeatDriver } from './record/seat.js'
import type { Writer } from './record/writer.js'

const LOOK_MS = 250
/** A leader whose timer is this late has been stalled, and could not have taken renewals. */
const STALL_MS = 1500
const LONGEST_WAIT_MS = 60_000

interface Parts {
  copy: Copy
  seat: SeatDriver
  writer: Writer
  signal: AbortSignal
}

export class Timekeeper {
  readonly #parts: Parts
  /** For each lease, when it ends by the steady clock. It counts from when this leader first saw its last renewal. */
  #ends = new Map<string, { renewedIn: number; at: number }>()
  #term = -1
  #timer: { at: number; timer: Timer } | undefined
  #isTicking = false

  constructor(parts: Parts) {
    this.#parts = parts
    parts.copy.listen({ onRun: () => this.#plan() })
    parts.signal.addEventListener('abort', () => env.clearTimer(this.#timer?.timer))
  }

  #plan(): void {
    const { copy, seat, signal } = this.#parts
    const { leases, dueAt } = copy.rules
    if (!seat.isLeader || signal.aborted || (leases.size === 0 && dueAt === Infinity)) return
    const untilDue = this.#isTicking ? LOOK_MS : Math.max(1, dueAt - copy.time)
    const ms = Math.min(untilDue, leases.size > 0 ? LOOK_MS : LONGEST_WAIT_MS)
    const at = env.monotonic() + ms
    if (this.#timer && this.#timer.at <= at) return
    env.clearTimer(this.#timer?.timer)
    this.#timer = { at, timer: env.setTimeout(() => this.#look(at), ms) }
  }

  #look(plannedAt: number): void {
    const { copy, seat, writer } = this.#parts
    const now = env.monotonic()
    this.#timer = undefined
    if (!seat.isLeader) return
    // After an election or a stall every lease gets its full length again, so an outage expires nobody.
    const known = seat.raft.term === this.#term && now - plannedAt < STALL_MS ? this.#ends : undefined
    this.#term = seat.raft.term
    this.#ends = new Map()
    for (const lease of copy.rules.leases.all()) {
      const key = leaseKey(lease.kind, lease.name)
      const seen = known?.get(key)
      const end =
        seen?.renewedIn === lease.renewedIn ? seen : { renewedIn: lease.renewedIn, at: now + lease.ms }
      this.#ends.set(key, end)
      if (end.at <= now) this.#expire(lease, end)
    }
    if (copy.rules.dueAt <= copy.time && !this.#isTicking) {
      this.#isTicking = true
      const done = (): void => {
        this.#isTicking = false
        this.#plan()
      }
      writer.write({ op: 'tick' }).then(done, done)
    }
    this.#plan()
  }

  #expire({ kind, name, renewedIn }: Lease, end: { at: number }): void {
    end.at = Infinity
    const tryAgain = (): void => {
      end.at = 0
    }
    this.#parts.writer
      .write({ op: 'expire', kind, name, renewedIn, term: this.#term })
      .then(tryAgain, tryAgain)
  }
}
