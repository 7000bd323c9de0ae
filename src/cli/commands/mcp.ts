import { type Command, InvalidArgumentError } from 'commander'
import { wholeNumber } from '../arguments.js'
import type { Shell } from '../shell.js'
import { addStartFlags, type StartFlags, startOptionsOf } from '../start-flags.js'

interface McpFlags extends StartFlags {
  readOnly?: boolean
  sendsPerHour: number
  sendsPerDay: number
}

function sends(text: string): number {
  if (wholeNumber(text) === 0) throw new InvalidArgumentError('For none, use --read-only.')
  return Number(text)
}

export function addMcpCommand(program: Command, shell: Shell): void {
  const command = program
    .command('mcp')
    .description('serve MCP on standard input and output, starting a node if none runs')
    .option('--read-only', 'offer only the tools that change nothing')
    .option('--sends-per-hour <n>', 'the most posts, mails, ballots and task steps in an hour', sends, 60)
    .option('--sends-per-day <n>', 'the same in 24 hours', sends, 300)
  addStartFlags(command).action(async ({ readOnly, sendsPerHour, sendsPerDay, ...flags }: McpFlags) => {
    const { serveMcp } = await import('../../mcp/server.js')
    await serveMcp(shell.home, {
      version: String(program.version()),
      readOnly: readOnly === true,
      sendLimits: { perHour: sendsPerHour, perDay: sendsPerDay },
      node: startOptionsOf(flags, shell.output),
    })
  })
}
