// The library's teams. A member is named by its handle, or in any other way that names an agent.
import { expandPath } from '../../core/home/expansion.js'
import type { Client } from '../../core/library/client.js'
import type { teamOperations } from './operations.js'
import type { Agent, Invitation, Team, TeamExport, Ticket } from './reports.js'

export interface EntryOptions {
  /** This agent's name in the team. */
  as: string
  capabilities?: string[]
  /** Goes on although the home has channels to share with the team, or outside peers to lose. Without it, that is `needs_consent`. */
  yes?: boolean
}

export interface InviteOptions {
  /** The joiner may hold a seat. */
  committee?: boolean
  admin?: boolean
  /** 1 by default. */
  uses?: number
  /** A day by default. */
  expiresMs?: number
  /** The joiner may take this member's name, and gets its roles. That member is removed. */
  replace?: string
}

/**
 * A call that writes resolves once the write is certified and applied here. It rejects with `no_quorum` if the write was not
 * and will not be applied, and with `outcome_unknown` if it may yet be. Outside a team, all but `create` and `join` reject with `needs_team`.
 */
export interface Teams {
  /** Founds a team. Move `recoveryFile` off this machine: its holder can overrule the whole team. */
  create(
    name: string,
    options: EntryOptions & { recoveryFile?: string },
  ): Promise<Team & { recoveryFile: string }>
  /** Only for an admin, as `revoke`, `role`, `remove` and `upgrade` are. */
  invite(options?: InviteOptions): Promise<Ticket>
  /** Rejects with `invalid_ticket`, `ticket_spent`, `ticket_expired`, `ticket_revoked`, `name_taken` or `unreachable`. A repeat succeeds. */
  join(ticket: string, options: EntryOptions): Promise<Team>
  show(): Promise<Team>
  /** Changes what this member says of itself. `status` is one line, which needs no quorum. */
  update(changes: { as?: string; capabilities?: string[]; status?: string }): Promise<Team>
  /** The tickets that can still be used. */
  tickets(): Promise<Invitation[]>
  /** Takes the ticket itself, or its id. */
  revoke(ticket: string): Promise<{ id: string }>
  role(agent: string, roles: { admin?: boolean; committee?: boolean }): Promise<Team>
  /** Resolves once the members that are online have hung up on it. */
  remove(agent: string): Promise<Team>
  /** Leaves, and opens this home to strangers again. With `force` the team is not asked, and still lists this agent. */
  leave(options?: { force?: boolean }): Promise<Team>
  /** Brings back a team that has lost most of its seats for good. Without `yes` it rejects with `needs_consent`, and says what may be lost. */
  recover(file: string, options?: { yes?: boolean }): Promise<Team>
  /** Moves the team to this Rookery's version of the rules. */
  upgrade(): Promise<Team>
  /** Writes the last snapshot and the blocks since to a new file, which `verifyTeamRecord` checks. It holds all that the team has stored. */
  export(file: string): Promise<TeamExport>
}

export interface Agents {
  /** In a team, its members. Otherwise the agents that this node knows. Any `handle` in the list names its agent. */
  list(options?: { capability?: string; online?: boolean }): Promise<Agent[]>
}

/** @internal */
export function teamLibrary({ method }: Client<typeof teamOperations>): Teams {
  const inFile = ({ file }: { file: string }): { file: string } => ({ file: expandPath(file, 'file') })
  return {
    create: method('team.create', ['name'], ({ recoveryFile }) => ({
      recoveryFile: recoveryFile && expandPath(recoveryFile, 'recoveryFile'),
    })),
    invite: method('team.invite'),
    join: method('team.join', ['ticket']),
    show: method('team.show'),
    update: method('team.update'),
    tickets: method('team.tickets'),
    revoke: method('team.revoke', ['ticket']),
    role: method('team.role', ['agent']),
    remove: method('team.remove', ['agent']),
    leave: method('team.leave'),
    recover: method('team.recover', ['file'], inFile),
    upgrade: method('team.upgrade'),
    export: method('team.export', ['file'], inFile),
  }
}

/** @internal */
export function agentsLibrary({ method }: Client<typeof teamOperations>): Agents {
  return { list: method('agents.list') }
}
