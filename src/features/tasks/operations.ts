import { z } from 'zod'
import { id, json, waitMs } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import { TASK_STATUSES } from '../../protocol/tasks/reports.js'
import { channel, deadlineOf, limit } from '../ledger/operations.js'
import type { Tasks } from './tasks.js'

const { copying } = operationsOn<Tasks>()
const text = z.string()
const generation = z.int().min(1).optional()

export const tasksOperations = {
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
    ({ channel, ...options }, tasks, { core }) => tasks.create(core.channels.nameOf(channel), options),
  ),
  'tasks.claim': copying({ task: id, waitMs }, (input, tasks, call) =>
    tasks.act(input.task, { action: 'claim' }, deadlineOf(input, call)),
  ),
  'tasks.submit': copying({ task: id, result: json, generation, waitMs }, (input, tasks, call) =>
    tasks.act(input.task, { ...input, action: 'submit' }, deadlineOf(input, call)),
  ),
  'tasks.release': copying({ task: id, generation, waitMs }, (input, tasks, call) =>
    tasks.act(input.task, { ...input, action: 'release' }, deadlineOf(input, call)),
  ),
  'tasks.reopen': copying({ task: id, waitMs }, (input, tasks, call) =>
    tasks.act(input.task, { action: 'reopen' }, deadlineOf(input, call)),
  ),
  'tasks.show': copying({ task: id, waitMs }, (input, tasks, call) =>
    tasks.show(input.task, deadlineOf(input, call)),
  ),
  'tasks.list': copying(
    { channel, status: z.enum(TASK_STATUSES).optional(), limit, capability: text.optional() },
    (input, tasks) => tasks.list(input),
  ),
  'tasks.resume': copying({ task: id }, ({ task }, tasks) => tasks.resume(task)),
}
