// Making, listing and revoking tickets.
import { env } from '../../core/env.js'
import type { Network } from '../../core/network.js'
import { SigningKey } from '../../protocol/ed25519.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { keyOfSeat } from '../../protocol/record/block.js'
import type { Invitation as Row } from '../../protocol/team/invitations.js'
import {
  anchorOf,
  type Ticket as Contents,
  encodeTicket,
  isTicket,
  parseTicket,
} from '../../protocol/team/ticket.js'
import type { Membership } from './membership.js'
import type { Invitation, Ticket } from './reports.js'

const MEMBERS_IN_TICKET = 3
const ADDRESSES_PER_MEMBER = 3
const ID_LENGTH = 12
const LOOPBACK = /^\/(?:ip4\/127\.|ip6\/::1\/|dns[46]?\/localhost\/)/

export type Terms = Pick<Row, 'admin' | 'committee' | 'uses' | 'replaces'> & { lifeMs: number }

export async function invite(membership: Membership, network: Network, terms: Terms): Promise<Ticket> {
  const { copy, writer, self } = membership
  const seed = env.randomBytes(32)
  const ticket = new SigningKey(seed).identity.publicKey
  const expiresAt = (await writer.write({ op: 'invite', ticket, ...terms })) as number
  const contacts = contactsOf(membership, network, terms.replaces)
  const needsSwarmKey = network.inspect().swarmKey !== undefined
  return {
    ticket: encodeTicket({ team: copy.team, seed, anchor: anchorOf(copy.head), needsSwarmKey, contacts }),
    localOnly: !contacts.some(isReachableFromAfar),
    ...describe(membership, { ...terms, ticket, issuer: self, expiresAt, isRevoked: false, usedBy: [] }),
  }
}

/** Those that can still be used, the first to expire first. */
export function invitationsOf(membership: Membership): Invitation[] {
  const { rules, time } = membership.copy
  const rows = rules.invitations.usable(time).sort((a, b) => a.expiresAt - b.expiresAt)
  return rows.map((row) => describe(membership, row))
}

/** `typed` is a whole ticket, or the start of its id. */
export async function revoke({ copy, reader, writer }: Membership, typed: string): Promise<{ id: string }> {
  await reader.catchUp()
  const withId = (): Row[] =>
    copy.rules.invitations
      .usable(copy.time)
      .filter((row) => row.ticket.startsWith(typed.trim().toLowerCase()))
  const ticket = isTicket(typed)
    ? new SigningKey(parseTicket(typed).seed).identity.publicKey
    : onlyMatch(withId(), 'usable ticket', typed).ticket
  await writer.write({ op: 'revoke', ticket })
  return { id: ticket.slice(0, ID_LENGTH) }
}

function describe(
  { copy }: Membership,
  { ticket, issuer, admin, committee, uses, usedBy, expiresAt, replaces }: Row,
): Invitation {
  const terms = { admin, committee, usesLeft: uses - usedBy.length, expiresAt }
  return {
    id: ticket.slice(0, ID_LENGTH),
    issuer: copy.nameOf(issuer),
    ...terms,
    ...(replaces && { replaces: copy.nameOf(replaces) }),
  }
}

function isReachableFromAfar({ addresses }: Contents['contacts'][number]): boolean {
  return addresses.some((address) => !LOOPBACK.test(address))
}

/** Members that are online. Those that other machines can dial come first, and of those this one and then the seats. */
function contactsOf(
  { copy, presence, self }: Membership,
  network: Network,
  replaced: string | null,
): Contents['contacts'] {
  const keys = new Set([
    self,
    ...copy.head.seats.map(keyOfSeat),
    ...copy.rules.members.all().map(({ key }) => key),
  ])
  return [...keys]
    .filter((key) => presence.isOnline(key) && (key !== replaced || keys.size === 1))
    .map((key) => {
      const addresses = key === self ? network.addresses : (presence.contactOf(key)?.addresses ?? [])
      return {
        key,
        addresses: addresses
          .slice(0, ADDRESSES_PER_MEMBER)
          .map((address) => address.replace(/\/p2p\/\w+$/, '')),
      }
    })
    .filter(({ addresses }) => addresses.length > 0)
    .sort((a, b) => Number(isReachableFromAfar(b)) - Number(isReachableFromAfar(a)))
    .slice(0, MEMBERS_IN_TICKET)
}
