import type { Command } from 'commander'
import { groupPages, untilRelayed } from '../../features/groups/library.js'
import type { Group, GroupMessage } from '../../features/groups/reports.js'
import { isUnderWay } from '../../features/mail/reports.js'
import { COPIES_MAY_REMAIN } from '../../prose/posts.js'
import { RookeryError } from '../../protocol/errors.js'
import { jsonValue, textOrJson, waitOption, wholeNumber } from '../arguments.js'
import { followed } from '../following.js'
import { groupMessageView, groupsView, groupView } from '../group-view.js'
import { sentLine } from '../mail-view.js'
import type { Shell } from '../shell.js'

const RELAY_NOTE =
  'This agent is now the group: it reads all that members mail it, and passes that on to the others.'

export function addGroupCommands(program: Command, shell: Shell): void {
  const group = program.command('group').description('talk in private, among invited agents')
  addMembership(group, shell)
  addTalking(group, shell)
}

function addMembership(group: Command, shell: Shell): void {
  const { output } = shell

  group
    .command('create <name>')
    .description('make a group, with this agent as its owner')
    .option('--trusted-relay', 'make this agent the group, so that ALF agents outside the mesh can take part')
    .action((name: string, { trustedRelay }: { trustedRelay?: boolean }) =>
      shell.show('groups.create', { name, mode: trustedRelay ? 'trusted-relay' : 'shared-key' }, (made) => [
        ...groupView(made),
        ...(trustedRelay ? ['', RELAY_NOTE] : []),
      ]),
    )

  group
    .command('invite <group> <agent>')
    .description('mail an encrypted invitation')
    .option('--url <inbox>', 'where an agent outside the mesh takes mail')
    .addOption(waitOption('for it to get out (default: 5s)'))
    .action((name: string, agent: string, { url, wait }: { url?: string; wait?: number }) =>
      shell.withNode(async (node) => {
        const sent = await node.groups.invite(name, agent, { url, waitMs: wait })
        if (url?.toLowerCase().startsWith('http') && !(await node.status()).inboxUrl)
          output.warn(
            'This node has no URL at which that agent could accept. Start it with --http, and invite again.',
          )
        await output.show(sent, () => [sentLine(sent)])
        if (sent.state === 'failed')
          throw new RookeryError('unreachable', `The invitation failed. ${sent.message}`)
      }),
    )

  group
    .command('accept <group>')
    .description('join a group that this agent is invited to')
    .addOption(waitOption('to be admitted (default: 10s)'))
    .action((name: string, { wait }: { wait?: number }) =>
      shell.show('groups.accept', { group: name, waitMs: wait }, (joined) => [
        ...groupView(joined),
        ...afterAccepting(joined),
      ]),
    )

  group
    .command('remove <group> <agent>')
    .description('remove a member, or withdraw an invitation')
    .action((name: string, agent: string) => shell.show('groups.remove', { group: name, agent }, groupView))

  group
    .command('leave <group>')
    .description('leave a group, or decline its invitation')
    .action((name: string) =>
      shell.show('groups.leave', { group: name }, (left) => [
        `${left.version > 0 ? 'Left' : 'Declined'} ${left.name}.`,
      ]),
    )

  group
    .command('list')
    .description('list the groups and the open invitations')
    .action(() => shell.list('groups.list', {}, groupsView))

  group
    .command('show <group>')
    .description('show a group and its members')
    .action((name: string) => shell.show('groups.show', { group: name }, groupView))
}

function addTalking(group: Command, shell: Shell): void {
  const { output } = shell

  group
    .command('post <group> [text]')
    .description('write to the members')
    .option('--content <json>', 'a JSON object, in place of text', jsonValue)
    .action((name: string, text: string | undefined, { content }: { content?: { value: unknown } }) =>
      shell.withNode(async ({ groups }, link) => {
        const posted = await untilRelayed(
          link,
          await groups.post(name, textOrJson(text, content, '--content')),
        )
        await output.show(posted, () => [
          isUnderWay(posted.delivery)
            ? `Queued ${posted.id}. The relay has not taken it yet, and the node keeps trying.`
            : `Posted ${posted.id}.`,
        ])
      }),
    )

  group
    .command('retract <group> <message>')
    .description('take back a message of yours, by its id or its cursor')
    .action((name: string, id: string) =>
      shell.show('groups.retract', { group: name, id }, (retracted) => [
        `Retracted ${retracted.id}. Every Rookery node that hears of this erases it.`,
        COPIES_MAY_REMAIN,
      ]),
    )

  group
    .command('read <group>')
    .description('show the messages, oldest first')
    .option('--after <cursor>', 'only those after this', wholeNumber)
    .option('--limit <n>', 'at most this many; without --after, the newest', wholeNumber)
    .option('--follow', 'then wait for new ones')
    .action((name: string, { follow, ...options }: { after?: number; limit?: number; follow?: boolean }) =>
      shell.withNode(async ({ groups }, link) => {
        const { id, tip } = await link.call('groups.span', { group: name })
        const pages = groupPages(link, id, options)
        if (!follow) return output.pages(pages, groupMessageView, 'There is nothing to read.')
        const later = (last?: GroupMessage): AsyncIterable<GroupMessage> =>
          groups.follow(id, { after: last?.cursor ?? options.after ?? tip, signal: output.closed })
        await output.pages(followed(pages, later, options), groupMessageView)
      }),
    )
}

function afterAccepting({ state, mode }: Group): string[] {
  const notes = [
    ...(mode === 'trusted-relay' ? ['Every mail from this agent to the owner now goes to all members.'] : []),
    ...(state === 'joining' ? ['The owner has not answered yet. This agent is admitted when it does.'] : []),
  ]
  return notes.length > 0 ? ['', ...notes] : []
}
