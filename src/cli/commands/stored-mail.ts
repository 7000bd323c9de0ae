// The commands that read and delete stored mail.
import { type Command, InvalidArgumentError } from 'commander'
import { allOf } from '../../core/library/following.js'
import { hasQuery, inboxPages, newestPages, oldestMail } from '../../features/mail/library.js'
import type { MailQuery } from '../../features/mail/options.js'
import type { Mail } from '../../features/mail/reports.js'
import type { FileProgress } from '../../features/transfer/files/reports.js'
import { progressView } from '../../prose/sizes.js'
import { counted } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import { duration, wholeNumber } from '../arguments.js'
import { mailLine, mailView, sentView } from '../mail-view.js'
import type { Shell } from '../shell.js'

type QueryFlags = Omit<MailQuery, 'olderThanMs'> & { olderThan?: number }
type ListFlags = QueryFlags & { follow?: boolean; unread?: boolean; after?: number; limit?: number }

/** Commander keeps only the last of a flag that is repeated, so a filter would take more than was meant. */
function once(text: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError('Give it only once.')
  return text
}

function withQueryFlags(command: Command): Command {
  return command
    .option('--from <agent>', 'only from this agent', once)
    .option('--thread <id>', 'only in this thread, or in that of this mail', once)
    .option('--search <words>', 'only with all of these words', once)
    .option('--older-than <duration>', 'only what is older than this', duration)
}

function queryOf<Flags extends QueryFlags>({
  olderThan,
  ...flags
}: Flags): Omit<Flags, 'olderThan'> & MailQuery {
  return { ...flags, olderThanMs: olderThan }
}

export function addStoredMailCommands(mail: Command, shell: Shell): void {
  const { output } = shell
  const show = (shown: Mail): Promise<void> => output.show(shown, () => mailView(shown))

  withQueryFlags(mail.command('list'))
    .description('list the mail that has arrived, oldest first; * marks what is unread')
    .option('--unread', 'only what has not been acknowledged')
    .option('--after <cursor>', 'only what came after this', wholeNumber)
    .option('--limit <n>', 'at most this many; without --after, the newest', wholeNumber)
    .option('--follow', 'then wait for more')
    .action((flags: ListFlags) => list(shell, flags))

  withQueryFlags(mail.command('count'))
    .description('count the mail that has arrived')
    .option('--unread', 'only what has not been acknowledged')
    .action((flags: QueryFlags) =>
      shell.withLink(async (link) => {
        const count = await link.call('mail.count', queryOf(flags))
        await output.show({ count }, () => [String(count)])
      }),
    )

  mail
    .command('thread <id>')
    .description('show both sides of a thread, by its id or that of any mail in it')
    .action((id: string) =>
      shell.list('mail.thread', { id }, (mails) =>
        mails.flatMap((each) => ['', ...('state' in each ? sentView(each) : mailView(each))]).slice(1),
      ),
    )

  withQueryFlags(mail.command('delete [id]'))
    .description(
      'erase a mail and its attachments from this home, or all that match, whether received or sent',
    )
    .option('--to <agent>', 'only what was sent to this agent', once)
    .option('--read', 'only what has arrived and been acknowledged')
    .option('--yes', 'delete all that match; without it, only say how many')
    .action((id: string | undefined, { yes, ...flags }: QueryFlags & { yes?: boolean }) => {
      const view = ({ received, sent }: { received: number; sent: number }): string[] => [
        `Deleted ${counted(received, 'received mail')} and ${counted(sent, 'sent mail')}.`,
      ]
      if (id === undefined) return shell.show('mail.deleteAll', { ...queryOf(flags), yes }, view)
      if (Object.keys(flags).length > 0)
        throw new RookeryError('invalid_input', 'Give either an id or filters.')
      return shell.show('mail.delete', { id }, view)
    })

  mail
    .command('show <id>')
    .description('show a mail; it stays unread')
    .option('--original', 'print the message as it arrived, for "rookery verify"')
    .action((id: string, { original }: { original?: boolean }) =>
      shell.withNode(async ({ mail }) =>
        original ? output.json([await mail.original(id)]) : show(await mail.show(id)),
      ),
    )

  mail
    .command('ack <id>')
    .description('mark a mail as read')
    .action((id: string) => shell.show('mail.ack', { id }, (read) => [mailLine(read)]))

  mail
    .command('fetch <id> [filename]')
    .description("fetch a mail's attachments by reference, and check their digests")
    .option('--allow-private', 'also from this machine or a private network')
    .action((id: string, filename: string | undefined, options: { allowPrivate?: boolean }) =>
      shell.withNode(async ({ mail }) => {
        output.progress('Fetching…')
        const onProgress = (progress: FileProgress): void => output.progress(progressView(progress))
        await show(await mail.fetch(id, { ...options, filename, onProgress }))
      }),
    )
}

function list(shell: Shell, { follow, limit, ...flags }: ListFlags): Promise<void> {
  const { output } = shell
  const filter = queryOf(flags)
  const isNarrowed = hasQuery(filter) || limit !== undefined
  if (follow && isNarrowed)
    throw new RookeryError('invalid_input', '--follow goes only with --unread and --after.')
  return shell.withNode(async (node, link) => {
    if (follow) {
      for await (const each of node.mail.follow({
        after: filter.after,
        unread: filter.unread,
        signal: output.closed,
      }))
        await output.show(each, () => [mailLine(each)])
      return
    }
    // A node of the first release cannot count. It would also ignore a filter, so then the command ends here.
    const unread = await node.mail
      .count({ unread: true })
      .catch((error) => (isNarrowed ? Promise.reject(error) : 0))
    async function* narrowed(): AsyncGenerator<Mail[]> {
      yield filter.after === undefined
        ? (await allOf(newestPages(link, filter, limit ?? Infinity))).reverse()
        : await oldestMail(link, filter, limit ?? Infinity)
    }
    await output.pages(
      isNarrowed ? narrowed() : inboxPages(link, filter),
      mailLine,
      isNarrowed ? 'No mail matches.' : 'There is no mail.',
    )
    if (unread > 0 && !output.isJson) output.tell({}, `${counted(unread, 'mail')} unread in all.`)
  })
}
