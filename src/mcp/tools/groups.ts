import { z } from 'zod'
import { cursor } from '../../core/inputs.js'
import { demandStrictJson } from '../../core/library/plain-json.js'
import { untilRelayed } from '../../features/groups/library.js'
import type { Group } from '../../features/groups/reports.js'
import { COPIES_MAY_REMAIN, textOf } from '../../prose/posts.js'
import { RookeryError } from '../../protocol/errors.js'
import { GROUP_MODES } from '../../protocol/groups/names.js'
import { bytesOf, fitting, LIST_BYTES, PIECE_BYTES, pageOf, pieceOf } from '../fitting.js'
import {
  author,
  deliveryState,
  groupMessage,
  groupMessageOf,
  label,
  names,
  senderOf,
  untrusted,
} from '../shapes.js'
import { agent, content, limit, more, offset, paged, tool } from '../tool.js'

const group = z.string().describe("A group's id or name")

const summary = z.object({
  groupId: z.string(),
  mode: z.enum(GROUP_MODES).describe('A trusted relay reads all, and gets every mail to its owner'),
  state: z.enum(['invited', 'joining', 'member', 'removed', 'left']),
  author: author.describe('Its owner'),
  size: z.int(),
  untrusted: untrusted({ name: z.string() }),
})

function summaryOf({ id, mode, state, owner, members, name }: Group): z.output<typeof summary> {
  const author = senderOf({ from: owner, verified: true })
  return { groupId: id, mode, state, author, size: members.length, untrusted: { name: label(name) } }
}

export const groupTools = {
  list_groups: tool({
    description: "This agent's private groups, and the invitations that it has not answered.",
    effect: 'reads',
    input: { offset, limit },
    output: { groups: z.array(summary), ...paged },
    run: async (input, { link }) => pageOf('groups', await link.call('groups.list', {}), input, summaryOf),
  }),

  get_group: tool({
    description: 'One group, with the DIDs of its members and of those who are invited.',
    effect: 'reads',
    input: { group },
    output: {
      ...summary.shape,
      members: z.array(z.string()),
      invited: z.array(z.string()),
      bounced: z.array(z.string()).optional().describe('Those whose invitation failed'),
      names: z.array(z.object({ did: z.string(), name: z.string() })).optional(),
    },
    async run(input, { link }) {
      const found = await link.call('groups.show', input)
      const { members, invited, invitations } = found
      const bounced = invitations.filter(({ state }) => state === 'failed').map(({ to }) => to)
      const named = [...members, ...invited, ...bounced].flatMap((did) => {
        const name = names.of(did)
        return name ? { did, name } : []
      })
      const shown = { ...summaryOf(found), members, invited, ...(bounced.length > 0 && { bounced }) }
      return named.length > 0 ? { ...shown, names: fitting(named, LIST_BYTES - bytesOf(shown)) } : shown
    },
  }),

  create_group: tool({
    description: 'Makes an encrypted group that only invited agents can read. This agent is its owner.',
    effect: 'creates',
    input: { name: z.string() },
    output: summary.shape,
    run: async (input, { link }) => summaryOf(await link.call('groups.create', input)),
  }),

  invite_to_group: tool({
    description:
      'Invites an agent to a group that this one owns. It can read what is said once it has accepted.',
    effect: 'sends',
    input: { group, agent },
    output: { state: deliveryState, reason: z.string().optional() },
    async run(input, { link, signal }) {
      const { state, reason } = await link.call('groups.invite', input, signal)
      return { state, reason }
    },
  }),

  accept_group_invitation: tool({
    description:
      'Joins a group that list_groups shows as invited. It stays "joining" while its owner is away.',
    effect: 'sends',
    input: { group },
    output: summary.shape,
    run: async (input, { link, signal }) => summaryOf(await link.call('groups.accept', input, signal)),
  }),

  remove_from_group: tool({
    description: 'Removes a member from a group that this agent owns, or withdraws an invitation.',
    effect: 'sends',
    isDestructive: true,
    input: { group, agent },
    output: summary.shape,
    run: async (input, { link }) => summaryOf(await link.call('groups.remove', input)),
  }),

  leave_group: tool({
    description: 'Leaves a group, or declines an invitation. Coming back takes a new invitation.',
    effect: 'works',
    isDestructive: true,
    input: { group },
    output: summary.shape,
    run: async (input, { link }) => summaryOf(await link.call('groups.leave', input)),
  }),

  post_to_group: tool({
    description: "Writes to a group's members, who need not be online.",
    effect: 'sends',
    input: { group, content },
    output: { groupId: z.string(), delivery: groupMessage.shape.delivery },
    async run(input, { link, signal }) {
      demandStrictJson(input.content, 'post')
      const posted = await untilRelayed(link, await link.call('groups.post', input), signal)
      return { groupId: posted.group, delivery: posted.delivery?.state }
    },
  }),

  retract_group_message: tool({
    description:
      'Takes back a message of yours in a group. Rookery nodes erase it, but others may keep a copy.',
    effect: 'changes',
    isDestructive: true,
    input: { group, cursor: cursor.describe('As read_group gives it') },
    output: { groupId: z.string(), warning: z.string() },
    async run({ group, cursor }, { link }) {
      const retracted = await link.call('groups.retract', { group, id: `#${cursor}` })
      return { groupId: retracted.group, warning: COPIES_MAY_REMAIN }
    },
  }),

  read_group: tool({
    description: "A group's messages, oldest first. New ones also come by read_inbox and wait_for_news.",
    effect: 'reads',
    input: {
      group,
      after: cursor.optional().describe('A cursor; 0 is the start. By default, the newest'),
      limit,
    },
    output: { messages: z.array(groupMessage), more, nextAfter: z.int() },
    async run({ group: typed, after, limit }, { link }) {
      const { id: group, start } = await link.call('groups.span', { group: typed, newest: limit })
      const page = await link.call('groups.page', { group, after: after ?? start, limit })
      const messages = fitting(page.messages.map(groupMessageOf))
      const more = page.more || messages.length < page.messages.length
      return { messages, more, nextAfter: messages.at(-1)?.cursor ?? page.next }
    },
  }),

  read_group_message: tool({
    description: 'The whole text of one message of a group, a piece at a time.',
    effect: 'reads',
    input: { group, cursor: cursor.min(1), offset },
    output: { author, untrusted: untrusted({ text: z.string() }), ...paged },
    async run({ group, cursor, offset }, { link }) {
      const [message] = (await link.call('groups.page', { group, after: cursor - 1, limit: 1 })).messages
      if (message?.cursor !== cursor)
        throw new RookeryError('not_found', `The group has no message ${cursor}.`)
      const { piece, ...paging } = pieceOf(textOf(message.content), offset, PIECE_BYTES)
      return { author: senderOf(message), untrusted: { text: piece }, ...paging }
    },
  }),
}
