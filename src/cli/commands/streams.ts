import { finished } from 'node:stream/promises'
import type { Command } from 'commander'
import type { AgentStream } from '../../features/transfer/library.js'
import { repeated, waitOption } from '../arguments.js'
import { names } from '../names.js'
import type { Output } from '../output.js'
import type { Shell } from '../shell.js'

export function addStreamCommands(program: Command, shell: Shell): void {
  const { output } = shell
  const stream = program.command('stream').description("join standard input and output to another agent's")

  stream
    .command('listen')
    .description('wait for one stream, and carry it')
    .requiredOption('--allow <agent>', 'who may open it; repeatable', repeated)
    .action(({ allow }: { allow: string[] }) =>
      shell.withNode(async ({ streams, identity }) => {
        const listener = await streams.listen({ allow })
        output.tell(
          { listening: { did: identity.did } },
          `Waiting for: rookery stream open ${names.of(identity.did) ?? identity.did}`,
        )
        const accepted = await listener.accept()
        output.tell(
          { accepted: { peer: accepted.peer, peerName: names.of(accepted.peer) } },
          `Stream from ${names.show(accepted.peer)}`,
        )
        await Promise.all([carry(accepted, output), listener.close()])
      }),
    )

  stream
    .command('open <agent>')
    .description('open a stream to an agent that is listening for this one')
    .addOption(waitOption('for the agent to be listening'))
    .action((agent: string, { wait }: { wait?: number }) =>
      shell.withNode(async ({ streams }) => carry(await streams.open(agent, { waitMs: wait }), output)),
    )
}

/** Resolves when both directions have ended, or nobody reads the output any more. */
async function carry(stream: AgentStream, output: Output): Promise<void> {
  process.stdin.on('error', (error) => stream.destroy(error))
  process.stdin.pipe(stream).pipe(process.stdout)
  try {
    await finished(stream, { signal: output.closed })
  } catch (error) {
    if (!output.closed.aborted) throw error
  } finally {
    stream.destroy()
    process.stdin.destroy()
  }
}
