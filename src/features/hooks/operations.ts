import { z } from 'zod'
import { operationsOn } from '../../core/operation.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Hooks } from './hooks.js'

const { copying } = operationsOn<Hooks>()
const hook = z.string().min(1).max(LIMITS.urlLength)

export const hooksOperations = {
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
    ({ url, ...options }, hooks, { signal }) => hooks.add(url, options, signal),
  ),
  'hooks.list': copying({}, (_, hooks) => hooks.list()),
  'hooks.renew': copying({ hook }, ({ hook }, hooks, { signal }) => hooks.renew(hook, signal)),
  'hooks.remove': copying({ hook }, ({ hook }, hooks) => hooks.remove(hook)),
}
