import { existsSync } from 'node:fs'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { expandPath } from '../../core/home/expansion.js'
import { type McpOptions, TOOL_SETS, type ToolSet } from '../../mcp/options.js'
import { RookeryError } from '../../protocol/errors.js'
import { wholeNumber } from '../arguments.js'
import { MCP_CLIENTS, type McpClient, printEntry } from '../mcp-config.js'
import type { Shell } from '../shell.js'
import { addStartFlags, startOptionsOf } from '../start-flags.js'
import { addTeamEntryFlags, type TeamEntryFlags, teamEntryOf } from '../team-entry.js'

interface McpFlags extends TeamEntryFlags {
  tools?: ToolSet[]
  project?: string
  wake?: boolean
  readOnly?: boolean
  sendsPerHour: number
  sendsPerDay: number
}

function sends(text: string): number {
  if (wholeNumber(text) === 0) throw new InvalidArgumentError('For none, use --read-only.')
  return Number(text)
}

function toolSets(text: string, earlier: ToolSet[] = []): ToolSet[] {
  const names: string[] = text.toLowerCase().match(/[^\s,]+/g) ?? []
  if (!names.every((name) => ['all', ...TOOL_SETS].includes(name)))
    throw new InvalidArgumentError(`The sets are ${TOOL_SETS.join(', ')}, or all.`)
  return TOOL_SETS.filter((set) => earlier.includes(set) || names.includes(set) || names.includes('all'))
}

export function addMcpCommand(program: Command, shell: Shell): void {
  const command = program
    .command('mcp')
    .description('serve MCP on standard input and output; with --team NAME, that is the whole set-up')
    .option('--wake', 'have Claude Code start a turn when there is news')
    .option('--read-only', 'offer only the tools that change nothing')
    .option('--sends-per-hour <n>', 'the most posts, mails and polls in an hour', sends, 60)
    .option('--sends-per-day <n>', 'the same in 24 hours', sends, 300)
  addTeamEntryFlags(command)
    .option('--tools <sets>', `more tools: ${TOOL_SETS.join(', ')} or all; repeatable`, toolSets)
    .option('--project <dir>', "the folder whose paths are reserved (default: the client's)")
    .optionsGroup('For a node that this command starts:')
  const optionsOf = (team: string | undefined): Promise<McpOptions> =>
    mcpOptionsOf(command.opts(), team, String(program.version()), shell)

  addStartFlags(command).action(async () => {
    const { serveMcp } = await import('../../mcp/server.js')
    await serveMcp(await optionsOf(shell.team))
  })

  command
    .command('config')
    .description("print the entry for a client's configuration, with the other flags that you give")
    .addOption(new Option('--client <name>', 'which client').choices(MCP_CLIENTS).makeOptionMandatory())
    .action(({ client }: { client: McpClient }) => printEntry(client, command, shell, optionsOf))
}

/** A wrong flag ends the command here, before any client is greeted. */
async function mcpOptionsOf(
  flags: McpFlags,
  team: string | undefined,
  version: string,
  shell: Shell,
): Promise<McpOptions> {
  const { tools, project, wake, readOnly, sendsPerHour, sendsPerDay, ...others } = flags
  const [entry, start] = await teamEntryOf(team, others, { tools, project })
  const options = {
    version,
    home: shell.home,
    toolSets: TOOL_SETS,
    readOnly: readOnly === true,
    wake: wake === true,
    sendLimits: { perHour: sendsPerHour, perDay: sendsPerDay },
    node: startOptionsOf(start, shell.output),
  }
  if (!entry) return options
  const folder = project === undefined ? undefined : expandPath(project, '--project')
  if (folder !== undefined && !existsSync(folder))
    throw new RookeryError('invalid_input', `--project: there is no folder ${folder}.`)
  return { ...options, toolSets: tools ?? [], team: { ...entry, project: folder } }
}
