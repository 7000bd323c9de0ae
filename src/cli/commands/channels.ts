import type { Command } from 'commander'
import { type ReadOptions, readPages, type SearchOptions, searchPages } from '../../core/channels/library.js'
import { oncePerPost } from '../../prose/posts.js'
import { onlyTalk, talkPages } from '../../prose/talk.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { duration, repeatedOrNot, wholeNumber } from '../arguments.js'
import { followed } from '../following.js'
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
    .description('show the posts of a channel, oldest first')
    .option('--after <n>', 'those after this storedSeq; 0 is the start', wholeNumber)
    .option('--limit <n>', 'at most this many (default: all with --after, else the newest 50)', wholeNumber)
    .option('--follow', 'then wait for new ones')
    .option('--all', 'also ballots, steps of tasks and receipts, as --json always does')
    .action(
      (channel: string, { follow, all, ...options }: ReadOptions & { follow?: boolean; all?: boolean }) =>
        shell.withNode(async ({ channels }, link) => {
          const showsAll = all || output.isJson
          const start = options.after ?? (await link.call('channels.tip', { channel }))
          const pages = (showsAll ? readPages : talkPages)(link, channel, options)
          const later = (last?: Entry): AsyncIterable<Entry> => {
            const entries = channels.follow(channel, {
              after: last?.storedSeq ?? start,
              signal: output.closed,
            })
            return showsAll ? entries : onlyTalk(entries)
          }
          await output.pages(follow ? followed(pages, later, options) : pages, entryView)
        }),
    )

  program
    .command('search <text...>')
    .description("find the newest entries that hold all of these words; 'abc*' matches the start of a word")
    .option('--channel <channel>', 'only in this channel')
    .option('--limit <n>', 'at most this many (default: 20)', wholeNumber)
    .action((words: string[], options: SearchOptions) =>
      shell.withLink((link) => {
        const isFirst = oncePerPost()
        return output.pages(
          searchPages(link, words.join(' '), options),
          (entry) => (isFirst(entry) ? entryView(entry) : []),
          'Nothing matches.',
        )
      }),
    )
}
