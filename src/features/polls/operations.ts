// The operations on polls and tasks.
import { z } from 'zod'
import { id, json, waitMs } from '../../core/inputs.js'
import { copying, deadlineOf, operation } from '../../core/operation.js'
import { LIMITS } from '../../protocol/limits.js'
import { TASK_STATUSES } from '../../protocol/tasks/reports.js'

const text = z.string()
const listing = { channel: text.optional(), limit: z.int().min(1).max(LIMITS.listResults).default(1000) }
const generation = z.int().min(1).optional()

export const ledgerOperations = {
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
    ({ channel, ...options }, { node }) => node.polls.open(node.channels.nameOf(channel), options),
  ),
  'polls.vote': copying({ poll: id, option: text, waitMs }, (input, context) =>
    context.node.polls.vote(input.poll, input.option, deadlineOf(input, context)),
  ),
  'polls.close': copying({ poll: id, waitMs }, (input, context) =>
    context.node.polls.close(input.poll, deadlineOf(input, context)),
  ),
  'polls.tally': copying(
    { poll: id, atSeq: z.int().min(0).optional(), prove: id.optional(), waitMs },
    (input, context) => context.node.polls.tally(input.poll, input, deadlineOf(input, context)),
  ),
  'polls.show': copying({ poll: id, waitMs }, (input, context) =>
    context.node.polls.show(input.poll, deadlineOf(input, context)),
  ),
  'polls.export': copying({ poll: id }, ({ poll }, { node }) => node.polls.export(poll)),
  'polls.list': copying(
    { ...listing, status: z.enum(['open', 'closed', 'conflict']).optional() },
    (input, { node }) => node.polls.list(input),
  ),
  'polls.resume': copying({ poll: id }, ({ poll }, { node }) => node.polls.resume(poll)),

  'tasks.create': copying(
    {
      channel: text,
      title: text,
      description: text,
      requiredCapabilities: z.array(text).optional(),
      timeoutMs: z.number().optional(),
      reward: text.optional(),
      repeatable: z.boolean().optional(),
    },
    ({ channel, ...options }, { node }) => node.tasks.create(node.channels.nameOf(channel), options),
  ),
  'tasks.claim': copying({ task: id, waitMs }, (input, context) =>
    context.node.tasks.act(input.task, { action: 'claim' }, deadlineOf(input, context)),
  ),
  'tasks.submit': copying({ task: id, result: json, generation, waitMs }, (input, context) =>
    context.node.tasks.act(input.task, { ...input, action: 'submit' }, deadlineOf(input, context)),
  ),
  'tasks.release': copying({ task: id, generation, waitMs }, (input, context) =>
    context.node.tasks.act(input.task, { ...input, action: 'release' }, deadlineOf(input, context)),
  ),
  'tasks.reopen': copying({ task: id, waitMs }, (input, context) =>
    context.node.tasks.act(input.task, { action: 'reopen' }, deadlineOf(input, context)),
  ),
  'tasks.show': copying({ task: id, waitMs }, (input, context) =>
    context.node.tasks.show(input.task, deadlineOf(input, context)),
  ),
  'tasks.list': copying(
    { ...listing, status: z.enum(TASK_STATUSES).optional(), capability: text.optional() },
    (input, { node }) => node.tasks.list(input),
  ),
  'tasks.resume': copying({ task: id }, ({ task }, { node }) => node.tasks.resume(task)),

  resumeAll: operation({ kind: z.enum(['poll', 'task']).optional() }, ({ kind }, { node }) =>
    node.sequencer.resumeAll(kind),
  ),
}
