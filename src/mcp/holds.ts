// The tasks and paths that one client holds in a team. This process renews them, so they end soon after the client does.
import type { Link } from '../control/link.js'
import { unlessLate } from '../core/async/deadline.js'
import { Backoff, retry } from '../core/async/retry.js'
import { HeldLocks } from '../features/locks/held-locks.js'
import type { HeldLock, LockOptions } from '../features/locks/library.js'
import { Hold, newOwner, RENEWED_LEASE_MS } from '../features/team/holding.js'
import type { OperationName } from '../node/operations.js'
import { codeOf } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import type { Task } from '../protocol/tasks/reports.js'
import type { Connection } from '../runtime/node-connection.js'

const PARTING_MS = 1000

/** Something that the client held until a moment ago, and did not give up. */
export type Loss = { task: string; isCancelled: boolean } | { path: string }

export class Holds {
  readonly owner = newOwner()
  /** Whoever tells the client takes them out. */
  readonly losses: Loss[] = []
  readonly #connection: Connection
  readonly #tasks = new Map<string, { generation: number; hold: Hold; isEnding: boolean }>()
  readonly #paths = new Map<string, HeldLock>()
  readonly #locks: HeldLocks
  readonly #lastWork: (() => Promise<void>)[] = []
  #isClosed = false

  constructor(connection: Connection) {
    this.#connection = connection
    this.#locks = new HeldLocks({
      call: this.#call,
      beforeClose: (work): void => void this.#lastWork.push(work),
    })
  }

  get tasks(): string[] {
    return [...this.#tasks.keys()]
  }

  get paths(): string[] {
    return [...this.#paths.keys()].sort()
  }

  /** `ask` claims a task of the team on these terms, or finds none. If the call is cancelled, the task is given back. */
  async claim<Claimed extends Task | null>(
    ask: (terms: { owner: string; leaseMs: number }) => Promise<Claimed>,
    signal: AbortSignal,
  ): Promise<Claimed> {
    const sentAt = performance.now()
    const task = await ask({ owner: this.owner, leaseMs: RENEWED_LEASE_MS })
    if (!task) return task
    const hold = this.#keep(task, RENEWED_LEASE_MS - (performance.now() - sentAt))
    whenAborted(signal, () => {
      if (hold.isEnded) return
      hold.end(signal.reason)
      // If this fails, the lease runs out.
      this.#call('tasks.release', { task: task.id, generation: task.generation, unused: true }).catch(
        () => {},
      )
    })
    return task
  }

  /** `end` hands the task in, or gives it up. If that fails, the task is still held. */
  async finish<Result>(
    id: string,
    end: (claim: { task: string; owner: string; generation?: number }) => Promise<Result>,
  ): Promise<Result> {
    const held = this.#tasks.get(id)
    if (held) held.isEnding = true
    try {
      const result = await end({ task: id, owner: this.owner, generation: held?.generation })
      held?.hold.end()
      return result
    } finally {
      if (held) held.isEnding = false
      if (held?.hold.isEnded && this.#tasks.get(id) === held) this.#tasks.delete(id)
    }
  }

  /** If the call is cancelled, what it has added is released. */
  async reserve(
    paths: string[],
    options: Pick<LockOptions, 'reason' | 'waitMs'> & { signal: AbortSignal },
  ): Promise<void> {
    for (const lock of await this.#locks.acquire(paths, { ...options, owner: this.owner })) {
      const { name, signal } = lock
      if (this.#paths.get(name)?.signal === signal) continue
      this.#paths.set(name, lock)
      whenAborted(signal, () => {
        if (this.#paths.get(name) === lock && this.#paths.delete(name)) this.#lose({ path: name })
      })
      whenAborted(options.signal, () => {
        if (this.#paths.get(name) !== lock) return
        this.#lose({ path: name })
        this.release([name]).catch(() => {})
      })
    }
  }

  async release(paths: string[]): Promise<void> {
    for (const path of paths) this.#paths.delete(path)
    // Each is released by itself, since one whose lease has just ended would stop the others.
    const releasing = paths.map((path) =>
      this.#locks.release([path], this.owner).catch((error) => {
        if (codeOf(error) !== 'not_holder') throw error
      }),
    )
    await Promise.all(releasing)
  }

  /** A task may be half done, so it is not given back. Its lease ends at once, and the task's own terms say whether it runs again. */
  async close(): Promise<void> {
    this.#isClosed = true
    const shortening = [...this.#tasks].map(([task, { generation, hold }]) => {
      hold.end()
      return this.#call('tasks.renew', { task, generation, leaseMs: LIMITS.shortestTeamLeaseMs })
    })
    await unlessLate(Promise.allSettled([...shortening, ...this.#lastWork.map((work) => work())]), PARTING_MS)
  }

  #keep({ id, generation }: Task, leftMs: number): Hold {
    const hold = new Hold(
      { call: this.#call },
      {
        leaseMs: RENEWED_LEASE_MS,
        leftMs,
        renew: (): Promise<Task> => this.#call('tasks.renew', { task: id, generation }),
        lease: { kind: 'task', name: id, token: generation },
      },
    )
    const held = { generation, hold, isEnding: false }
    this.#tasks.set(id, held)
    whenAborted(hold.signal, () => {
      if (held.isEnding || this.#tasks.get(id) !== held) return
      this.#tasks.delete(id)
      this.#lose({ task: id, isCancelled: codeOf(hold.signal.reason) === 'task_cancelled' })
    })
    return hold
  }

  #lose(loss: Loss): void {
    if (this.losses.push(loss) > LIMITS.toolPageItems) this.losses.shift()
  }

  /** A lease outlasts a restart of the node, so a call does too. */
  readonly #call = ((
    name: OperationName,
    input: Record<string, unknown>,
    signal?: AbortSignal,
  ): Promise<unknown> => {
    let giveUpAt: number | undefined
    return retry(async () => (await this.#connection.link()).call(name, input, signal), {
      backoff: new Backoff(100, 1000),
      signal,
      onFailure: (error): void => {
        giveUpAt ??= Date.now() + RENEWED_LEASE_MS
        if (codeOf(error) !== 'not_running' || this.#isClosed || Date.now() > giveUpAt) throw error
      },
    })
  }) as Link['call']
}

function whenAborted(signal: AbortSignal, listener: () => void): void {
  if (signal.aborted) listener()
  else signal.addEventListener('abort', listener)
}
