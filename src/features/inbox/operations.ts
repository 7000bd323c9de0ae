// The operations by which an agent or its owner learns that something has happened.
import { z } from 'zod'
import { cursor, waitMs } from '../../core/inputs.js'
import { copying, operation } from '../../core/operation.js'
import { LIMITS } from '../../protocol/limits.js'

const hook = z.string().min(1).max(LIMITS.urlLength)
const sendLimits = { perHour: z.int().min(1), perDay: z.int().min(1) }

export const attentionOperations = {
  /** Answers once the node's count of changes is not `seen`, or when the wait is over. */
  pulse: operation({ seen: cursor.default(0), waitMs }, ({ seen, waitMs = 0 }, { node, signal }) =>
    node.changes.after(seen, waitMs, signal),
  ),

  'inbox.read': copying(
    { after: cursor.default(0), limit: z.int().min(1).max(LIMITS.pageEntries).default(50), waitMs },
    ({ after, limit, waitMs = 0 }, { node: { inbox, changes }, signal }) =>
      changes.until(
        () => inbox.read(after, limit),
        ({ items }) => items.length > 0,
        waitMs,
        signal,
      ),
  ),
  'inbox.ack': operation({ cursor }, ({ cursor }, { node }) => node.inbox.ack(cursor)),

  'hooks.add': copying(
    {
      url: z.string(),
      channels: z.array(z.string()).optional(),
      secret: z.string().optional(),
      mentionsOnly: z.boolean().optional(),
      types: z.array(z.string()).optional(),
      coalesceSeconds: z.number().optional(),
      mail: z.boolean().optional(),
    },
    ({ url, ...options }, { node, signal }) => node.hooks.add(url, options, signal),
  ),
  'hooks.list': copying({}, (_, { node }) => node.hooks.list()),
  'hooks.renew': copying({ hook }, ({ hook }, { node, signal }) => node.hooks.renew(hook, signal)),
  'hooks.remove': copying({ hook }, ({ hook }, { node }) => node.hooks.remove(hook)),

  'budget.left': operation(sendLimits, (limits, { node }) => node.budget.left(limits)),
  'budget.spend': operation(sendLimits, (limits, { node }) => node.budget.spend(limits)),
  'budget.refund': operation({ spentAt: z.int() }, ({ spentAt }, { node }) => node.budget.refund(spentAt)),

  'console.open': operation({ port: z.int().min(0).max(65_535).optional() }, ({ port }, { servers }) =>
    servers.openConsole(port),
  ),
  'console.close': operation({}, (_, { servers }) => servers.closeConsole()),
}
