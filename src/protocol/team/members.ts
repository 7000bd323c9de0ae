// Who is in a team, under which name, and with which roles.
import { z } from 'zod'
import { LIMITS } from '../limits.js'
import { type Header, keyOfSeat } from '../record/block.js'
import type { State, Table } from '../record/state.js'
import { hexSchema } from '../schema.js'
import { MEMBER_NAME } from './names.js'
import { refuse, type TeamRefusal } from './refusals.js'
import { adminRule, rule } from './rule.js'

export const handleSchema = z
  .string()
  .regex(MEMBER_NAME, 'expected up to 40 letters, digits, dashes and underscores')
export const capabilitiesSchema = z
  .array(z.string().min(1).max(LIMITS.capabilityBytes))
  .max(LIMITS.profileCapabilities)
export const keySchema = hexSchema(64)

export interface Member {
  key: string
  handle: string
  capabilities: string[]
  admin: boolean
  /** It is eligible for a seat. */
  committee: boolean
  /** It has been removed, and stays connected only until its seat has gone. Its name is free again. */
  isLeaving: boolean
  /** The position of the block in which it joined. */
  since: number
}

type Roles = Partial<Pick<Member, 'admin' | 'committee'>>

export class Members {
  readonly #table: Table<Member>
  /** The keys of removed members whose removal no block has stated yet. */
  readonly departures: Table<string>
  /** Those who must act when a member loses the role of admin, and when it has gone. */
  readonly onDemoted: ((key: string) => void)[] = []
  readonly onGone: ((key: string, header: Header) => void)[] = []
  /** Counts the changes since this copy was loaded. */
  changes = 0

  constructor(state: State) {
    this.#table = state.table('members')
    this.departures = state.table('departures')
  }

  readonly rules = {
    describe: rule(
      z.object({ handle: handleSchema.optional(), capabilities: capabilitiesSchema.optional() }),
      (input, { member }) => {
        const { handle = member.handle, capabilities = member.capabilities } = input
        if (handle !== member.handle && this.called(handle)) return refuse('name_taken', { handle })
        this.#set({ ...member, handle, capabilities })
        return null
      },
    ),
    setRoles: adminRule(
      z.object({ key: keySchema, admin: z.boolean().optional(), committee: z.boolean().optional() }),
      ({ key, ...roles }) => {
        const refusal = this.#refusalToSet(key, roles)
        if (!refusal) this.setRoles(key, roles)
        return refusal ?? null
      },
    ),
    remove: rule(z.object({ key: keySchema }), ({ key }, { member, header }) => {
      if (key !== member.key && !member.admin) return refuse('not_admin')
      const refusal = this.#refusalToSet(key, { admin: false, committee: false })
      if (!refusal) this.remove(key, header)
      return refusal ?? null
    }),
  }

  /** Those that are leaving too. */
  get(key: string): Member | undefined {
    return this.#table.get(key)
  }

  all(): Member[] {
    return this.#table.all()
  }

  active(key: string): Member | undefined {
    return this.get(key)?.isLeaving ? undefined : this.get(key)
  }

  called(handle: string): Member | undefined {
    return this.all().find((member) => member.handle === handle && !member.isLeaving)
  }

  add(
    { key, handle, capabilities, admin, committee }: Omit<Member, 'isLeaving' | 'since'>,
    header: Header,
  ): void {
    this.#set({ key, handle, capabilities, admin, committee, isLeaving: false, since: header.position })
    this.departures.delete(key)
  }

  setRoles(key: string, roles: Roles): void {
    const member = this.get(key) as Member
    const { admin = member.admin, committee = member.committee } = roles
    this.#set({ ...member, admin, committee })
    if (member.admin && !admin) for (const listener of this.onDemoted) listener(key)
  }

  /** If it holds a seat, the committee may need its signature to give that seat up, so it goes only then. */
  remove(key: string, header: Header): void {
    this.setRoles(key, { admin: false, committee: false })
    this.#set({ ...(this.get(key) as Member), isLeaving: true })
    this.dropUnseated(header)
  }

  dropUnseated(header: Header): void {
    const seated = header.seats.map(keyOfSeat)
    const gone = this.all().filter(({ key, isLeaving }) => isLeaving && !seated.includes(key))
    for (const key of gone.map((member) => member.key).sort()) {
      this.#table.delete(key)
      this.departures.set(key, key)
      this.changes++
      for (const listener of this.onGone) listener(key, header)
    }
  }

  #set(member: Member): void {
    this.#table.set(member.key, member)
    this.changes++
  }

  #refusalToSet(key: string, roles: Roles): TeamRefusal | undefined {
    const member = this.active(key)
    if (!member) return refuse('not_member')
    const isLastToLose = (role: keyof Roles): boolean =>
      roles[role] === false && !this.all().some((other) => other[role] && other.key !== key)
    if (isLastToLose('admin')) return refuse('last_admin', { handle: member.handle })
    return isLastToLose('committee') ? refuse('last_seat', { handle: member.handle }) : undefined
  }
}
