// The rules of locks. A name is a path, and a lock excludes other owners from that path, all above it and all below it.
import { z } from 'zod'
import { LIMITS } from '../limits.js'
import { countSchema } from '../record/block.js'
import type { Effort } from './effort.js'
import { type Lease, type Leases, leaseMsSchema, ownerSchema } from './leases.js'
import type { Members } from './members.js'
import { refuse, type TeamRefusal } from './refusals.js'
import { type Context, rule } from './rule.js'
import { compareText, SortedList } from './sorted-list.js'

/** The name above all others. */
export const ROOT = '.'

export const lockNameSchema = z
  .string()
  .max(LIMITS.lockNameLength)
  .refine((name) => name.isWellFormed() && !/\p{Cc}/u.test(name), 'expected no control characters')
  .refine(
    (name) => name === ROOT || name.split('/').every((part) => !['', '.', '..'].includes(part)),
    'expected a path that stays below its start',
  )
  .refine(
    (name) => name.split('/').length <= LIMITS.lockNameDepth,
    `expected at most ${LIMITS.lockNameDepth} levels`,
  )

const held = {
  names: z.array(lockNameSchema).min(1).max(LIMITS.locksAtOnce),
  owner: ownerSchema,
}

function ancestorsOf(name: string): string[] {
  const parts = name === ROOT ? [] : name.split('/')
  return parts.map((_, depth) => parts.slice(0, depth).join('/') || ROOT)
}

export class Locks {
  readonly #leases: Leases
  readonly #members: Members
  readonly #effort: Effort
  /** The names that are locked. Those below a path lie together. */
  readonly #names = new SortedList(compareText)

  constructor(leases: Leases, members: Members, effort: Effort) {
    this.#leases = leases
    this.#members = members
    this.#effort = effort
    leases.onChange.push((lease, before) => this.#index(lease, before))
  }

  readonly rules = {
    /** All or none. A lock that this owner already holds is renewed, and keeps its token. The result is the tokens. */
    acquire: rule(
      z.object({ ...held, ms: leaseMsSchema, reason: z.string().max(LIMITS.lockReasonLength).optional() }),
      ({ names, owner, ms, reason }, context) => {
        const { member, header } = context
        const fresh = names.filter((name) => !this.get(name))
        const refusal =
          this.refusalOf(names, member.key, owner) ?? this.#leases.refusalOfMore(member.key, fresh.length)
        if (refusal) return refusal
        const token = this.#leases.nextToken(header)
        return names.map((name) => {
          const lease = this.get(name)
          if (lease) this.#leases.renew(lease, header, ms, reason)
          else this.#leases.grant({ kind: 'lock', name, owner, token, ms, note: reason ?? null }, context)
          return lease?.token ?? token
        })
      },
    ),
    renewLocks: rule(
      z.object({ ...held, ms: leaseMsSchema.optional(), token: countSchema.optional() }),
      (input, context) =>
        this.#withOwn(input, context, (lease) => this.#leases.renew(lease, context.header, input.ms)),
    ),
    releaseLocks: rule(z.object({ ...held, token: countSchema.optional() }), (input, context) =>
      this.#withOwn(input, context, (lease) => this.#leases.end(lease)),
    ),
    /** Ends a lock whatever its owner, for an admin or the holder's own member. The token keeps it from ending a later grant. */
    breakLock: rule(z.object({ name: lockNameSchema, token: countSchema }), ({ name, token }, { member }) => {
      const lease = this.get(name)
      if (lease?.token !== token) return this.refusalOfToken(name, token)
      if (!member.admin && lease.member !== member.key) return refuse('not_admin')
      this.#leases.end(lease)
      return null
    }),
  }

  get(name: string): Lease | undefined {
    return this.#leases.get('lock', name)
  }

  /** Names a lock of another owner that is in the way, if there is one. */
  refusalOf(names: string[], member: string, owner: string): TeamRefusal | undefined {
    for (const name of new Set(names)) {
      for (const each of this.#overlapping(name)) {
        this.#effort.spend(1)
        const lease = this.get(each)
        if (lease && (lease.member !== member || lease.owner !== owner))
          return refuse('lock_held', { name, ...this.#describe(lease) })
      }
    }
    return undefined
  }

  /** For a token that is not the lock's. It says who holds the lock now. */
  refusalOfToken(name: string, token: number): TeamRefusal {
    const lease = this.get(name)
    return refuse('stale_token', { name, token, ...(lease && this.#describe(lease)) })
  }

  /** The paths above this one, itself, and the locked ones below it. */
  *#overlapping(name: string): Generator<string> {
    yield* [...ancestorsOf(name), name]
    const start = name === ROOT ? '' : `${name}/`
    for (const below of this.#names.from(start)) {
      if (!below.startsWith(start)) return
      yield below
    }
  }

  #withOwn(
    { names, owner, token }: { names: string[]; owner: string; token?: number },
    { member }: Context,
    act: (lease: Lease) => void,
  ): TeamRefusal | number[] {
    const leases: Lease[] = []
    for (const name of names) {
      const lease = this.get(name)
      const isOwn =
        lease?.member === member.key && lease.owner === owner && (token ?? lease.token) === lease.token
      if (!isOwn) return refuse('not_holder', { name, ...(lease && this.#describe(lease)) })
      leases.push(lease)
    }
    leases.forEach(act)
    return leases.map((lease) => lease.token)
  }

  #describe({ name, member, owner, note, renewedAt, ms }: Lease): Record<string, string | number | null> {
    return {
      held: name,
      holder: this.#members.get(member)?.handle ?? null,
      owner,
      reason: note,
      until: renewedAt + ms,
    }
  }

  #index(lease: Lease | undefined, before: Lease | undefined): void {
    if (lease?.kind === 'lock' && !before) this.#names.add(lease.name)
    if (before?.kind === 'lock' && !lease) this.#names.delete(before.name)
  }
}
