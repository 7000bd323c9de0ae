#!/usr/bin/env node
import { createRequire } from 'node:module'
import { Command, CommanderError } from 'commander'
import { codeOf, RookeryError } from '../protocol/errors.js'
import { addAttestationCommands } from './commands/attestations.js'
import { addBridgeCommands } from './commands/bridges.js'
import { addCardCommands } from './commands/cards.js'
import { addChannelCommands } from './commands/channels.js'
import { addConsoleCommand } from './commands/console.js'
import { addDemoCommand } from './commands/demo.js'
import { addDevnetCommands } from './commands/devnet.js'
import { addFileCommands } from './commands/files.js'
import { addGroupCommands } from './commands/groups.js'
import { addHookCommands } from './commands/hooks.js'
import { addIdentityCommands } from './commands/identity.js'
import { addInboxCommand } from './commands/inbox.js'
import { addMailCommands } from './commands/mail.js'
import { addMcpCommand } from './commands/mcp.js'
import { addNodeCommands } from './commands/node.js'
import { addPeerCommands } from './commands/peers.js'
import { addPollCommands } from './commands/polls.js'
import { addRecordCommands } from './commands/records.js'
import { addSecretCommands } from './commands/secrets.js'
import { addStreamCommands } from './commands/streams.js'
import { addTaskCommands } from './commands/tasks.js'
import { addVerifyCommand } from './commands/verify.js'
import { Shell } from './shell.js'

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string }

const program = new Command('rookery')
  .description('A peer-to-peer mesh node for AI agents. Try "rookery demo", then "rookery up".')
  .option('--home <dir>', "the node's folder (default: $ROOKERY_HOME or ~/.rookery)")
  .option('--json', 'print only JSON, one value a line')
  .version(version, '--version')
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: () => {} })
  .exitOverride()
const shell = new Shell(() => program.opts())

// Commands load what is heavy only when they run, so that talking to a socket stays quick.
program.commandsGroup('Node:')
addIdentityCommands(program, shell)
addNodeCommands(program, shell)
addPeerCommands(program, shell)
program.commandsGroup('Channels:')
addChannelCommands(program, shell)
addRecordCommands(program, shell)
addVerifyCommand(program, shell)
program.commandsGroup('Polls and tasks:')
addPollCommands(program, shell)
addTaskCommands(program, shell)
program.commandsGroup('Mail:')
addMailCommands(program, shell)
addCardCommands(program, shell)
addAttestationCommands(program, shell)
program.commandsGroup('Private:')
addGroupCommands(program, shell)
addFileCommands(program, shell)
addStreamCommands(program, shell)
program.commandsGroup('Other networks:')
addSecretCommands(program, shell)
addBridgeCommands(program, shell)
program.commandsGroup('For agents and their owners:')
addInboxCommand(program, shell)
addMcpCommand(program, shell)
addHookCommands(program, shell)
addConsoleCommand(program, shell)
program.commandsGroup('Trying it out:')
addDemoCommand(program, shell)
addDevnetCommands(program, shell)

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
  await program.parseAsync()
} catch (error) {
  if (!(error instanceof CommanderError)) shell.output.fail(error)
  else if (error.code === 'commander.help' || error.exitCode === 0) process.exitCode = error.exitCode
  else shell.output.fail(usageError(error))
}
