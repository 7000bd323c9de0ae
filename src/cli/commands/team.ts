import { mkdtemp, rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Command } from 'commander'
import { expandPath } from '../../core/home/expansion.js'
import { flagsOfHome } from '../../core/home/paths.js'
import { commandOn, shellWord } from '../../core/home/suggestion.js'
import type { InviteOptions } from '../../features/team/library.js'
import type { Ticket } from '../../features/team/reports.js'
import type { Status } from '../../node/reports.js'
import { counted, timeView } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import { isGroupChannel } from '../../protocol/groups/names.js'
import { LIMITS } from '../../protocol/limits.js'
import { isPrivateChannel } from '../../protocol/swarmrelay/names.js'
import { MEMBER_NAME } from '../../protocol/team/names.js'
import { duration, repeatedOrNot, wholeNumber } from '../arguments.js'
import { nameOfFile, readJsonLines, readTextFile } from '../input.js'
import type { Shell } from '../shell.js'
import {
  addEntryFlags,
  addStartFlags,
  type EntryFlags,
  type StartFlags,
  startOptionsOf,
} from '../start-flags.js'
import { agentsView, grantsOf, teamView, ticketsView } from '../team-view.js'
import { styled, type Text } from '../terminal.js'
import { ticketFileOption, ticketFrom } from '../ticket-source.js'

type Flags = StartFlags & EntryFlags

interface UpdateFlags {
  as?: string
  capability?: string[] | false
  status?: string
}

const RECOVERY_HELP = `
Use this only if a majority of the seats is gone for good. If they can come back, start them instead.
Run it on one member that is left, with the file that "team create" wrote. That member becomes the only
seat and an admin, and the others follow it. Without --yes it changes nothing, and says what may be lost.`

export function addTeamCommands(program: Command, shell: Shell): void {
  const team = program.command('team').description('found or join a closed set of named agents, and run it')
  addEntryCommands(team, shell)
  addMemberCommands(team, shell)
  addAdminCommands(team, shell)
  addRecordCommands(team, shell)

  program
    .command('agents')
    .description("list the team's members, or outside a team the agents that this node knows")
    .option('--capability <name>', 'only those that have this capability')
    .option('--online', 'only those that are online')
    .action((filter: { capability?: string; online?: boolean }) =>
      shell.list('agents.list', filter, agentsView),
    )
}

function addFlags(command: Command): Command {
  addEntryFlags(command)
  return addStartFlags(command.optionsGroup('For a node that this command starts:'), { canBePublic: false })
}

function addEntryCommands(team: Command, shell: Shell): void {
  const { output } = shell
  const startedView = (hasStarted: boolean): Text[] =>
    hasStarted ? [`The node runs in the background. ${commandOn(shell.home, 'down')} stops it.`] : []

  const create = team
    .command('create <name>')
    .description('found a team, starting the node if none runs')
    .option('--recovery-file <path>', 'write the recovery key to this new file (default: in the home)')
  addFlags(create).action(async (name: string, flags: Flags & { recoveryFile?: string }) => {
    const { as, capability: capabilities, yes, recoveryFile: typed, ...start } = flags
    if (typed === '-')
      throw new RookeryError('invalid_input', 'A recovery key is never printed. Name a file for it.')
    const recoveryFile = typed === undefined ? undefined : expandPath(typed, '--recovery-file')
    await refuseNamesake(shell, name)
    const { enterTeam } = await import('../entering.js')
    const input = { name, as, capabilities, yes, recoveryFile }
    const { report, hasStarted } = await enterTeam(shell, 'team.create', input, startOptionsOf(start, output))
    await output.show(report, () => [
      ...teamView(report),
      '',
      `The recovery key is in ${report.recoveryFile}.`,
      'Move that file off this machine. It brings back a team that has lost its seats, and overrules every member.',
      `${commandOn(shell.home, 'team invite')} makes a ticket for the next member.`,
      ...startedView(hasStarted),
    ])
  })

  team
    .command('invite')
    .description('make a ticket with which an agent joins')
    .option('--committee', 'the joiner may hold a seat; for machines that stay up')
    .option('--admin', 'the joiner may invite, remove and change roles')
    .option('--uses <n>', 'how many agents can join with it (default: 1)', wholeNumber)
    .option('--expires <duration>', 'how long it is good for (default: 1d)', duration)
    .option('--replace <agent>', "the joiner gets this member's roles and may take its name; it is removed")
    .action(({ expires, ...terms }: InviteOptions & { expires?: number }) =>
      shell.withLink(async (link) => {
        const ticket = await link.call('team.invite', { ...terms, expiresMs: expires })
        const status = await link.call('status', {})
        await output.show(ticket, () => invitationView(ticket, status))
        if (ticket.localOnly) output.warn(adviceOnReach(shell.home))
      }),
    )

  const joinTeam = team
    .command('join [ticket...]')
    .description('join a team with a ticket, starting the node if none runs')
    .addOption(ticketFileOption())
  addFlags(joinTeam).action(async (words: string[], flags: Flags & { ticketFile?: string }) => {
    const { as, capability: capabilities, yes, ticketFile, ...start } = flags
    const ticket = await ticketFrom(ticketFile, words.length > 0 ? words.join(' ') : undefined)
    if (ticket === undefined)
      throw new RookeryError('invalid_input', 'Give a ticket or --ticket-file, or set ROOKERY_TICKET.')
    const { enterTeam } = await import('../entering.js')
    const input = { ticket, as, capabilities, yes }
    output.progress('Asking the team…')
    const { report, hasStarted } = await enterTeam(shell, 'team.join', input, startOptionsOf(start, output))
    await output.show(report, () => [
      ...teamView(report),
      ...(hasStarted ? [''] : []),
      ...startedView(hasStarted),
    ])
  })
}

/** Commands with and without `--team` would otherwise reach two teams of one name. Any other home may take the name. */
async function refuseNamesake(shell: Shell, typed: string): Promise<void> {
  const name = typed.trim().toLowerCase().replace(/^@/, '')
  if (!MEMBER_NAME.test(name)) return
  const { LocalTeam } = await import('../../runtime/local-team/team.js')
  const team = new LocalTeam(name)
  if (shell.team === name && !team.exists) await team.refuseNamesake()
  if (flagsOfHome(shell.home).length > 0 || !team.exists) return
  throw new RookeryError(
    'already_in_team',
    `This machine already has a team named ${name}, which commands reach with --team ${name}. To put this home in it, give "rookery team join" a ticket from "rookery team invite --team ${name}". For a separate team, choose another name.`,
  )
}

function invitationView(ticket: Ticket, { swarm, channels }: Status): Text[] {
  const { id, usesLeft, expiresAt, localOnly, committee, replaces } = ticket
  const words = ['rookery', 'team', 'join', ticket.ticket, '--as', replaces ?? 'NAME']
  if (localOnly) words.push('--home', 'OTHER_HOME')
  if (swarm) words.push('--swarm-key', 'KEY_FILE')
  for (const { name } of channels)
    if (!isPrivateChannel(name) && !isGroupChannel(name)) words.push('--join', name)
  const grants = grantsOf(ticket) && ` (${grantsOf(ticket)})`
  return [
    'Run this for the agent that is to join:',
    '',
    styled('bold', `  ${words.map(shellWord).join(' ')}`),
    '',
    `Ticket ${id}${grants} is good for ${counted(usesLeft, 'agent')} until ${timeView(expiresAt)}. Whoever has it can join, so pass it on in private.`,
    ...(committee && !localOnly
      ? ['Seats must be able to reach each other, so add --lan or --listen there, or use a relay.']
      : []),
  ]
}

function adviceOnReach(home: string): string {
  const [down, up] = [commandOn(home, 'down'), commandOn(home, 'up --detach --lan')]
  return `This ticket's addresses work only on this machine. For another machine, run ${down} and ${up}, and invite again. In place of --lan, --listen opens one address, and --peer names a relay.`
}

function addMemberCommands(team: Command, shell: Shell): void {
  team
    .command('show')
    .description('show the members, the leader, and how many losses the team survives')
    .action(() => shell.show('team.show', {}, teamView))

  team
    .command('update')
    .description("change this member's name, capabilities or status text")
    .option('--as <handle>', 'a new name')
    .option('--capability <name>', 'something that it can do; replaces the list; repeatable', repeatedOrNot)
    .option('--no-capability', 'clear the list')
    .option('--status <text>', 'one line, which "agents" shows; an empty one clears it')
    .action(({ as, capability, status }: UpdateFlags) => {
      if ([as, capability, status].every((change) => change === undefined))
        throw new RookeryError('invalid_input', 'Say what to change, with --as, --capability or --status.')
      const capabilities = capability === false ? [] : capability
      return shell.show('team.update', { as, capabilities, status }, teamView)
    })

  team
    .command('leave')
    .description('leave the team, and open this home to strangers again')
    .option('--force', 'do not ask the team, which then still lists this agent')
    .action((options: { force?: boolean }) =>
      shell.show('team.leave', options, ({ name }) => [
        `Left ${name}. This home keeps its channels, and any node that reaches it can now read them.`,
      ]),
    )
}

function addAdminCommands(team: Command, shell: Shell): void {
  team
    .command('remove <agent>')
    .description('remove a member, which the others then hang up on')
    .action((agent: string) =>
      shell.show('team.remove', { agent }, (left) => [`Removed ${agent} from ${left.name}.`]),
    )

  team
    .command('role <agent>')
    .description("change a member's roles")
    .option('--admin', 'it may invite, remove and change roles')
    .option('--no-admin', 'it may not, and its tickets end')
    .option('--committee', 'it may hold a seat')
    .option('--no-committee', 'it may not, and gives up its seat')
    .action((agent: string, roles: { admin?: boolean; committee?: boolean }) => {
      if (Object.keys(roles).length === 0)
        throw new RookeryError('invalid_input', 'Give --admin, --no-admin, --committee or --no-committee.')
      return shell.show('team.role', { agent, ...roles }, teamView)
    })

  team
    .command('tickets')
    .description('list the tickets that can still be used')
    .action(() => shell.list('team.tickets', {}, ticketsView))

  team
    .command('revoke <ticket...>')
    .description('end a ticket, named by itself or by its id')
    .action((words: string[]) =>
      shell.show('team.revoke', { ticket: words.join(' ') }, ({ id }) => [`Revoked the ticket ${id}.`]),
    )
}

function addRecordCommands(team: Command, shell: Shell): void {
  team
    .command('upgrade')
    .description("move the team to this Rookery's version of the rules")
    .action(() =>
      shell.show('team.upgrade', {}, ({ name, rules }) => [`${name} uses version ${rules} of the rules.`]),
    )

  team
    .command('export [file]')
    .description('write the record since its last snapshot, for "verify" (default: to standard output)')
    .action((file = '-') => {
      if (file === '-') return printRecord(shell)
      return shell.show('team.export', { file: expandPath(file, 'file') }, (written) => [
        `Wrote blocks ${written.from} to ${written.position} to ${written.file}. It holds all that the team has stored.`,
      ])
    })

  team
    .command('recover <file>')
    .description('bring back a team that has lost most of its seats, with its recovery file')
    .option('--yes', 'accept what may be lost')
    .addHelpText('after', RECOVERY_HELP)
    .action(async (file: string, { yes }: { yes?: boolean }) => {
      const input = { source: nameOfFile(file), text: await readTextFile(file), yes }
      await shell.show('team.recoverFromText', input, teamView)
    })
}

/** The node exports to a file, so that a slow reader does not hold a snapshot of its store open. */
function printRecord(shell: Shell): Promise<void> {
  const { home, output } = shell
  return shell.withLink(async (link) => {
    const folder = await mkdtemp(join(home, '.export-'))
    try {
      const { file } = await link.call('team.export', { file: join(folder, 'record.jsonl') })
      for await (const lines of readJsonLines(file, { lineBytes: LIMITS.verifyLineBytes })) {
        if (output.closed.aborted) return
        await output.json(lines.flatMap((line) => ('value' in line ? [line.value] : [])))
      }
    } finally {
      await rm(folder, { recursive: true, force: true })
    }
  })
}
