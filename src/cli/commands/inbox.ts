import type { Command } from 'commander'
import { commandOn } from '../../core/home/suggestion.js'
import type { InboxItem } from '../../features/inbox/reports.js'
import { outcomeInWords } from '../../prose/polls.js'
import { taskStatusInWords } from '../../prose/tasks.js'
import { shortId } from '../../prose/text.js'
import { waitOption, wholeNumber } from '../arguments.js'
import { groupMessageView } from '../group-view.js'
import { mailLine } from '../mail-view.js'
import { names } from '../names.js'
import type { Shell } from '../shell.js'
import { joined, styled, type Text } from '../terminal.js'
import { entryView, quoted } from '../views.js'

interface InboxFlags {
  ack?: number
  after?: number
  limit?: number
  wait?: number
}

export function addInboxCommand(program: Command, shell: Shell): void {
  const { output } = shell

  program
    .command('inbox')
    .description(
      'show new mail and group messages, replies, mentions, polls to vote on or that have ended, and changes to tasks',
    )
    .option('--ack <cursor>', 'first clear the items up to this one', wholeNumber)
    .option('--after <cursor>', 'only the items after this one', wholeNumber)
    .option('--limit <n>', 'at most this many (default: all)', wholeNumber)
    .addOption(waitOption('for an item, if there is none'))
    .action(({ ack, after = 0, limit = Infinity, wait: waitMs }: InboxFlags) =>
      shell.withNode(async ({ inbox }) => {
        if (ack !== undefined) await inbox.ack(ack)
        let cursor = after
        let more = true
        for (let left = limit; more && left > 0 && !output.closed.aborted; ) {
          const page = await inbox.read({
            after: cursor,
            limit: Math.min(left, 200),
            waitMs: cursor === after ? waitMs : 0,
          })
          await output.list(page.items, () => page.items.flatMap(itemView))
          left -= page.items.length
          cursor = page.cursor
          more = page.more
        }
        const hint = `${more ? 'There are more. ' : ''}${commandOn(shell.home, `inbox --ack ${cursor}`)} clears these.`
        await output.list([], () => [cursor === after ? 'Nothing is waiting.' : styled('dim', hint)])
      }),
    )
}

function itemView(item: InboxItem): Text[] {
  const [heading = '', ...body] = linesOf(item)
  return [joined([styled('bold', `${item.cursor} ${item.kind}`.padEnd(10)), heading], '  '), ...body]
}

function linesOf(item: InboxItem): Text[] {
  if (item.kind === 'mail') return [mailLine(item.mail)]
  if (item.kind === 'group') {
    const [heading = '', ...body] = groupMessageView(item.message)
    return [joined([styled('cyan', item.groupName), heading], ' '), ...body]
  }
  if (item.kind === 'poll' || item.kind === 'pollEnd') {
    const { channel, pollId, creator, title, options } = item.poll
    return [
      `#${channel}  ${shortId(pollId)}  from ${names.show(creator)}`,
      ...quoted(`${title}\n${item.kind === 'poll' ? options.join(' | ') : outcomeInWords(item.poll)}`),
    ]
  }
  if (item.kind === 'task')
    return [`${item.task.id}  ${taskStatusInWords(item.task, names)}`, ...quoted(item.task.title)]
  return entryView(item.entry)
}
