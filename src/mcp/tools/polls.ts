import { z } from 'zod'
import { pollsOperations } from '../../features/polls/operations.js'
import type { PollStanding } from '../../features/polls/polls.js'
import { ledgerAgentOf } from '../../prose/polls.js'
import { RookeryError } from '../../protocol/errors.js'
import { choiceOf } from '../../protocol/polls/draft.js'
import { channelAmong } from '../../protocol/swarmrelay/names.js'
import { clipped, PIECE_BYTES, pageOf } from '../fitting.js'
import { label, poll, pollOf, untrusted } from '../shapes.js'
import { type Call, channel, LEDGER_WAIT_MS, limit, offset, paged, tool, unlessPending } from '../tool.js'

const { title, options, description, voters, rule, quorum } = pollsOperations['polls.open'].input.shape
const named = { channel, pollId: z.string().trim().min(1) }

async function find(
  { channel, pollId }: { channel: string; pollId: string },
  { link }: Call,
): Promise<PollStanding> {
  const standing = await link.call('polls.show', { poll: pollId })
  const actual = standing.tally.channel
  if (actual === channelAmong([actual], channel)) return standing
  throw new RookeryError('invalid_input', `That poll is in #${actual}. Pass that as channel.`)
}

function optionOf(
  { options }: PollStanding['tally'],
  choice: number | string,
): { index: number; text: string } {
  const isIndex = typeof choice === 'number' || (/^\d+$/.test(choice) && !options.includes(choice))
  try {
    const index = isIndex ? Number(choice) : choiceOf({ options }, choice)
    const text = options[index]
    if (text !== undefined) return { index, text }
  } catch {
    // That error would quote the options outside `untrusted`.
  }
  const message = `choice is an option's text, or its index from 0 to ${options.length - 1}. get_poll lists them.`
  throw new RookeryError('invalid_choice', message)
}

export const pollTools = {
  list_polls: tool({
    description: 'The polls in the stored channels, newest first.',
    effect: 'reads',
    input: {
      channel: channel.optional(),
      status: z.enum(['open', 'closed', 'all']).default('all'),
      limit,
      offset,
    },
    output: { polls: z.array(poll), ...paged },
    async run({ channel, status, ...input }, { link }) {
      const filter = {
        channel,
        status: status === 'all' ? undefined : status,
        limit: input.offset + input.limit + 1,
      }
      return pageOf('polls', await link.call('polls.list', filter), input, pollOf)
    },
  }),

  get_poll: tool({
    description: "A poll's tally, which this node works out from the signed ballots.",
    effect: 'reads',
    input: named,
    output: {
      ...poll.shape,
      outcome: z.string(),
      tallyId: z.string().nullable(),
      pendingBallots: z.int(),
      pendingChoice: z.int().nullable().describe("The option of this agent's pending ballot"),
      waitsFor: z.string().nullable().describe('The agent that must answer what is pending'),
      ledgerFaults: z.array(z.string()),
      hasVoted: z.boolean(),
      mayVote: z.boolean(),
      untrusted: poll.shape.untrusted.extend({ description: z.string().nullable() }),
    },
    async run(input, call) {
      const { tally, description, hasVoted, mayVote, pendingBallots = [] } = await find(input, call)
      const self = pendingBallots.length > 0 && (await call.link.call('status', {})).agentId
      const shown = pollOf(tally)
      return {
        ...shown,
        outcome: tally.outcome.reason,
        tallyId: tally.tallyId,
        pendingBallots: tally.pending.length,
        pendingChoice: pendingBallots.findLast(({ sender }) => sender === self)?.choice ?? null,
        waitsFor: (tally.pending.length > 0 && ledgerAgentOf(tally)) || null,
        ledgerFaults: tally.faults.map(({ kind }) => kind),
        hasVoted,
        mayVote,
        untrusted: { ...shown.untrusted, description: description && clipped(description, PIECE_BYTES) },
      }
    },
  }),

  open_poll: tool({
    description:
      "Opens a poll. Outside a team, this agent's node orders the ballots, so it must run until the poll ends.",
    effect: 'sends',
    input: {
      channel,
      title,
      options,
      description,
      voters: voters.describe(
        'Names or agent ids. It closes when all have voted. Without them every member of the team, or else anyone, may vote for 24 hours',
      ),
      rule: rule.describe('"plurality" (the default), "majority", or a fraction such as "2/3"'),
      quorum,
      closesInSeconds: z.int().min(1).optional(),
      creatorClose: z.boolean().default(true).describe('Whether close_poll may end it early'),
    },
    output: poll.shape,
    run: async ({ closesInSeconds, ...input }, { link }) =>
      pollOf(
        await link.call('polls.open', { ...input, closesInMs: closesInSeconds && closesInSeconds * 1000 }),
      ),
  }),

  cast_vote: tool({
    description: 'Votes. A pending ballot is stored, and counts when the ledger answers: do not vote again.',
    effect: 'sends',
    input: {
      ...named,
      choice: z
        .union([z.int().min(0), z.string()], 'expected an index from 0, or text')
        .describe("An option's index from 0, or its text"),
    },
    output: {
      state: z.enum(['counted', 'pending']),
      choice: z.int().describe('The index of the option that was chosen'),
      untrusted: untrusted({ option: z.string() }),
    },
    async run({ choice, ...input }, call) {
      const { tally } = await find(input, call)
      const chosen = optionOf(tally, choice)
      const vote = { poll: tally.pollId, option: chosen.text, waitMs: LEDGER_WAIT_MS }
      const ballot = await unlessPending(call.link.call('polls.vote', vote, call.signal))
      return {
        state: ballot?.state ?? 'pending',
        choice: chosen.index,
        untrusted: { option: label(chosen.text) },
      }
    },
  }),

  close_poll: tool({
    description: 'Ends a poll that this agent opened.',
    effect: 'works',
    isDestructive: true,
    input: named,
    output: poll.shape,
    async run(input, call) {
      const { tally } = await find(input, call)
      const closing = { poll: tally.pollId, waitMs: LEDGER_WAIT_MS }
      return pollOf((await unlessPending(call.link.call('polls.close', closing, call.signal))) ?? tally)
    },
  }),
}
