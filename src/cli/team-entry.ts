// The flags with which `mcp` and `rpc` become a member of a team on this machine.
import type { Command } from 'commander'
import { folderName, OWNER } from '../core/home/paths.js'
import { RookeryError } from '../protocol/errors.js'
import type { TeamEntry } from '../runtime/local-team/agent.js'
import type { StartFlags } from './start-flags.js'
import { ticketFileOption, ticketFrom } from './ticket-source.js'

export interface TeamEntryFlags extends StartFlags {
  as?: string
  ticket?: string
  ticketFile?: string
}

export function addTeamEntryFlags(command: Command): Command {
  return command
    .optionsGroup('With --team:')
    .option('--as <handle>', "this client's name (default: a free one)")
    .option('--ticket <word>', 'join a team elsewhere, with a ticket from "team invite"')
    .addOption(ticketFileOption())
}

/**
 * Gives the entry, if there is a team, and the flags that are left. `more` has the command's other flags that need a team.
 * @throws {RookeryError} `invalid_input` or `invalid_ticket`.
 */
export async function teamEntryOf(
  team: string | undefined,
  { as, ticket, ticketFile, ...start }: TeamEntryFlags,
  more: Record<string, unknown> = {},
): Promise<[TeamEntry | undefined, StartFlags]> {
  if (team === undefined) {
    const given = Object.entries({ as, ticket, 'ticket-file': ticketFile, ...more })
    const [flag] = given.find(([, value]) => value !== undefined) ?? []
    if (flag) throw new RookeryError('invalid_input', `--${flag} needs --team NAME.`)
    return [undefined, start]
  }
  refusePublic(start)
  const handle = as === undefined ? undefined : folderName(as, '--as')
  if (handle === OWNER)
    throw new RookeryError('invalid_input', `${OWNER} is the name of the team's own node. Give --as another.`)
  if (ticketFile === '-')
    throw new RookeryError('invalid_input', 'Standard input carries requests, so give --ticket-file a path.')
  return [{ team, as: handle, ticket: await ticketFrom(ticketFile, ticket) }, start]
}

export function refusePublic(flags: StartFlags): void {
  if (flags.public)
    throw new RookeryError('invalid_input', 'A team cannot join the public mesh. Drop --public.')
}
