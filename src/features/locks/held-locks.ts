// The locks that one library client keeps alive. It renews them from its own process, so they end soon after that does.
import type { Client } from '../../core/library/client.js'
import { RookeryError } from '../../protocol/errors.js'
import { Hold, RENEWED_LEASE_MS } from '../team/holding.js'
import type { teamOperations } from '../team/operations.js'
import type { HeldLock, LockOptions } from './library.js'
import type { locksOperations } from './operations.js'
import { lockName } from './paths.js'
import type { Lock } from './reports.js'

export type LocksClient = Client<typeof locksOperations & typeof teamOperations>

export class HeldLocks {
  readonly #client: Pick<LocksClient, 'call' | 'beforeClose'>
  readonly #held = new Map<string, { lock: Lock; hold: Hold }>()

  constructor(client: Pick<LocksClient, 'call' | 'beforeClose'>) {
    this.#client = client
    client.beforeClose(async () => {
      const held = [...this.#held.values()]
      for (const { hold } of held) hold.end(new RookeryError('not_running', 'The node has been closed.'))
      await Promise.allSettled(held.map(({ lock: { name, owner } }) => this.release([name], owner)))
    })
  }

  async acquire(
    names: string[],
    { signal, ttlMs = RENEWED_LEASE_MS, ...options }: LockOptions,
  ): Promise<HeldLock[]> {
    const { locks, leaseLeftMs } = await this.#client.call(
      'locks.acquire',
      { ...options, names, ttlMs },
      signal,
    )
    return locks.map((lock) => {
      const { signal } = this.#keep(lock, ttlMs, leaseLeftMs)
      return Object.defineProperty({ ...lock }, 'signal', { value: signal }) as HeldLock
    })
  }

  async renew(names: string[], owner: string, ttlMs: number | undefined): Promise<Lock[]> {
    const locks = await this.#client.call('locks.renew', { names, owner, ttlMs })
    for (const lock of ttlMs ? locks : []) this.#holdOn(lock)?.restart(ttlMs as number)
    return locks
  }

  async release(names: string[], owner: string): Promise<Lock[]> {
    // Its holder is done with it, so it is no longer renewed even if this call fails.
    const holds = names.flatMap((typed) => {
      const name = lockName(String(typed).trim())
      const hold = this.#holdOn({ name, owner })
      hold?.end()
      if (hold) this.#held.delete(name)
      return hold ?? []
    })
    try {
      return await this.#client.call('locks.release', { names, owner })
    } catch (error) {
      for (const hold of holds) hold.abort(error)
      throw error
    }
  }

  #holdOn({ name, owner }: Pick<Lock, 'name' | 'owner'>): Hold | undefined {
    const known = this.#held.get(name)
    return known?.lock.owner === owner ? known.hold : undefined
  }

  #keep(lock: Lock, leaseMs: number, leftMs: number): Hold {
    const { name, owner, token } = lock
    const known = this.#held.get(name)
    if (known?.lock.token === token) {
      known.hold.restart(leaseMs)
      return known.hold
    }
    const renew = (): Promise<unknown> => this.#client.call('locks.renew', { names: [name], owner, token })
    const hold = new Hold(this.#client, { leaseMs, leftMs, renew, lease: { kind: 'lock', name, token } })
    if (hold.isEnded) return hold
    this.#held.set(name, { lock, hold })
    hold.signal.addEventListener(
      'abort',
      () => this.#held.get(name)?.hold === hold && this.#held.delete(name),
    )
    return hold
  }
}
