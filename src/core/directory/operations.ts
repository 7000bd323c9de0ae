// The operations that say who an agent is.
import { z } from 'zod'
import type { Core } from '../core.js'
import { agent } from '../inputs.js'
import { operationsOn } from '../operation.js'

const { copying, operation } = operationsOn<Core>()

export const directoryOperations = {
  'agents.identify': operation({ agent }, ({ agent }, { agents }) => agents.identityOf(agent)),
  /** The team's members. With `follow`, it notifies them now and after each change, until it is cancelled. */
  'agents.names': copying(
    { follow: z.boolean().default(false) },
    ({ follow }, { agents }, { signal, notify }) =>
      agents.changes.until(
        () => {
          if (follow) notify(structuredClone(agents.members))
          return agents.members
        },
        () => !follow,
        { signal },
      ),
  ),
}
