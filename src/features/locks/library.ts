// The library's locks.
import { withOptions } from '../../core/library/client.js'
import { newOwner } from '../team/holding.js'
import { HeldLocks, type LocksClient } from './held-locks.js'
import type { Lock } from './reports.js'

export interface LockOptions {
  /** How long to wait for the names to be free. */
  waitMs?: number
  /** Ends the wait early, with `cancelled`. */
  signal?: AbortSignal
  /** How long the lock outlasts its last renewal. 15 seconds by default. */
  ttlMs?: number
  /** Shown to whoever is refused. */
  reason?: string
  /** Two owners exclude each other, and one owner never excludes itself. By default the owner is this library client. */
  owner?: string
}

export interface HeldLock extends Lock {
  /** Aborts if the lease is lost, or could not be renewed in time. Stop using what the lock protects. */
  readonly signal: AbortSignal
}

/** Locks need a team. A name is a path: `src/net` excludes `src/net/peer.ts`, and not `src/network`. */
export interface Locks {
  /**
   * Takes the lock, and renews it until `release` or `close`. Rejects with `lock_held`, which says who holds it, why and
   * until when, if it is not free within `waitMs`. Several are taken at once or not at all.
   */
  acquire(name: string, options?: LockOptions): Promise<HeldLock>
  acquire(names: string[], options?: LockOptions): Promise<HeldLock[]>
  /** Holds the locks while `work` runs. Each call is an owner of its own, so two calls in one program exclude each other. */
  run<Result>(
    names: string | string[],
    work: (lock: { token: number; signal: AbortSignal }) => Result | Promise<Result>,
    options?: LockOptions,
  ): Promise<Result>
  /** This and `release` reject with `not_holder`, and change nothing in the record, unless the owner holds them all. */
  renew(names: string | string[], options?: { owner?: string; ttlMs?: number }): Promise<Lock[]>
  /** Even if it fails, these locks are no longer renewed. Their `signal` then aborts. */
  release(names: string | string[], options?: { owner?: string }): Promise<Lock[]>
  /**
   * Ends a lock of any owner, whose `signal` then aborts, and gives it as it was. It is for an admin, or for the holder's own
   * member. It rejects with `stale_token` unless the lock still has this `token`, which `list` gives.
   */
  break(name: string, token: number): Promise<Lock>
  /** From this member's copy. */
  list(): Promise<Lock[]>
}

const LOCK_OPTIONS = { waitMs: true, signal: true, ttlMs: true, reason: true, owner: true } as const

/** @internal */
export function locksLibrary(client: LocksClient): Locks {
  const held = new HeldLocks(client)
  const self = newOwner()
  async function acquire(
    names: string | string[],
    options: LockOptions = {},
  ): Promise<HeldLock | HeldLock[]> {
    const locks = await held.acquire([names].flat(), { ...options, owner: options.owner ?? self })
    return Array.isArray(names) ? locks : (locks[0] as HeldLock)
  }
  return {
    acquire: withOptions<typeof acquire>({ 1: LOCK_OPTIONS }, acquire) as Locks['acquire'],
    run: withOptions({ 2: LOCK_OPTIONS }, async (names, work, options = {}) => {
      const owner = options.owner ?? newOwner()
      const locks = await held.acquire([names].flat(), { ...options, owner })
      const signal = AbortSignal.any(locks.map((lock) => lock.signal))
      try {
        return await work({ token: Math.max(...locks.map(({ token }) => token)), signal })
      } finally {
        // If this fails, the lease runs out.
        await held.release([names].flat(), owner).catch(() => {})
      }
    }),
    renew: withOptions({ 1: { owner: true, ttlMs: true } }, (names, { owner = self, ttlMs } = {}) =>
      held.renew([names].flat(), owner, ttlMs),
    ),
    release: withOptions({ 1: { owner: true } }, (names, { owner = self } = {}) =>
      held.release([names].flat(), owner),
    ),
    break: client.method('locks.break', ['name', 'token']),
    list: client.method('locks.list'),
  }
}
