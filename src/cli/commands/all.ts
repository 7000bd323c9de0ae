// Commands load what is heavy only when they run, so that talking to a socket stays quick.
import type { Command } from 'commander'
import type { Shell } from '../shell.js'
import { addAttestationCommands } from './attestations.js'
import { addBlockCommands } from './blocking.js'
import { addBridgeCommands } from './bridges.js'
import { addCardCommands } from './cards.js'
import { addChannelCommands } from './channels.js'
import { addConsoleCommand } from './console.js'
import { addDemoCommand } from './demo.js'
import { addDevnetCommands } from './devnet.js'
import { addDmCommands } from './dms.js'
import { addFileCommands } from './files.js'
import { addGroupCommands } from './groups.js'
import { addHookCommands } from './hooks.js'
import { addHttpServiceCommands } from './http-services.js'
import { addIdentityCommands } from './identity.js'
import { addInboxCommand } from './inbox.js'
import { addKvCommands } from './kv.js'
import { addLockCommands } from './locks.js'
import { addMailCommands } from './mail.js'
import { addMcpCommand } from './mcp.js'
import { addNodeCommands } from './node.js'
import { addPeerCommands } from './peers.js'
import { addPollCommands } from './polls.js'
import { addRecordCommands } from './records.js'
import { addResumeCommand } from './resume.js'
import { addRpcCommand } from './rpc.js'
import { addStorageCommands } from './storage.js'
import { addStreamCommands } from './streams.js'
import { addTaskCommands } from './tasks.js'
import { addTeamCommands } from './team.js'
import { addVerifyCommand } from './verify.js'

/** The commands that most people need, in the order in which a newcomer meets them. */
const LEADING_COMMANDS = ['demo', 'mcp', 'team', 'up', 'down', 'post', 'read', 'mail', 'task', 'console']

/** Help shows groups in the order of their first commands, so the leading ones are moved to the front of the list. */
function leadWithCommonCommands(program: Command): void {
  const leading = LEADING_COMMANDS.flatMap((name) => program.commands.filter((each) => each.name() === name))
  for (const command of leading) command.helpGroup('Start here:')
  const others = program.commands.filter((each) => !leading.includes(each))
  Object.assign(program.commands, [...leading, ...others])
}

export function addAllCommands(program: Command, shell: Shell): void {
  program.commandsGroup('Node:')
  addIdentityCommands(program, shell)
  addNodeCommands(program, shell)
  addPeerCommands(program, shell)
  addStorageCommands(program, shell)
  program.commandsGroup('Teams:')
  addTeamCommands(program, shell)
  addKvCommands(program, shell)
  addLockCommands(program, shell)
  program.commandsGroup('Channels:')
  addChannelCommands(program, shell)
  addBlockCommands(program, shell)
  addRecordCommands(program, shell)
  addVerifyCommand(program, shell)
  program.commandsGroup('Polls and tasks:')
  addPollCommands(program, shell)
  addTaskCommands(program, shell)
  addResumeCommand(program, shell)
  program.commandsGroup('Mail:')
  addMailCommands(program, shell)
  addCardCommands(program, shell)
  addAttestationCommands(program, shell)
  program.commandsGroup('Private:')
  addGroupCommands(program, shell)
  addFileCommands(program, shell)
  addStreamCommands(program, shell)
  addHttpServiceCommands(program, shell)
  program.commandsGroup('Other networks:')
  addDmCommands(program, shell)
  addBridgeCommands(program, shell)
  program.commandsGroup('For agents and their owners:')
  addInboxCommand(program, shell)
  addMcpCommand(program, shell)
  addRpcCommand(program, shell)
  addHookCommands(program, shell)
  addConsoleCommand(program, shell)
  program.commandsGroup('Trying it out:')
  addDemoCommand(program, shell)
  addDevnetCommands(program, shell)
  leadWithCommonCommands(program)
}
