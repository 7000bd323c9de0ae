import { once } from 'node:events'
import { existsSync } from 'node:fs'
import type { Command } from 'commander'
import type { Link } from '../../control/link.js'
import { pathIn } from '../../core/home/paths.js'
import { commandOn, shellWord } from '../../core/home/suggestion.js'
import type { InputOf } from '../../node/operations.js'
import type { LaunchOptions } from '../../node/options.js'
import type { Status } from '../../node/reports.js'
import { sizeView } from '../../prose/sizes.js'
import { RookeryError } from '../../protocol/errors.js'
import { untilStopped } from '../../runtime/signals.js'
import type { Shell } from '../shell.js'
import {
  addEntryFlags,
  addStartFlags,
  type EntryFlags,
  logFileOption,
  type StartFlags,
  startOptionsOf,
} from '../start-flags.js'
import { refusePublic } from '../team-entry.js'
import { styled, type Text } from '../terminal.js'
import { ticketFileOption, ticketFrom } from '../ticket-source.js'
import { statusView } from '../views.js'

interface JoinFlags extends Partial<EntryFlags> {
  ticketFile?: string
}

interface UpFlags extends StartFlags, JoinFlags {
  detach?: boolean
}

type Joining = InputOf<'team.join'> | undefined

export function addUpCommand(program: Command, shell: Shell): void {
  const command = program
    .command('up')
    .description('run the node, making a key if there is none; settings are remembered')
    .option('--detach', 'run in the background')
  addStartFlags(command)
    .addOption(logFileOption())
    .optionsGroup('To join a team, unless the home is in it already:')
    .addOption(ticketFileOption())
  addEntryFlags(command, { needsName: false }).action((flags: UpFlags) => up(shell, flags))
}

async function up(shell: Shell, flags: UpFlags): Promise<void> {
  const { detach, ticketFile, as, capability, yes, ...start } = flags
  if (detach && start.logFile === '-')
    throw new RookeryError(
      'invalid_input',
      'A node in the background has no standard output. Drop --detach, or give --log-file a path.',
    )
  const joining = await joiningOf(shell.home, { ticketFile, as, capability, yes })
  if (shell.team && !joining) await foundIfNew(shell, start)
  await shell.demandTeam()
  await (detach ? runInBackground : runInForeground)(shell, startOptionsOf(start, shell.output), joining)
}

async function foundIfNew(shell: Shell, { logFile, ...flags }: StartFlags): Promise<void> {
  const team = await shell.localTeam()
  if (team.exists) return
  refusePublic(flags)
  const { foundTeam } = await import('../../runtime/local-team/owner.js')
  // The node is started again with these flags, and gives its warnings then.
  const hasFounded = await foundTeam(team, { ...startOptionsOf(flags, shell.output), onWarning: undefined })
  if (hasFounded && !shell.output.isJson) shell.output.tell({}, `Founded the team ${team.name}.`)
}

/** A home that has joined needs no ticket any more, so the same flags still work once that has been taken away. */
async function joiningOf(home: string, { ticketFile, as, capability, yes }: JoinFlags): Promise<Joining> {
  const ticket = await ticketFrom(ticketFile)
  if (ticket !== undefined && as !== undefined) return { ticket, as, capabilities: capability, yes }
  if (ticket !== undefined) {
    const source = ticketFile === undefined ? 'ROOKERY_TICKET is set, so' : 'With --ticket-file,'
    throw new RookeryError('invalid_input', `${source} --as must give this agent's name in the team.`)
  }
  if ((as ?? capability ?? yes) === undefined || existsSync(pathIn(home, 'team'))) return undefined
  throw new RookeryError('invalid_input', 'To join a team, give --ticket-file or set ROOKERY_TICKET.')
}

async function runInBackground(shell: Shell, options: LaunchOptions, joining: Joining): Promise<void> {
  const { home } = shell
  if (joining) await (await import('../entering.js')).joinInBackground(home, joining, options)
  else await (await import('../../runtime/spawn.js')).startDetached(home, options)
  await shell.withLink((link) =>
    announce(shell, link, `It runs in the background. ${commandOn(home, 'down')} stops it.`),
  )
}

async function runInForeground(shell: Shell, options: LaunchOptions, joining: Joining): Promise<void> {
  const { home, output } = shell
  const ending = new AbortController()
  const { signal } = ending
  // Signals are heard from before the start, since the first process of a container would otherwise ignore them.
  const stopped = untilStopped(once(signal, 'abort')).then(() => ending.abort())
  try {
    const link = joining
      ? await (await import('../entering.js')).joinInForeground(home, joining, options, signal)
      : await (await import('../../runtime/run.js')).runNode(home, options)
    if (!link) return
    // Standard output holds nothing but JSON lines while the log goes there.
    if (options.logFile !== '-' || output.isJson) await announce(shell, link, 'Ctrl-C stops it.')
    await Promise.race([stopped, link.closed])
    await link.close()
  } finally {
    ending.abort()
  }
}

async function announce({ output }: Shell, link: Link, howToStop: string): Promise<void> {
  const status = await link.call('status', {})
  const { bytes, quota = Infinity } = status.store
  if (bytes >= quota)
    output.warn(`The store is at its quota of ${sizeView(quota)}, so new entries and mail are refused.`)
  await output.show(status, () => [...statusView(status), '', ...invitation(status), howToStop])
}

function invitation({ addresses, channels, localOnly, swarm, team, exclusion, home }: Status): Text[] {
  if (exclusion) return [styled('red', exclusion)]
  if (team)
    return [`Only members can connect. An admin makes a ticket with ${commandOn(home, 'team invite')}.`]
  if (addresses.length === 0)
    return ['No node can dial this one until it meets a relay. Name one with --peer.']
  const words = [
    'rookery',
    'up',
    ...(localOnly ? ['--home', 'OTHER_HOME'] : []),
    '--peer',
    String(addresses[0]),
  ]
  if (swarm) words.push('--swarm-key', 'KEY_FILE')
  // An imported entry can name a channel, so a name may hold anything.
  for (const { name } of channels) words.push('--join', name)
  return [
    'Another node joins with:',
    styled('bold', `  ${words.map(shellWord).join(' ')}`),
    ...(localOnly
      ? ['This node is reachable only from this machine. --lan or --listen opens it to others.']
      : []),
  ]
}
