// `mcp config`: the entry that makes a client start `rookery mcp`.
import { basename } from 'node:path'
import type { Command } from 'commander'
import { MEMBER_NAME } from '../protocol/team/names.js'
import type { Shell } from './shell.js'
import { givenFlagsOf } from './start-flags.js'

export const MCP_CLIENTS = ['claude', 'cursor', 'codex', 'vscode'] as const
export type McpClient = (typeof MCP_CLIENTS)[number]

const FILES: Record<McpClient, string> = {
  claude: '.mcp.json in your project',
  cursor: '.cursor/mcp.json in your project, or in ~/.cursor/mcp.json',
  codex: '~/.codex/config.toml',
  vscode: '.vscode/mcp.json in your project',
}

/** The entry goes to standard output, and the advice to standard error. `check` refuses what the server would. */
export async function printEntry(
  client: McpClient,
  mcp: Command,
  shell: Shell,
  check: (team: string | undefined) => Promise<unknown>,
): Promise<void> {
  const { output } = shell
  const hasHome = mcp.optsWithGlobals().home !== undefined
  const team = shell.team ?? (hasHome ? undefined : teamOfFolder())
  await check(team)
  const args = ['mcp', ...(team ? ['--team', team] : ['--home', shell.home]), ...givenFlagsOf(mcp)]
  const server = { command: 'rookery', args }
  const entry = {
    claude: { mcpServers: { rookery: server } },
    cursor: { mcpServers: { rookery: server } },
    codex: { mcp_servers: { rookery: server } },
    vscode: { servers: { rookery: { type: 'stdio', ...server } } },
  }[client]
  // A string in JSON is one in TOML too.
  const list = `[${args.map((word) => JSON.stringify(word)).join(', ')}]`
  await output.show(entry, () =>
    client === 'codex'
      ? ['[mcp_servers.rookery]', 'command = "rookery"', `args = ${list}`]
      : JSON.stringify(entry, null, 2)
          .replace(/\[\n.*\n *\]/s, () => list)
          .split('\n'),
  )
  if (output.isJson) return
  const waking = mcp.opts().wake && client === 'claude'
  output.tell({}, `Put this in ${FILES[client]}.`)
  if (waking)
    output.tell({}, 'For --wake, run "claude --dangerously-load-development-channels server:rookery".')
}

function teamOfFolder(): string {
  const words =
    basename(process.cwd())
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? []
  const name = words.join('-').slice(0, 40)
  return MEMBER_NAME.test(name) ? name : 'team'
}
