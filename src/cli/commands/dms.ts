import type { Command } from 'commander'
import { expandPath } from '../../core/home/expansion.js'
import { asPayload } from '../../core/library/plain-json.js'
import type { SecretPage } from '../../features/dms/library.js'
import type { Conversation, Secret } from '../../features/dms/reports.js'
import { bodyOf } from '../../prose/posts.js'
import { counted, timeView } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import { jsonValue, textOrJson, wholeNumber } from '../arguments.js'
import { readTextFile } from '../input.js'
import { names } from '../names.js'
import type { Shell } from '../shell.js'
import { joined, styled, type Text, table } from '../terminal.js'
import { quoted } from '../views.js'

interface PayloadFlags {
  payload?: { value: unknown }
}

export function addDmCommands(program: Command, shell: Shell): void {
  const { output } = shell

  const dm = program.command('dm').description("SwarmRelay's encrypted direct messages")
  withPayload(dm.command('send <agent> [text]'))
    .description('encrypt a message to an agent')
    .option('--key <hex>', 'its X25519 key, if no signed card or profile gives it; remembered')
    .action((agent: string, text: string | undefined, flags: PayloadFlags & { key?: string }) =>
      shell.show('dms.send', { agent, payload: payloadOf(text, flags), key: flags.key }, postedView),
    )
  withPaging(dm.command('read <agent>'))
    .description('show the conversation with an agent, and receive it from now on')
    .action((agent: string, page: SecretPage) => shell.list('dms.read', { ...page, agent }, secretsView))
  dm.command('list')
    .description('list the conversations')
    .action(() => shell.list('dms.list', {}, conversationsView))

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
    .action(async (file: string, text: string | undefined, flags: PayloadFlags) =>
      shell.show('vaults.post', { key: await keyIn(file), payload: payloadOf(text, flags) }, postedView),
    )
  withPaging(vault.command('read <file>'))
    .description('show a vault, and receive it from now on')
    .action(async (file: string, page: SecretPage) =>
      shell.list('vaults.read', { ...page, key: await keyIn(file) }, secretsView),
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

function payloadOf(text: string | undefined, { payload }: PayloadFlags): Json {
  return asPayload(textOrJson(text === undefined ? undefined : { message: text }, payload, '--payload'))
}

async function keyIn(file: string): Promise<string> {
  const key = (await readTextFile(file)).trim()
  if (/^[0-9a-f]{64}$/i.test(key)) return key
  throw new RookeryError(
    'invalid_key',
    `${file} should hold a vault's key, which is 64 hex digits, and nothing else.`,
  )
}

function postedView({ channel, storedSeq }: Secret): Text[] {
  return [`Posted to #${channel} as entry ${storedSeq}, encrypted.`]
}

function conversationsView(all: Conversation[]): Text[] {
  const rows = all.map((each) => [
    names.show(each.agentId),
    `#${each.channel}`,
    counted(each.count, 'entry', 'entries'),
  ])
  return rows.length > 0 ? table(rows) : ['There is no conversation.']
}

function secretsView(secrets: Secret[]): Text[] {
  return secrets.length > 0 ? secrets.flatMap(secretView) : ['Nothing has arrived yet.']
}

function secretView(secret: Secret): Text[] {
  const { storedSeq, sender, timestamp, unsignedKey } = secret
  const doubt = unsignedKey ? [styled('yellow', `unsigned key ${unsignedKey}`)] : []
  const heading = [
    styled('cyan', storedSeq),
    styled('bold', names.show(sender)),
    styled('dim', timeView(timestamp)),
    ...doubt,
  ]
  return [joined(heading, '  '), ...quoted(bodyOf(secret))]
}
