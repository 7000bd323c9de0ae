// The operations on what a node keeps.

import { z } from 'zod'
import { LIMITS } from '../protocol/limits.js'
import { absolutePath, agent } from './inputs.js'
import { operation } from './operation.js'

export const storageOperations = {
  'channels.join': operation(
    {
      channel: z.string(),
      keepMs: z
        .union([z.int().min(1), z.literal(false)], 'expected milliseconds from 1, or false')
        .optional(),
      allow: z
        .union(
          [z.array(agent).max(LIMITS.allowedAuthors), z.literal(false)],
          `expected up to ${LIMITS.allowedAuthors} agents, or false`,
        )
        .optional(),
    },
    ({ channel, ...rules }, { node }) => node.curator.join(channel, rules),
  ),
  'channels.block': operation({ agent }, ({ agent }, { node }) => node.curator.block(agent)),
  'channels.unblock': operation({ agent }, ({ agent }, { node }) => node.curator.unblock(agent)),
  'channels.blocked': operation({}, (_, { node }) => node.channels.admission.blocked),
  backup: operation({ folder: absolutePath }, ({ folder }, context) =>
    context.node.backUp(folder, context.signal),
  ),
}
