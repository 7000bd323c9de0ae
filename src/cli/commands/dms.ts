import type { Command } from 'commander'
import { expandPath } from '../../core/home/expansion.js'
import type { SecretPage } from '../../features/dms/library.js'
import type { Secret } from '../../features/dms/reports.js'
import { bodyOf } from '../../prose/posts.js'
import { counted, timeView } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Rookery } from '../../runtime/rookery.js'
import { jsonValue, textOrJson, wholeNumber } from '../arguments.js'
import { readTextFile } from '../input.js'
import type { Shell } from '../shell.js'
import { joined, styled, type Text, table } from '../terminal.js'
import { quoted } from '../views.js'

interface PayloadFlags {
  payload?: { value: unknown }
}

export function addDmCommands(program: Command, shell: Shell): void {
  const { output } = shell
  const write = (act: (node: Rookery) => Promise<Secret>): Promise<void> =>
    shell.withNode(async (node) => {
      const secret = await act(node)
      await output.show(secret, () => [
        `Posted to #${secret.channel} as entry ${secret.storedSeq}, encrypted.`,
      ])
    })
  const read = (act: (node: Rookery) => Promise<Secret[]>): Promise<void> =>
    shell.withNode(async (node) => {
      const secrets = await act(node)
      await output.list(secrets, () =>
        secrets.length > 0 ? secrets.flatMap(secretView) : ['Nothing has arrived yet.'],
      )
    })

  const dm = program.command('dm').description("SwarmRelay's encrypted direct messages")
  withPayload(dm.command('send <agent> [text]'))
    .description('encrypt a message to an agent')
    .option('--key <hex>', 'its X25519 key, if no signed card or profile gives it; remembered')
    .action((agent: string, text: string | undefined, flags: PayloadFlags & { key?: string }) =>
      write((node) => node.dms.send(agent, payloadOf(text, flags), { key: flags.key })),
    )
  withPaging(dm.command('read <agent>'))
    .description('show the conversation with an agent, and receive it from now on')
    .action((agent: string, page: SecretPage) => read((node) => node.dms.read(agent, page)))
  dm.command('list')
    .description('list the conversations')
    .action(() =>
      shell.withNode(async (node) => {
        const all = await node.dms.list()
        const rows = all.map(({ agentId, channel, count }) => [
          agentId,
          `#${channel}`,
          counted(count, 'entry', 'entries'),
        ])
        await output.list(all, () => (all.length > 0 ? table(rows) : ['There is no conversation.']))
      }),
    )

  const vault = program.command('vault').description("SwarmRelay's channels for whoever has the key")
  vault
    .command('new <file>')
    .description('make a vault, and save its key in a new file')
    .action((file: string) =>
      shell.withNode(async (node) => {
        if (file === '-')
          throw new RookeryError('invalid_input', "A vault's key is never printed. Name a file.")
        const { createSecretFile } = await import('../../node/home/key-file.js')
        const path = expandPath(file, 'file')
        const { key, channel } = await node.vaults.create()
        await createSecretFile(path, `${key}\n`).catch(async (error) => {
          await node.channels.leave(channel)
          throw error
        })
        await output.show({ channel, file }, () => [
          `Made #${channel}. Whoever has ${file} can read and write it.`,
        ])
      }),
    )
  withPayload(vault.command('post <file> [text]'))
    .description('encrypt a message with the key in a file')
    .action((file: string, text: string | undefined, flags: PayloadFlags) =>
      write(async (node) => node.vaults.post(await keyIn(file), payloadOf(text, flags))),
    )
  withPaging(vault.command('read <file>'))
    .description('show a vault, and receive it from now on')
    .action((file: string, page: SecretPage) =>
      read(async (node) => node.vaults.read(await keyIn(file), page)),
    )
}

function withPayload(command: Command): Command {
  return command.option('--payload <json>', 'any JSON value, in place of text', jsonValue)
}

function withPaging(command: Command): Command {
  return command
    .option('--after <n>', 'those after this storedSeq; 0 is the start', wholeNumber)
    .option('--limit <n>', 'at most this many (default: 50)', wholeNumber)
}

function payloadOf(text: string | undefined, { payload }: PayloadFlags): unknown {
  return textOrJson(text === undefined ? undefined : { message: text }, payload, '--payload')
}

async function keyIn(file: string): Promise<string> {
  const key = (await readTextFile(file)).trim()
  if (/^[0-9a-f]{64}$/i.test(key)) return key
  throw new RookeryError(
    'invalid_key',
    `${file} should hold a vault's key, which is 64 hex digits, and nothing else.`,
  )
}

function secretView(secret: Secret): Text[] {
  const { storedSeq, sender, timestamp, unsignedKey } = secret
  const doubt = unsignedKey ? [styled('yellow', `unsigned key ${unsignedKey}`)] : []
  const heading = [
    styled('cyan', storedSeq),
    styled('bold', sender),
    styled('dim', timeView(timestamp)),
    ...doubt,
  ]
  return [joined(heading, '  '), ...quoted(bodyOf(secret))]
}
