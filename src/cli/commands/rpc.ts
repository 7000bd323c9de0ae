import type { Command } from 'commander'
import type { Connection } from '../../runtime/node-connection.js'
import type { Shell } from '../shell.js'
import { addStartFlags, startOptionsOf } from '../start-flags.js'
import { addTeamEntryFlags, type TeamEntryFlags, teamEntryOf } from '../team-entry.js'

export function addRpcCommand(program: Command, shell: Shell): void {
  const command = program
    .command('rpc')
    .description('serve the library as JSON-RPC 2.0 on standard input and output, for any language')
    .option('--schema', 'only print an OpenRPC document of the methods')
  addTeamEntryFlags(command).optionsGroup('For a node that this command starts:')

  addStartFlags(command).action(async ({ schema, ...flags }: TeamEntryFlags & { schema?: boolean }) => {
    const { output } = shell
    if (schema) {
      const document = await (await import('../../rpc/schema.js')).openRpcDocument()
      return void process.stdout.write(`${JSON.stringify(document, null, output.isJson ? 0 : 2)}\n`)
    }
    const { RpcServer } = await import('../../rpc/server.js')
    const options = { warn: (message: string) => output.warn(message), outputClosed: output.closed }
    await new RpcServer(await connectionFor(flags, shell), options).run()
  })
}

async function connectionFor(flags: TeamEntryFlags, shell: Shell): Promise<Connection> {
  const [entry, start] = await teamEntryOf(shell.team, flags)
  const options = startOptionsOf(start, shell.output)
  if (entry) {
    const { LocalAgent } = await import('../../runtime/local-team/agent.js')
    return new LocalAgent(entry, options)
  }
  const { NodeConnection } = await import('../../runtime/node-connection.js')
  return new NodeConnection(shell.home, options)
}
