#!/usr/bin/env node
import { Command, CommanderError } from 'commander'
import { VERSION } from '../node/version.js'
import { codeOf, RookeryError } from '../protocol/errors.js'
import { Shell } from './shell.js'
import { readTextFromStandardInput } from './standard-input.js'

/** `devnet up` has a `--team` of its own, which takes no name. So the command is found before that option is declared. */
const [name] = new Command()
  .option('--home [dir]')
  .option('--team [name]')
  .option('--json')
  .parseOptions(process.argv.slice(2)).operands

const program = new Command('rookery')
  .description('A peer-to-peer mesh node for AI agents. Try "rookery demo", then "rookery mcp --team NAME".')
  .option('--home <dir>', "the node's folder (default: $ROOKERY_HOME or ~/.rookery)")
if (name !== 'devnet')
  program.option('--team <name>', 'in place of --home: act as the owner of this team on this machine')
program
  .option('--json', 'print only JSON, one value a line')
  .version(VERSION, '--version')
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: () => {} })
  .exitOverride()
const shell = new Shell(() => program.opts())
readTextFromStandardInput(program)

/** Scripts run `post` and `health` in loops, clients wait for `mcp` and `rpc`, and `up` would keep the other commands in memory all day. */
async function addCommands(): Promise<void> {
  if (name === 'post') (await import('./commands/post.js')).addPostCommand(program, shell)
  else if (name === 'health') (await import('./commands/health.js')).addHealthCommand(program, shell)
  else if (name === 'up') (await import('./commands/up.js')).addUpCommand(program, shell)
  else if (name === 'mcp') (await import('./commands/mcp.js')).addMcpCommand(program, shell)
  else if (name === 'rpc') (await import('./commands/rpc.js')).addRpcCommand(program, shell)
  else (await import('./commands/all.js')).addAllCommands(program, shell)
}

for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    // The reader has seen enough, as in `rookery read | head`.
    if (codeOf(error) === 'EPIPE') return shell.output.close()
    if (stream === process.stdout) shell.output.fail(error)
    process.exit(1)
  })
}

function usageError({ code, message }: CommanderError): RookeryError {
  const hint = code === 'commander.unknownOption' ? ' (put -- before text that starts with a dash)' : ''
  return new RookeryError('invalid_input', message.replace(/^error: /, '').replaceAll('\n', ' ') + hint)
}

try {
  await addCommands()
  await program.parseAsync()
} catch (error) {
  if (!(error instanceof CommanderError)) shell.output.fail(error)
  else if (error.code === 'commander.help' || error.exitCode === 0) process.exitCode = error.exitCode
  else shell.output.fail(usageError(error))
}
