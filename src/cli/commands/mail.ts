import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { groupRelayedBy } from '../../features/groups/library.js'
import { type Mailer, outboxPages } from '../../features/mail/library.js'
import type { AttachmentDraft, MailDraft } from '../../features/mail/options.js'
import { type SentMail, throwIfFailed } from '../../features/mail/reports.js'
import { type Spool, withSpool } from '../../features/transfer/spool.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import { duration, jsonValue, repeated, textOrJson, waitOption, wholeNumber } from '../arguments.js'
import { mailView, sentLine, sentView } from '../mail-view.js'
import type { Output } from '../output.js'
import type { Shell } from '../shell.js'
import { fields } from '../terminal.js'
import { addStoredMailCommands } from './stored-mail.js'

const NO_WAY_BACK =
  'This node has no URL, so only an agent on its mesh can answer. Start it with --http, set relayUrl, or send to a ws: URL.'

interface DeliveryFlags {
  level?: MailDraft['level']
  ttl?: number
  via?: string[]
  url?: string
  wait?: number
}

interface DraftFlags extends DeliveryFlags {
  subject?: string
  content?: { value: Json }
  contentType?: string
  attach?: string[]
  reference?: AttachmentDraft[]
}

export function addMailCommands(program: Command, shell: Shell): void {
  const mail = program.command('mail').description('write to any agent by its name or DID, online or not')
  addSending(mail, shell)
  addStoredMailCommands(mail, shell)

  mail
    .command('settings')
    .description('show the mail settings, or change some')
    .argument('[changes]', 'JSON, such as {"powBits":20}', jsonValue)
    .option('--keep <duration>', 'delete mail once it is this old, read or not', duration)
    .option('--no-keep', 'keep all mail')
    .option('--yes', 'also if that deletes mail at once')
    .action(
      (given: { value: unknown } | undefined, { keep, yes }: { keep?: number | false; yes?: boolean }) => {
        if (given && keep !== undefined)
          throw new RookeryError('invalid_input', 'Give either JSON or --keep. In JSON, it is keepMs.')
        const changes = keep === undefined ? given?.value : { keepMs: keep === false ? null : keep }
        return shell.show('mail.settings', { changes, yes }, (settings) =>
          fields(Object.entries(settings).map(([name, value]) => [name, JSON.stringify(value)])),
        )
      },
    )
}

function addSending(mail: Command, shell: Shell): void {
  const { output } = shell
  const send = (
    flags: DeliveryFlags,
    act: (mail: Mailer, spool: Spool) => Promise<SentMail>,
  ): Promise<void> =>
    shell.withNode(async (node, link) => {
      const sent = await withSpool(node.home, (spool) => act(node.mail, spool))
      const group = await groupRelayedBy(link, sent.to)
      if (group)
        output.warn(
          `Its recipient relays the group ${JSON.stringify(group.name)}, so every member gets this mail.`,
        )
      if (/^http/i.test(flags.url ?? '') && !(await node.status()).inboxUrl) output.warn(NO_WAY_BACK)
      await showSent(sent, flags.wait === undefined ? [] : ['queued'], output)
    })

  withDraftFlags(mail.command('send <agent> [text]'))
    .description('sign, encrypt and send a mail')
    .action((to: string, text: string | undefined, flags: DraftFlags) =>
      send(flags, async (mail, spool) =>
        mail.send(to, await draftOf(text, flags, spool), { waitMs: flags.wait }),
      ),
    )

  withDraftFlags(mail.command('reply <id> [text]'))
    .description('answer a mail, in its thread')
    .option('--to-author', "if it was passed on, as by a group's relay, answer its author alone")
    .action((id: string, text: string | undefined, flags: DraftFlags & { toAuthor?: boolean }) =>
      send(flags, async (mail, spool) =>
        mail.reply(id, await draftOf(text, flags, spool), { waitMs: flags.wait, toAuthor: flags.toAuthor }),
      ),
    )

  withDraftFlags(mail.command('ask <agent> [text]'), 'for the reply (default: 5m)')
    .description('send a mail, and show the reply in its thread')
    .action((to: string, text: string | undefined, flags: DraftFlags) =>
      shell.withNode(async (node) => {
        output.progress('Waiting for the reply…')
        const reply = await withSpool(node.home, async (spool) =>
          node.mail.ask(to, await draftOf(text, flags, spool), { waitMs: flags.wait }),
        )
        await output.show(reply, () => mailView(reply))
      }),
    )

  withDeliveryFlags(mail.command('forward <id> <agent>'))
    .description("pass a mail on, with its author's signature")
    .addOption(
      new Option('--as <wrapper>', 'what the wrapper calls itself').choices(['forward', 'fanout', 'error']),
    )
    .action((id: string, to: string, flags: DeliveryFlags & { as?: 'forward' }) =>
      send(flags, (mail) =>
        mail.forward(id, to, { ...deliveryOf(flags), wrapper: flags.as, waitMs: flags.wait }),
      ),
    )

  mail
    .command('outbox [id]')
    .description('show what has become of the mail that was sent, or of one, with its text')
    .addOption(waitOption('for that one to be delivered'))
    .action((id: string | undefined, { wait }: DeliveryFlags) =>
      shell.withNode(async (node, link) => {
        if (id !== undefined)
          return showSent(
            await node.mail.sent(id, { waitMs: wait }),
            wait === undefined ? [] : ['queued', 'held'],
            output,
          )
        if (wait !== undefined) throw new RookeryError('invalid_input', '--wait needs the id of a mail.')
        await output.pages(outboxPages(link), sentLine, 'No mail has been sent.')
      }),
    )
}

function withDeliveryFlags(command: Command, waitsFor = 'for it to be held or delivered'): Command {
  return command
    .option(
      '--level <n>',
      '0 open, 1 signed, 2 also encrypted, 3 also with forward secrecy (default: 3 if the agent offers it, else 2)',
      wholeNumber,
    )
    .option('--ttl <duration>', 'give up after this long (default: 7d)', duration)
    .option('--via <agent>', 'have this agent relay it; repeatable', repeated)
    .option('--url <inbox>', "the agent's http(s) or ws(s) inbox, if it is not on the mesh; remembered")
    .addOption(waitOption(waitsFor))
}

function withDraftFlags(command: Command, waitsFor?: string): Command {
  return withDeliveryFlags(command, waitsFor)
    .option('--subject <text>', 'a short line for triage')
    .option('--content <json>', 'a JSON object, in place of text', jsonValue)
    .option('--content-type <type>', 'such as text/markdown')
    .option('--attach <file>', 'send this file with it, by reference if it is large; repeatable', repeated)
    .option('--reference <digest=url>', 'point to a file, as in sha256:HEX=https://…; repeatable', reference)
}

function reference(text: string, earlier: AttachmentDraft[] = []): AttachmentDraft[] {
  const [, digest, url = ''] = /^([^=]+)=(.+)$/.exec(text) ?? []
  if (!digest || !URL.canParse(url)) throw new InvalidArgumentError('Expected sha256:HEX=URL.')
  return [...earlier, { filename: basename(new URL(url).pathname) || 'attachment', url, digest }]
}

function deliveryOf(flags: DeliveryFlags): Pick<MailDraft, 'level' | 'ttlMs' | 'route' | 'url'> {
  return { level: flags.level, ttlMs: flags.ttl, route: flags.via, url: flags.url }
}

async function draftOf(text: string | undefined, flags: DraftFlags, spool: Spool): Promise<MailDraft> {
  const { subject, contentType, attach = [], reference = [] } = flags
  const content = textOrJson(text, flags.content, '--content')
  const files: AttachmentDraft[] = []
  for (const path of attach) files.push(await attachmentAt(path, spool))
  const attachments = files.length + reference.length > 0 ? [...files, ...reference] : undefined
  return { content, subject, contentType, attachments, ...deliveryOf(flags) }
}

/** The node cannot read this process's input or pipes, so those are put in a file. */
async function attachmentAt(path: string, spool: Spool): Promise<AttachmentDraft> {
  if (path === '-') return { filename: 'attachment', path: await spool(process.stdin) }
  const isPipe = (await stat(path).catch(() => undefined))?.isFIFO()
  return isPipe ? { filename: basename(path), path: await spool(createReadStream(path)) } : { path }
}

/** `unfinished` are the states at which the caller's wait has run out. */
async function showSent(sent: SentMail, unfinished: SentMail['state'][], output: Output): Promise<void> {
  const { state } = sent
  await output.show(sent, () => sentView({ ...sent, message: state === 'failed' ? undefined : sent.message }))
  throwIfFailed(sent)
  if (unfinished.includes(state))
    throw new RookeryError(
      'timeout',
      `The wait is over. The mail is still ${state}, and the node keeps trying.`,
    )
}
