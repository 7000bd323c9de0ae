// A team's locks, as one member uses them. The rules are in `protocol/team/locks.ts`.
import { env } from '../../core/env.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import type { Lease } from '../../protocol/team/leases.js'
import { errorOf } from '../../protocol/team/refusals.js'
import { compareText } from '../../protocol/team/sorted-list.js'
import type { TeamService } from '../team/team.js'
import type { Lock } from './reports.js'

export interface Held {
  names: string[]
  owner: string
  token?: number
}

export class Locks {
  readonly #team: TeamService

  constructor(team: TeamService) {
    this.#team = team
  }

  /** Nobody waits in the record: this watches its copy, and asks again when the names look free. */
  async acquire(
    wanted: Held & { ms: number; reason?: string },
    waitMs: number,
    signal: AbortSignal,
  ): Promise<{ locks: Lock[]; leaseLeftMs: number }> {
    const membership = this.#team.demandMembership()
    const { writer, reader, copy, self } = membership
    const { names, owner } = wanted
    const giveUpAt = env.monotonic() + waitMs
    const obstacle = (): ReturnType<typeof copy.rules.locks.refusalOf> =>
      copy.rules.locks.refusalOf(names, self, owner)
    // What is in the way here may just have been released.
    if (obstacle()) await reader.catchUp({ signal })
    for (;;) {
      await membership.until(() => !obstacle(), { ms: giveUpAt - env.monotonic(), signal })
      const refusal = obstacle()
      if (refusal) throw errorOf(refusal)
      const fresh = names.filter((name) => !copy.rules.locks.get(name))
      const giveBack = (tokens: Json): void => {
        const token = (tokens as number[])[names.indexOf(fresh[0] as string)]
        // If this fails too, the lease runs out.
        if (token) writer.write({ op: 'releaseLocks', names: fresh, owner, token }).catch(() => {})
      }
      const sentAt = env.monotonic()
      const tokens = await writer
        .write({ op: 'acquire', ...wanted }, { signal, onLateResult: giveBack })
        .catch((error) => {
          if (codeOf(error) !== 'lock_held' || env.monotonic() >= giveUpAt) throw error
        })
      if (!tokens) continue
      if (signal.aborted) giveBack(tokens)
      signal.throwIfAborted()
      return { locks: this.#granted(names, tokens), leaseLeftMs: wanted.ms - (env.monotonic() - sentAt) }
    }
  }

  async renew(held: Held, ms: number | undefined): Promise<Lock[]> {
    return this.#granted(
      held.names,
      await this.#team.demandMembership().writer.write({ op: 'renewLocks', ...held, ms }),
    )
  }

  /** Gives the locks as they were. */
  async release(held: Held): Promise<Lock[]> {
    const { copy, writer } = this.#team.demandMembership()
    const before = held.names
      .flatMap((name) => copy.rules.locks.get(name) ?? [])
      .map((lease) => this.#describe(lease))
    await writer.write({ op: 'releaseLocks', ...held })
    return before
  }

  /** Gives the lock as it was. */
  async break(name: string, token: number): Promise<Lock> {
    const { copy, reader, writer } = this.#team.demandMembership()
    // The grant may be newer than this copy.
    if (copy.rules.locks.get(name)?.token !== token) await reader.catchUp()
    const lease = copy.rules.locks.get(name)
    if (lease?.token !== token) throw errorOf(copy.rules.locks.refusalOfToken(name, token))
    await writer.write({ op: 'breakLock', name, token })
    return this.#describe(lease)
  }

  /** In the order of their names. */
  list(): Lock[] {
    const leases = this.#team.demandMembership().copy.rules.leases.all()
    return leases
      .filter(({ kind }) => kind === 'lock')
      .sort((a, b) => compareText(a.name, b.name))
      .map((lease) => this.#describe(lease))
  }

  /** A copy that was catching up may have applied the end of a lease together with its start. */
  #granted(names: string[], tokens: Json): Lock[] {
    const { locks } = this.#team.demandMembership().copy.rules
    return names.map((name, index) => {
      const lease = locks.get(name)
      if (lease && lease.token === (tokens as number[])[index]) return this.#describe(lease)
      throw new RookeryError('lease_expired', `The lease of ${name} has already ended.`)
    })
  }

  #describe({ name, member, owner, token, note, since, renewedAt, ms }: Lease): Lock {
    const holder = this.#team.demandMembership().copy.nameOf(member)
    return { name, holder, owner, token, reason: note, since, until: renewedAt + ms }
  }
}
