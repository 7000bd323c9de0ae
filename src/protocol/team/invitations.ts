// The rules of joining. An invitation is the public half of a ticket, as the record holds it.
import { z } from 'zod'
import { isValidSignature, type SigningKey } from '../ed25519.js'
import { LIMITS } from '../limits.js'
import { teamOf } from '../record/block.js'
import type { State, Table } from '../record/state.js'
import { hexSchema } from '../schema.js'
import { capabilitiesSchema, handleSchema, keySchema, type Members } from './members.js'
import { overLimit, refuse, type TeamRefusal } from './refusals.js'
import { adminRule, rule } from './rule.js'

export interface Invitation {
  /** The ticket's public key. */
  ticket: string
  issuer: string
  admin: boolean
  committee: boolean
  uses: number
  expiresAt: number
  /** The key of the member whose name and roles the joiner takes over. */
  replaces: string | null
  isRevoked: boolean
  /** The start of each joiner's key, so that one which is removed cannot come back with the same ticket. */
  usedBy: string[]
}

/** Both keys sign the rest, so that neither the member that passes it on nor the ticket's holder can name another key. */
export const applicationSchema = z.object({
  ticket: keySchema,
  key: keySchema,
  handle: handleSchema,
  capabilities: capabilitiesSchema,
  ticketSignature: hexSchema(128),
  signature: hexSchema(128),
})

export type Application = z.output<typeof applicationSchema>
type Unsigned = Omit<Application, 'ticketSignature' | 'signature'>

function signedText(team: string, { ticket, key, handle, capabilities }: Unsigned): string {
  return `rookery-join-v1|${JSON.stringify([team, ticket, key, handle, capabilities])}`
}

export function signApplication(
  team: string,
  ticket: SigningKey,
  joiner: SigningKey,
  profile: Pick<Application, 'handle' | 'capabilities'>,
): Application {
  const unsigned = { ticket: ticket.identity.publicKey, key: joiner.identity.publicKey, ...profile }
  const text = signedText(team, unsigned)
  return { ...unsigned, ticketSignature: ticket.sign(text), signature: joiner.sign(text) }
}

export function isAuthenticApplication(team: string, application: Application): boolean {
  const text = signedText(team, application)
  const { ticket, ticketSignature, key, signature } = application
  return isValidSignature(ticketSignature, text, ticket) && isValidSignature(signature, text, key)
}

const shortKey = (key: string): string => key.slice(0, 16)

export class Invitations {
  readonly #table: Table<Invitation>
  readonly #members: Members

  constructor(state: State, members: Members) {
    this.#table = state.table('invitations')
    this.#members = members
    members.onDemoted.push((key) => this.revokeAll(({ issuer }) => issuer === key))
  }

  readonly rules = {
    invite: adminRule(
      z.object({
        ticket: keySchema,
        admin: z.boolean(),
        committee: z.boolean(),
        uses: z.int().min(1).max(LIMITS.ticketUses),
        lifeMs: z.int().min(1).max(LIMITS.ticketLifeMs),
        replaces: keySchema.nullable(),
      }),
      ({ ticket, admin, committee, uses, lifeMs, replaces }, { member, header }) => {
        if (this.#table.get(ticket)) return refuse('invalid_input')
        if (replaces && !this.#members.active(replaces)) return refuse('not_member')
        if (!this.#makeRoom(header.time)) return overLimit('teamTickets')
        const expiresAt = header.time + lifeMs
        const fresh = { ticket, issuer: member.key, admin, committee, uses, expiresAt, replaces }
        this.#table.set(ticket, { ...fresh, isRevoked: false, usedBy: [] })
        return expiresAt
      },
    ),
    revoke: adminRule(z.object({ ticket: keySchema }), ({ ticket }) => {
      if (!this.#table.get(ticket)) return refuse('invalid_ticket')
      this.revokeAll((invitation) => invitation.ticket === ticket)
      return null
    }),
    /** Any member passes an application on. */
    join: rule(applicationSchema, (application, { header }) => {
      const { ticket, key, handle, capabilities } = application
      if (!isAuthenticApplication(teamOf(header), application)) return refuse('invalid_ticket')
      if (this.#members.active(key)) return null
      const refusal = this.refusalOf(application, header.time)
      if (refusal) return refusal
      const invitation = this.#table.get(ticket) as Invitation
      const old = this.#members.active(invitation.replaces ?? '')
      const roles = {
        admin: invitation.admin || old?.admin === true,
        committee: invitation.committee || old?.committee === true,
      }
      this.#table.set(ticket, { ...invitation, usedBy: [...invitation.usedBy, shortKey(key)] })
      this.#members.add({ key, handle, capabilities, ...roles }, header)
      if (old) this.#members.remove(old.key, header)
      return null
    }),
  }

  /** Those that can still be used at this time. */
  usable(time: number): Invitation[] {
    return this.#table.all().filter((invitation) => !endOf(invitation, time))
  }

  /** Why an application from a key that is not a member's would be refused at this time. */
  refusalOf({ ticket, key, handle }: Unsigned, time: number): TeamRefusal | undefined {
    const invitation = this.#table.get(ticket)
    if (!invitation) return refuse('invalid_ticket')
    const end = invitation.usedBy.includes(shortKey(key)) ? refuse('ticket_spent') : endOf(invitation, time)
    if (end) return end
    const holder = this.#members.called(handle)
    if (holder && holder.key !== invitation.replaces) return refuse('name_taken', { handle })
    const isFull =
      this.#members.all().length >= LIMITS.teamMembers && !this.#members.active(invitation.replaces ?? '')
    return isFull ? overLimit('teamMembers') : undefined
  }

  revokeAll(isMeant: (invitation: Invitation) => boolean): void {
    for (const invitation of this.#table.all().filter(isMeant))
      this.#table.set(invitation.ticket, { ...invitation, isRevoked: true })
  }

  /** An invitation that has ended is kept until its place is needed, so that its ticket can be told why it fails. */
  #makeRoom(time: number): boolean {
    if (this.#table.size < LIMITS.teamTickets) return true
    const [oldest] = this.#table
      .all()
      .filter((invitation) => endOf(invitation, time))
      .sort((a, b) => a.expiresAt - b.expiresAt || (a.ticket < b.ticket ? -1 : 1))
    if (oldest) this.#table.delete(oldest.ticket)
    return oldest !== undefined
  }
}

function endOf({ usedBy, uses, isRevoked, expiresAt }: Invitation, time: number): TeamRefusal | undefined {
  if (usedBy.length >= uses) return refuse('ticket_spent')
  if (isRevoked) return refuse('ticket_revoked')
  return time >= expiresAt ? refuse('ticket_expired', { at: expiresAt }) : undefined
}
