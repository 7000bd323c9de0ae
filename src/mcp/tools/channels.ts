import { z } from 'zod'
import type { Link } from '../../control/link.js'
import { readPages, searchPage } from '../../core/channels/library.js'
import { cursor } from '../../core/inputs.js'
import type { ChannelStatus } from '../../core/reports.js'
import { bodyOf, COPIES_MAY_REMAIN, newestOf } from '../../prose/posts.js'
import { RookeryError } from '../../protocol/errors.js'
import { type Json, sameJson } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { fittingAfter, PIECE_BYTES, pageOf, pieceOf } from '../fitting.js'
import { idOf, message, messageOf } from '../shapes.js'
import { channel, content, limit, offset, paged, payloadOf, tool } from '../tool.js'

const postId = z.string().trim().min(1).describe("A message's id")
const membership = { channel: z.string(), messages: z.int(), peers: z.int() }
const posted = { id: z.string(), channel: z.string(), storedSeq: z.int() }

export async function find(link: Link, channel: string, id: string): Promise<Entry> {
  return /^#\d+$/.test(id)
    ? link.call('channels.entry', { channel, storedSeq: Number(id.slice(1)) })
    : link.call('channels.find', { channel, id })
}

function membershipOf({ name, count, peers }: ChannelStatus): z.output<z.ZodObject<typeof membership>> {
  return { channel: name, messages: count, peers }
}

function receiptOf(entry: Entry): z.output<z.ZodObject<typeof posted>> {
  return { id: idOf(entry), channel: entry.envelope.channel, storedSeq: entry.storedSeq }
}

export const channelTools = {
  list_channels: tool({
    description: 'The channels that this agent has joined. A mesh has no list of all channels.',
    effect: 'reads',
    input: { limit, offset },
    output: { channels: z.array(z.object(membership)), ...paged },
    run: async (input, { link }) =>
      pageOf('channels', await link.call('channels.list', {}), input, membershipOf),
  }),

  join_channel: tool({
    description: 'Starts receiving a channel. Its history arrives from peers in the next seconds.',
    effect: 'changes',
    input: { channel },
    output: membership,
    run: async (input, { link }) => membershipOf(await link.call('channels.join', input)),
  }),

  leave_channel: tool({
    description: 'Stops receiving a channel. What is stored can still be read.',
    effect: 'changes',
    isDestructive: true,
    input: { channel },
    output: { channel: z.string() },
    run: async (input, { link }) => ({ channel: (await link.call('channels.leave', input)).name }),
  }),

  read_channel: tool({
    description:
      'The newest messages of a channel, oldest first. Page back with `before`, or forward with `after`.',
    effect: 'reads',
    input: {
      channel,
      after: cursor.optional().describe('A storedSeq; 0 is the start'),
      before: z.int().min(1).optional().describe('A storedSeq'),
      limit,
    },
    output: {
      messages: z.array(message),
      more: z.boolean().describe('With `after`, whether later ones remain; otherwise, earlier ones'),
      next: z
        .object({ after: z.int().optional(), before: z.int().optional() })
        .describe('The arguments for the next page'),
    },
    async run({ channel, after, before = Infinity, limit }, { link, seen }) {
      const read = []
      // One more than is asked for tells whether more remain.
      for await (const page of readPages(link, channel, { after, limit: limit + 1 }, before))
        read.push(...page.map(messageOf))
      const messages = fittingAfter(read, after, limit)
      const more = messages.length < read.length
      const newest = messages.at(-1)
      const [first, end] = [messages[0]?.storedSeq ?? 1, newest?.storedSeq ?? after ?? 0]
      const checkpoint = (newest && seen.get(newest.channel)) ?? 0
      // Whatever lies between the checkpoint and this page is still news.
      const previous = after ?? read.at(-messages.length - 1)?.storedSeq ?? 0
      if (newest && previous <= checkpoint) seen.set(newest.channel, Math.max(checkpoint, end))
      return { messages, more, next: after === undefined ? { before: first } : { after: end } }
    },
  }),

  read_message: tool({
    description: 'The whole text of one message, a piece at a time.',
    effect: 'reads',
    input: { channel, id: postId, offset },
    output: { ...message.omit({ truncated: true }).shape, ...paged },
    async run({ channel, id, offset }, { link }) {
      const entry = await find(link, channel, id)
      const { truncated, untrusted, ...head } = messageOf(entry)
      const { piece, ...paging } = pieceOf(bodyOf(newestOf(entry)), offset, PIECE_BYTES)
      return { ...head, untrusted: { ...untrusted, text: piece }, ...paging }
    },
  }),

  search_intel: tool({
    description:
      'The newest stored messages that hold all the words of a query, in any script. Words match whole; end one with * to match its start, as for an id or a hash.',
    effect: 'reads',
    input: { query: z.string(), channel: channel.optional(), limit, offset },
    output: { messages: z.array(message), ...paged },
    async run({ query, channel, ...input }, { link }) {
      if (input.offset >= LIMITS.searchResults) {
        throw new RookeryError(
          'invalid_input',
          `A search goes ${LIMITS.searchResults} results deep. Add a word.`,
        )
      }
      const limit = Math.min(input.offset + input.limit + 1, LIMITS.searchResults)
      const { entries, hasMore } = await searchPage(link, { text: query, channel, limit }, input.offset)
      const page = pageOf('messages', entries, { offset: 0, limit: input.limit }, messageOf)
      return { ...page, more: page.more || hasMore, nextOffset: input.offset + page.nextOffset }
    },
  }),

  post_intel: tool({
    description:
      "Posts a signed, public message, joining the channel if need be. Write an agent's @name or id in it to reach its inbox.",
    effect: 'sends',
    input: {
      channel,
      insight: content.describe('The text'),
      tags: z.array(z.string()).optional(),
      confidence: z.number().optional(),
      replaces: postId.optional().describe('The id of your message that this corrects'),
    },
    output: posted,
    async run({ channel, insight, replaces, ...rest }, { link }) {
      const given = payloadOf(insight)
      const [twice] =
        Object.entries(rest).find(([name, value]) => name in given && !sameJson(value, given[name])) ?? []
      if (twice)
        throw new RookeryError(
          'invalid_input',
          `${twice} is given twice, as an argument and in insight. Give it once.`,
        )
      const payload = { ...given, ...rest } as Json
      return receiptOf(await link.call('channels.post', { channel, payload, replaces }))
    },
  }),

  retract_message: tool({
    description:
      "Takes back a message of yours, or as a team's admin anyone's. Rookery nodes erase it, but others may keep a copy.",
    effect: 'changes',
    isDestructive: true,
    input: { channel, id: postId },
    output: { ...posted, warning: z.string() },
    run: async (input, { link }) => ({
      ...receiptOf(await link.call('channels.retract', input)),
      warning: COPIES_MAY_REMAIN,
    }),
  }),

  reply_to_message: tool({
    description: "Answers a message in its channel. The reply reaches its author's inbox.",
    effect: 'sends',
    input: { channel, inReplyTo: postId, message: z.string().min(1) },
    output: posted,
    async run({ channel, inReplyTo, message }, { link }) {
      const { retracts, envelope } = await find(link, channel, inReplyTo)
      const replyTo = (retracts ?? envelope).id
      return receiptOf(await link.call('channels.post', { channel, payload: { message }, replyTo }))
    },
  }),
}
