import type { Command } from 'commander'
import { names } from '../names.js'
import type { Shell } from '../shell.js'

export function addBlockCommands(program: Command, shell: Shell): void {
  const { output } = shell

  program
    .command('block <agent>')
    .description('delete what an agent has posted in channels, and keep no more of it')
    .action((agent: string) =>
      shell.show('channels.block', { agent }, (blocking) => [
        `Blocked ${names.show(blocking.agentId)}. Entries deleted: ${blocking.removed}.`,
        'What it has already done in the polls and tasks of others stays, so that they still count.',
      ]),
    )

  program
    .command('unblock <agent>')
    .description('fetch its entries again')
    .action((agent: string) =>
      shell.show('channels.unblock', { agent }, (unblocked) => [
        `Unblocked ${names.show(unblocked.agentId)}.`,
      ]),
    )

  program
    .command('blocked')
    .description('list the blocked agents')
    .action(() =>
      shell.withNode(async (node) => {
        const agentIds = await node.channels.blocked()
        await output.list(
          agentIds.map((agentId) => ({ agentId })),
          () =>
            agentIds.length > 0
              ? agentIds.map((agentId) => names.showWithId(agentId))
              : ['No agent is blocked.'],
        )
      }),
    )
}
