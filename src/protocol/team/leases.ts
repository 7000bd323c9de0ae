// Leases, which claims on tasks and locks share. The record holds only a lease's length. The leader measures that on its
// steady clock, and ends the lease by an operation, so no member's time of day can end one.
import { z } from 'zod'
import { LIMITS } from '../limits.js'
import { countSchema, type Header, keyOfSeat } from '../record/block.js'
import type { State, Table } from '../record/state.js'
import type { Members } from './members.js'
import { overLimit, type TeamRefusal } from './refusals.js'
import { type Context, EPOCH_SPAN, rule } from './rule.js'
import { compareText } from './sorted-list.js'

export const leaseMsSchema = z.int().min(LIMITS.shortestTeamLeaseMs).max(LIMITS.longestLeaseMs)
export const ownerSchema = z.string().max(LIMITS.ownerLength).default('')
export const leaseKindSchema = z.enum(['task', 'lock'])

export type LeaseKind = z.output<typeof leaseKindSchema>

export interface Lease {
  kind: LeaseKind
  /** A task's id, or a lock's name. */
  name: string
  member: string
  owner: string
  /** A lock's fencing token, which is higher than that of any earlier lock; or a claim's generation. */
  token: number
  ms: number
  /** The times of the blocks that granted it and last renewed it, and the position of the latter. */
  since: number
  renewedAt: number
  renewedIn: number
  /** A lock's reason, or a task's progress as JSON. */
  note: string | null
}

export function leaseKey(kind: LeaseKind, name: string): string {
  return `${kind}/${name}`
}

export class Leases {
  /** What it means for each kind that a lease ran out. The lease has been removed by then. */
  readonly onLapse: Partial<Record<LeaseKind, (lease: Lease, time: number) => void>> = {}
  /** For an index. */
  readonly onChange: Table<Lease>['onChange'][] = []
  readonly #table: Table<Lease>
  readonly #counters: Table<number>
  readonly #countByMember = new Map<string, number>()

  constructor(state: State, members: Members) {
    this.#table = state.table('leases')
    this.#counters = state.table('tokens')
    this.#table.onChange = (lease, before): void => {
      if (before) this.#count(before.member, -1)
      if (lease) this.#count(lease.member, 1)
      for (const listener of this.onChange) listener(lease, before)
    }
    members.onGone.push((key, { time }) => this.#lapseAll(({ member }) => member === key, time))
  }

  readonly rules = {
    /** It holds only in the term of the leader that measured the lease, and only if no renewal came first. */
    expire: rule(
      z.object({ kind: leaseKindSchema, name: z.string(), renewedIn: countSchema, term: countSchema }),
      ({ kind, name, renewedIn, term }, { member, header }) => {
        const lease = this.get(kind, name)
        const isFromSeat = header.seats.some((seat) => keyOfSeat(seat) === member.key)
        if (isFromSeat && term === header.term && lease?.renewedIn === renewedIn)
          this.#lapse(lease, header.time)
        return null
      },
    ),
  }

  get size(): number {
    return this.#table.size
  }

  get(kind: LeaseKind, name: string): Lease | undefined {
    return this.#table.get(leaseKey(kind, name))
  }

  all(): Lease[] {
    return this.#table.all()
  }

  refusalOfMore(member: string, count: number): TeamRefusal | undefined {
    return (this.#countByMember.get(member) ?? 0) + count > LIMITS.leasesPerMember
      ? overLimit('leasesPerMember')
      : undefined
  }

  nextToken({ epoch }: Header): number {
    const token = Math.max(this.#counters.get('last') ?? 0, epoch * EPOCH_SPAN) + 1
    this.#counters.set('last', token)
    return token
  }

  grant(
    { kind, name, owner, token, ms, note }: Pick<Lease, 'kind' | 'name' | 'owner' | 'token' | 'ms' | 'note'>,
    { member, header }: Context,
  ): void {
    const times = { since: header.time, renewedAt: header.time, renewedIn: header.position }
    this.#table.set(leaseKey(kind, name), {
      kind,
      name,
      member: member.key,
      owner,
      token,
      ms,
      ...times,
      note,
    })
  }

  renew(lease: Lease, { time, position }: Header, ms = lease.ms, note = lease.note): void {
    this.#table.set(leaseKey(lease.kind, lease.name), {
      ...lease,
      ms,
      renewedAt: time,
      renewedIn: position,
      note,
    })
  }

  end({ kind, name }: Lease): void {
    this.#table.delete(leaseKey(kind, name))
  }

  /** The lost blocks may have given any of them to another holder. */
  recover({ time }: Header): void {
    this.#lapseAll(() => true, time)
  }

  #lapse(lease: Lease, time: number): void {
    this.end(lease)
    this.onLapse[lease.kind]?.(lease, time)
  }

  #lapseAll(isMeant: (lease: Lease) => boolean, time: number): void {
    const leases = this.all().filter(isMeant)
    for (const lease of leases.sort((a, b) => a.token - b.token || compareText(a.name, b.name)))
      this.#lapse(lease, time)
  }

  #count(member: string, change: number): void {
    const count = (this.#countByMember.get(member) ?? 0) + change
    if (count > 0) this.#countByMember.set(member, count)
    else this.#countByMember.delete(member)
  }
}
