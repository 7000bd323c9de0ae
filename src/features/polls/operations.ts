import { z } from 'zod'
import { id, waitMs } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import { LIMITS } from '../../protocol/limits.js'
import { channel, deadlineOf, limit } from '../ledger/operations.js'
import type { Polls } from './polls.js'

const { copying } = operationsOn<Polls>()
const text = z.string()

export const pollsOperations = {
  'polls.open': copying(
    {
      channel: text,
      title: text,
      options: z.array(text),
      description: text.optional(),
      voters: z.array(text).max(LIMITS.pollVoters).optional(),
      rule: text.optional(),
      quorum: z.int().min(1).optional(),
      closesInMs: z.int().min(1, 'a poll must stay open for some time').optional(),
      revote: z.enum(['first', 'latest']).optional(),
      creatorClose: z.boolean().optional(),
      ledger: text.optional(),
    },
    ({ channel, ...options }, polls, { core }) => polls.open(core.channels.nameOf(channel), options),
  ),
  'polls.vote': copying({ poll: id, option: text, waitMs }, (input, polls, call) =>
    polls.vote(input.poll, input.option, deadlineOf(input, call)),
  ),
  'polls.close': copying({ poll: id, waitMs }, (input, polls, call) =>
    polls.close(input.poll, deadlineOf(input, call)),
  ),
  'polls.tally': copying(
    { poll: id, atSeq: z.int().min(0).optional(), prove: id.optional(), waitMs },
    (input, polls, call) => polls.tally(input.poll, input, deadlineOf(input, call)),
  ),
  'polls.show': copying({ poll: id, waitMs }, (input, polls, call) =>
    polls.show(input.poll, deadlineOf(input, call)),
  ),
  'polls.export': copying({ poll: id }, ({ poll }, polls, { signal }) => polls.export(poll, signal)),
  'polls.list': copying(
    { channel, status: z.enum(['open', 'closed', 'conflict']).optional(), limit },
    (input, polls) => polls.list(input),
  ),
  'polls.resume': copying({ poll: id }, ({ poll }, polls, { signal }) => polls.resume(poll, signal)),
}
