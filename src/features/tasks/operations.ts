import { z } from 'zod'
import { env } from '../../core/env.js'
import { cursor, id, json, waitMs } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { TASK_STATUSES } from '../../protocol/tasks/reports.js'
import { jsonTextOf } from '../../protocol/team/json-text.js'
import { leaseMsSchema, ownerSchema as owner } from '../../protocol/team/leases.js'
import { taskIdSchema } from '../../protocol/team/tasks/rows.js'
import { channel, deadlineOf, limit } from '../ledger/operations.js'
import { RENEWED_LEASE_MS } from '../team/holding.js'
import { activityOf } from './activity.js'
import { boardOf, pageOf } from './board.js'
import { graphAround, graphOfQueue } from './graph.js'
import { searchTasks } from './search.js'
import type { Tasks } from './tasks.js'

const { operation, copying } = operationsOn<Tasks>()
const text = z.string()
const generation = z.int().min(1).optional()
const leaseMs = leaseMsSchema.optional()
const asked = {
  channel: text,
  capabilities: z.array(text).max(LIMITS.profileCapabilities).optional(),
  leaseMs,
  owner,
}
const holder = { task: id, generation, owner }

/** A call on a team's task waits for the certificate anyway, so `waitMs` can only make it wait longer. */
function timeoutOf({ waitMs = 0 }: { waitMs?: number }): number {
  return Math.max(waitMs, LIMITS.teamWriteMs)
}

function progressText(progress: unknown): string | undefined {
  const text = progress === undefined ? undefined : jsonTextOf(progress, 'progress')
  if (Buffer.byteLength(text ?? '') <= LIMITS.taskProgressBytes) return text
  throw new RookeryError('too_large', `progress: more than ${LIMITS.taskProgressBytes} bytes of JSON`)
}

/** A team's task is made anew for each call, but one with a ledger is kept in memory. */
const copied = async <Result>(result: Promise<Result>): Promise<Result> => structuredClone(await result)

export const tasksOperations = {
  'tasks.create': operation(
    {
      channel: text,
      title: text,
      description: text.optional(),
      requiredCapabilities: z.array(text).optional(),
      timeoutMs: z.number().optional(),
      reward: text.optional(),
      repeatable: z.boolean().optional(),
      input: z.unknown().optional(),
      key: text.optional(),
      after: z.array(id).max(LIMITS.taskDependencies).optional(),
      priority: z.int().optional(),
      delayMs: z.number().optional(),
      maxAttempts: z.number().optional(),
      backoffMs: z.number().optional(),
    },
    ({ channel, ...options }, tasks, { core }) => {
      const created = tasks.create(core.channels.nameOf(channel), options)
      return tasks.team.marker ? created : copied(created)
    },
  ),
  'tasks.claim': copying({ task: id, owner, leaseMs, waitMs }, (input, tasks, call) => {
    const [{ owner, leaseMs }, deadline] = [input, deadlineOf(input, call)]
    if (leaseMs) tasks.team.demandMembership('The option leaseMs')
    return tasks.on(
      input.task,
      deadline,
      (queue, id) => queue.claim({ id, owner, leaseMs }, call.signal, timeoutOf(input)),
      () => tasks.ledger.act(input.task, { action: 'claim' }, deadline),
    )
  }),
  'tasks.next': copying({ ...asked, waitMs }, ({ waitMs = 0, ...asked }, tasks, { signal }) =>
    tasks.next(asked, waitMs, signal),
  ),
  'tasks.submit': operation({ ...holder, result: json, waitMs }, (input, tasks, call) => {
    const [{ task, generation, owner }, deadline] = [input, deadlineOf(input, call)]
    return tasks.on(
      task,
      deadline,
      (queue, id) =>
        queue.act(
          { op: 'submit', id, generation, owner, result: jsonTextOf(input.result, 'result') },
          timeoutOf(input),
        ),
      () => copied(tasks.ledger.act(task, { ...input, action: 'submit' }, deadline)),
    )
  }),
  /** `unused` is for a worker that was stopped before it began. */
  'tasks.release': copying({ ...holder, waitMs, unused: z.boolean().optional() }, (input, tasks, call) => {
    const [{ task, generation, owner, unused: isUnused }, deadline] = [input, deadlineOf(input, call)]
    return tasks.on(
      task,
      deadline,
      (queue, id) => queue.act({ op: 'release', id, generation, owner, isUnused }, timeoutOf(input)),
      () => tasks.ledger.act(task, { ...input, action: 'release' }, deadline),
    )
  }),
  'tasks.reopen': copying({ task: id, waitMs }, (input, tasks, call) => {
    const deadline = deadlineOf(input, call)
    return tasks.on(
      input.task,
      deadline,
      (queue, id) => queue.act({ op: 'retry', id }, timeoutOf(input)),
      () => tasks.ledger.act(input.task, { action: 'reopen' }, deadline),
    )
  }),
  'tasks.renew': operation(
    { ...holder, leaseMs, progress: z.unknown().optional() },
    ({ task, progress, ...input }, tasks, { signal }) =>
      tasks.onTeamTask(task, signal, (queue, id) =>
        queue.act({ op: 'renew', id, ...input, progress: progressText(progress) }),
      ),
  ),
  'tasks.fail': operation(
    { ...holder, error: text, retry: z.boolean().default(true) },
    ({ task, error, retry, ...input }, tasks, { signal }) =>
      tasks.onTeamTask(task, signal, (queue, id) =>
        queue.act({
          op: 'fail',
          id,
          ...input,
          error: error.slice(0, LIMITS.taskErrorLength).toWellFormed(),
          isFinal: !retry,
        }),
      ),
  ),
  'tasks.cancel': operation({ task: id }, ({ task }, tasks, { signal }) =>
    tasks.onTeamTask(task, signal, (queue, id) => queue.act({ op: 'cancel', id })),
  ),
  'tasks.retry': operation({ task: id }, ({ task }, tasks, { signal }) =>
    tasks.onTeamTask(task, signal, (queue, id) => queue.act({ op: 'retry', id })),
  ),
  'tasks.show': copying({ task: id, waitMs }, (input, tasks, call) => {
    const deadline = deadlineOf(input, call)
    const { until, signal } = deadline
    return tasks.on(
      input.task,
      deadline,
      async (queue, id) => {
        if (until === undefined || (await queue.untilEnded(id, { ms: until - env.now(), signal })))
          return queue.view(id)
        throw new RookeryError('timeout', `The wait is over, and ${id} is still ${queue.view(id).status}.`)
      },
      () => tasks.ledger.show(input.task, deadline),
    )
  }),
  'tasks.list': copying(
    { channel, status: z.enum(TASK_STATUSES).optional(), limit, capability: text.optional() },
    (input, tasks) => tasks.list(input),
  ),
  'tasks.search': copying(
    { text, limit: z.int().min(1).max(LIMITS.searchResults).default(20) },
    ({ text, limit }, tasks, { core, signal }) => searchTasks(core, tasks, { text, limit, signal }),
  ),
  'tasks.stats': operation({ channel }, ({ channel }, tasks) => tasks.stats(channel)),
  'tasks.resume': copying({ task: id }, ({ task }, tasks) => tasks.ledger.resume(task)),

  // What the console shows.
  'tasks.board': copying({ channel, limit }, (input, tasks) => boardOf(tasks, input)),
  'tasks.page': copying({ channel, status: z.enum(TASK_STATUSES), skip: cursor, limit }, (input, tasks) =>
    pageOf(tasks, input),
  ),
  'tasks.activity': operation({}, (_, { team }) => activityOf(team.demandMembership().copy)),
  'tasks.graphAround': operation({ task: taskIdSchema }, ({ task }, { team }) =>
    graphAround(team.demandMembership().copy, task),
  ),
  'tasks.graphOfQueue': operation({ channel: text }, ({ channel }, { team }, { core }) =>
    graphOfQueue(team.demandMembership().copy, core.channels.nameOf(channel)),
  ),

  // The steps of `tasks.work`. Only the wait is ever cancelled, so a worker that stops cannot lose a claim on its way.
  'tasks.untilReady': operation(asked, (asked, tasks, { signal }) =>
    tasks.untilReady(asked, Infinity, signal),
  ),
  'tasks.take': operation(asked, (asked, tasks, { signal }) =>
    tasks.team.marker
      ? tasks.take({ ...asked, leaseMs: asked.leaseMs ?? RENEWED_LEASE_MS }, signal)
      : copied(tasks.take(asked, signal)),
  ),
  'tasks.giveUp': copying({ task: id }, async ({ task }, { ledger, ledgerQueue }, { signal }) =>
    ledgerQueue.giveUp(await ledger.show(task, { until: undefined, signal }), signal),
  ),
}
