import type { Command } from 'commander'
import type { Link } from '../../control/link.js'
import { type ReadOptions, readPages, type SearchOptions } from '../../core/channels/library.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import type { Rookery } from '../../runtime/rookery.js'
import { duration, repeatedOrNot, wholeNumber } from '../arguments.js'
import type { Output } from '../output.js'
import type { Shell } from '../shell.js'
import { channelsView, entryView, rulesView } from '../views.js'
import { addPostCommand } from './post.js'

export function addChannelCommands(program: Command, shell: Shell): void {
  const { output } = shell

  program
    .command('join <channel>')
    .description('receive a channel, or change its rules, which are remembered')
    .option(
      '--keep <duration>',
      'delete entries older than this, and fetch none (default: keep all)',
      duration,
    )
    .option('--no-keep', 'undo a remembered --keep')
    .option(
      '--allow <agent>',
      "keep only these agents' entries, and delete the rest; replaces the list; repeatable",
      repeatedOrNot,
    )
    .option('--no-allow', 'undo a remembered --allow')
    .action((name: string, { keep, allow }: { keep?: number | false; allow?: string[] | false }) =>
      shell.show('channels.join', { channel: name, keepMs: keep, allow }, (channel) => {
        const rules = rulesView(channel)
        return [`Joined #${channel.name}.${rules && ` It keeps ${rules}.`}`]
      }),
    )

  program
    .command('leave <channel>')
    .description('stop receiving a channel; what is stored stays')
    .action((name: string) =>
      shell.show('channels.leave', { channel: name }, (channel) => [
        `Left #${channel.name}. What is stored can still be read.`,
      ]),
    )

  program
    .command('channels')
    .description('list the joined channels')
    .option('--all', 'also those that were left')
    .action((options: { all?: boolean }) => shell.list('channels.list', options, channelsView))

  addPostCommand(program, shell)

  program
    .command('read <channel>')
    .description('show stored entries, oldest first')
    .option('--after <n>', 'those after this storedSeq; 0 is the start', wholeNumber)
    .option('--limit <n>', 'at most this many (default: all with --after, else the newest 50)', wholeNumber)
    .option('--follow', 'then wait for new ones')
    .action((channel: string, { follow, ...options }: ReadOptions & { follow?: boolean }) =>
      shell.withNode((node, link) => read({ node, link, output }, channel, options, follow === true)),
    )

  program
    .command('search <text...>')
    .description("find the newest entries that hold all of these words; 'abc*' matches the start of a word")
    .option('--channel <channel>', 'only in this channel')
    .option('--limit <n>', 'at most this many (default: 20)', wholeNumber)
    .action((words: string[], options: SearchOptions) =>
      shell.list('channels.search', { ...options, text: words.join(' ') }, (entries) =>
        entries.length > 0 ? entries.flatMap(entryView) : ['Nothing matches.'],
      ),
    )
}

/** With `--follow`, `--after` and `--limit` together, it ends once that many have been shown. */
async function read(
  { node, link, output }: { node: Rookery; link: Link; output: Output },
  channel: string,
  options: ReadOptions,
  follow: boolean,
): Promise<void> {
  const show = (entries: Entry[]): Promise<void> => output.list(entries, () => entries.flatMap(entryView))
  let after = options.after ?? (await link.call('channels.tip', { channel }))
  let left = options.after === undefined ? Infinity : (options.limit ?? Infinity)
  for await (const page of readPages(link, channel, options)) {
    if (output.closed.aborted) return
    await show(page)
    after = page.at(-1)?.storedSeq ?? after
    left -= page.length
  }
  if (!follow || left === 0) return
  for await (const entry of node.channels.follow(channel, { after, signal: output.closed })) {
    await show([entry])
    if (--left === 0) return
  }
}
