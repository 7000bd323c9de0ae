// The flags of the commands that start a node.

import { type Command, InvalidArgumentError, Option } from 'commander'
import { expandPath } from '../core/home/expansion.js'
import { type LaunchOptions, LOG_LEVELS, type StartOptions } from '../node/options.js'
import { byteSize, repeated, repeatedOrNot } from './arguments.js'
import type { Output } from './output.js'

export interface StartFlags extends Omit<StartOptions, 'announce' | 'peers' | 'mail'> {
  alfRelay?: boolean
  announce?: string[] | false
  logFile?: string
  peer?: string[]
}

export interface EntryFlags {
  as: string
  capability?: string[]
  yes?: boolean
}

/** Absolute, since the node may run in another folder. */
function keyPath(text: string): string {
  if (text === '' || text === '-')
    throw new InvalidArgumentError('Expected the path of a file, which is read at every start.')
  return expandPath(text, '--swarm-key')
}

/** A command that refuses `--public` still takes it, so that it can say why. */
export function addStartFlags(command: Command, { canBePublic = true } = {}): Command {
  const publicHelp = 'join the public mesh, for this run only; every joined channel becomes public'
  return command
    .option('--listen <multiaddr>', 'listen here (default: loopback); repeatable', repeated)
    .option(
      '--announce <multiaddr>',
      'what others dial, as through a forwarded port; repeatable',
      repeatedOrNot,
    )
    .option('--no-announce', 'undo a remembered --announce')
    .option('--peer <multiaddr>', 'dial this node; repeatable', repeated)
    .option('--join <channel>', 'join this channel; repeatable', repeated)
    .option('--lan', 'listen on all interfaces, and find nodes by mDNS')
    .option('--no-lan', 'undo a remembered --lan')
    .option('--relay', 'carry the connections of nodes that cannot dial each other')
    .option('--no-relay', 'undo a remembered --relay')
    .option('--swarm-key <file>', 'connect only with holders of this key', keyPath)
    .option('--no-swarm-key', 'undo a remembered --swarm-key, and so open the node')
    .addOption(new Option('--public', publicHelp).hideHelp(!canBePublic))
    .option('--network <name>', 'the ALF network of its mail (default: devnet)')
    .option('--http <[host:]port>', "serve a SwarmRelay hub and ALF's routes there (default host: loopback)")
    .option('--no-http', 'undo a remembered --http')
    .option('--http-origin <url>', 'the URL by which clients reach it, as behind a proxy')
    .option('--no-http-origin', 'undo a remembered --http-origin')
    .option('--expose-team', "in a team: agree that --http shows the team's channels to outsiders")
    .option('--no-expose-team', 'undo a remembered --expose-team')
    .option('--alf-relay', 'with --http: give ALF agents aliases, and hold their mail')
    .option('--no-alf-relay', 'undo a remembered --alf-relay')
    .option('--metrics <[host:]port>', 'serve Prometheus metrics there (default host: loopback)')
    .option('--no-metrics', 'undo a remembered --metrics')
    .option(
      '--quota <size>',
      'refuse new entries and mail once the store is this large, as in 500MB',
      byteSize,
    )
    .option('--no-quota', 'undo a remembered --quota')
    .option('--log-level <level>', `how much is logged: ${LOG_LEVELS.join(', ')} (default: info)`)
}

/** It is not among the start flags, since a command such as `mcp` needs its standard output. */
export function logFileOption(): Option {
  const help =
    'log to this file, or with - to standard output, for this run only (default: node.log in the home)'
  return new Option('--log-file <target>', help).argParser((text) =>
    text === '-' ? text : expandPath(text, '--log-file'),
  )
}

/** The flags with which a node enters a team. */
export function addEntryFlags(command: Command, { needsName = true } = {}): Command {
  return command
    .addOption(new Option('--as <handle>', "this agent's name in the team").makeOptionMandatory(needsName))
    .option('--capability <name>', 'something that this agent can do; repeatable', repeated)
    .option('--yes', 'go on although this home has channels to share, or outside peers to lose')
}

/** The flags that were typed, as words for a command that is to run later. */
export function givenFlagsOf(command: Command, except: string[] = []): string[] {
  return command.options.flatMap((option) => {
    const [name, flag] = [option.attributeName(), option.long as string]
    const value = command.getOptionValue(name)
    const isGiven = command.getOptionValueSource(name) === 'cli' && option.negate === (value === false)
    if (!isGiven || except.includes(name)) return []
    return typeof value === 'boolean' ? flag : [value].flat().flatMap((each) => [flag, String(each)])
  })
}

export function startOptionsOf(
  { announce, peer, alfRelay, ...same }: StartFlags,
  output: Output,
): LaunchOptions {
  return {
    ...same,
    announce: announce === false ? [] : announce,
    peers: peer,
    mail: { alfRelay },
    onWarning: (message) => output.warn(message),
  }
}
