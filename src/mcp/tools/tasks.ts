import { z } from 'zod'
import { asPayload } from '../../core/library/plain-json.js'
import { tasksOperations } from '../../features/tasks/operations.js'
import { textOf } from '../../prose/posts.js'
import { refusedResults } from '../../prose/tasks.js'
import type { Json } from '../../protocol/json.js'
import { LEDGER_REFUSALS } from '../../protocol/ledger/reports.js'
import { TASK_STATUSES, type Task } from '../../protocol/tasks/reports.js'
import { clipped, PIECE_BYTES, PREVIEW_BYTES, pageOf, pieceOf } from '../fitting.js'
import { label, task, taskOf } from '../shapes.js'
import {
  anyJson,
  type Call,
  channel,
  LEDGER_WAIT_MS,
  limit,
  offset,
  paged,
  type Tool,
  tool,
  unlessPending,
} from '../tool.js'

/** Where SwarmRelay keeps tasks. */
export const DEFAULT_CHANNEL = 'task-bounties'

const REFUSED_RESULTS = 10

type Action = 'claim' | 'release' | 'reopen'

const creating = tasksOperations['tasks.create'].input.shape
const taskId = z.string().trim().min(1)
const answered = {
  ...task.shape,
  pending: z
    .boolean()
    .describe("The creator's node has yet to answer. The request stands, and the inbox will tell"),
}
const detailed = {
  ...task.shape,
  refusedResults: z.array(z.object({ agentId: z.string(), reason: z.string() })).optional(),
  untrusted: task.shape.untrusted.extend({
    description: z.string(),
    input: z.string().optional(),
    result: z.string().nullable(),
    error: z.string().optional().describe('Why it has failed'),
  }),
  ...paged,
}

/** Sends a request about a task, and shows the task as it stands if the answer is late. */
async function ask(
  action: Action | 'submit',
  input: { task: string; result?: Json },
  { link, signal, holds }: Call,
): Promise<z.output<z.ZodObject<typeof answered>>> {
  const send = (terms: object): Promise<Task> =>
    link.call(`tasks.${action}`, { ...input, ...terms, waitMs: LEDGER_WAIT_MS }, signal)
  // Only a team's task has attempts, and a lease that can be renewed.
  const known = await link.call('tasks.show', { task: input.task }).catch(() => undefined)
  const isHeld = known?.attempts !== undefined && action !== 'reopen'
  const answer = await unlessPending(
    !isHeld ? send({}) : action === 'claim' ? holds.claim(send, signal) : holds.finish(known.id, send),
  )
  return { ...taskOf(answer ?? (await link.call('tasks.show', { task: input.task }))), pending: !answer }
}

/** The piece is of the result, or of the input while there is no result. */
function detailOf(found: Task, offset: number): z.output<z.ZodObject<typeof detailed>> {
  const shown = taskOf(found)
  const input = found.input === undefined || found.input === null ? undefined : textOf(found.input)
  const result = found.resultPayload === undefined ? undefined : textOf(found.resultPayload)
  const { piece, ...paging } = pieceOf(result ?? input ?? '', offset, 0.75 * PIECE_BYTES)
  const texts = {
    description: clipped(found.description, 1.5 * PIECE_BYTES),
    input: input && (result === undefined ? piece : label(input)),
    result: result === undefined ? null : piece,
    error: found.error && clipped(found.error, PREVIEW_BYTES),
  }
  const refused = refusedResults(found)
    .slice(-REFUSED_RESULTS)
    .map(({ sender, reason }) => ({ agentId: sender, reason: LEDGER_REFUSALS[reason] }))
  return {
    ...shown,
    ...(refused.length > 0 && { refusedResults: refused }),
    untrusted: { ...shown.untrusted, ...texts },
    ...paging,
  }
}

function actionTool(action: Action, description: string): Tool {
  return tool({
    description,
    effect: 'works',
    input: { taskId },
    output: answered,
    run: ({ taskId }, call) => ask(action, { task: taskId }, call),
  })
}

export const taskTools = {
  list_tasks: tool({
    description:
      "The tasks in the stored channels and in the team's queues, newest first. get_task has their descriptions.",
    effect: 'reads',
    input: {
      status: z.enum([...TASK_STATUSES, 'all']).default('open'),
      channel: channel.optional(),
      capability: tasksOperations['tasks.list'].input.shape.capability,
      limit,
      offset,
    },
    output: { tasks: z.array(task), ...paged },
    async run({ status, channel, capability, ...input }, { link }) {
      const filter = { channel, capability, status: status === 'all' ? undefined : status }
      const found = await link.call('tasks.list', { ...filter, limit: input.offset + input.limit + 1 })
      return pageOf('tasks', found, input, taskOf)
    },
  }),

  get_task: tool({
    description:
      'A task with its description. Its result comes a piece at a time, and so does its input until there is a result. The result was written by claimedBy.',
    effect: 'reads',
    input: { taskId, offset },
    output: detailed,
    run: async ({ taskId, offset }, { link }) =>
      detailOf(await link.call('tasks.show', { task: taskId }), offset),
  }),

  post_task: tool({
    description:
      "Offers work, which goes to one claimant. Outside a team, this agent's node must run to grant the claim.",
    effect: 'sends',
    input: {
      channel: channel.default(DEFAULT_CHANNEL),
      title: creating.title,
      description: creating.description.unwrap(),
      requiredCapabilities: creating.requiredCapabilities,
      timeoutMs: z.int().optional().describe('How long a claim lasts; an hour by default'),
      reward: creating.reward.describe('Only text'),
      repeatable: creating.repeatable.describe('An expired claim opens it again'),
    },
    output: task.shape,
    run: async (input, { link }) => taskOf(await link.call('tasks.create', input)),
  }),

  claim_task: actionTool('claim', 'Asks for a task. Start work only if the answer is not pending.'),

  submit_task_result: tool({
    description: 'Hands in the result of a task that this agent holds. The first result is final.',
    effect: 'works',
    input: {
      taskId,
      resultPayload: anyJson.describe(
        'Any JSON value. Give an object as an object, since text is kept as text',
      ),
    },
    output: answered,
    run: async ({ taskId, resultPayload }, call) =>
      ask('submit', { task: taskId, result: asPayload(resultPayload, 'submit') }, call),
  }),

  release_task: {
    ...actionTool('release', "Gives up this agent's claim, which opens the task to others."),
    isDestructive: true,
  } satisfies Tool,
  reopen_task: actionTool(
    'reopen',
    "Opens a task of this agent's again, if it has expired, failed or been cancelled.",
  ),
}
