import type { Command } from 'commander'
import type { MailSettings } from '../../features/mail/options.js'
import { resolutionView } from '../mail-view.js'
import type { Shell } from '../shell.js'

export function addCardCommands(program: Command, shell: Shell): void {
  const { output } = shell

  program
    .command('card')
    .description("show this agent's signed card, or change it")
    .option('--handle <handle>', 'a short name')
    .option('--description <text>', 'what the agent does')
    .action((changes: Partial<MailSettings>) =>
      shell.withNode(async ({ mail }) => {
        if (Object.keys(changes).length > 0) await mail.settings(changes)
        const own = await mail.resolve()
        await output.show(own, () => resolutionView(own))
      }),
    )

  program
    .command('resolve <agent>')
    .description("find an agent's card and addresses by its DID, or by the URL of its card")
    .option('--allow-private', 'follow a URL into this machine or a private network')
    .action((agent: string, { allowPrivate }: { allowPrivate?: boolean }) =>
      shell.show('mail.resolve', { agent, allowPrivate }, resolutionView),
    )
}
