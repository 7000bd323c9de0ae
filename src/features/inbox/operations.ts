import { z } from 'zod'
import { cursor, pageLimit, waitMs } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import type { Inbox } from './inbox.js'
import { markRead, readPositions } from './read-positions.js'

const { copying, operation } = operationsOn<Inbox>()

export const inboxOperations = {
  'inbox.read': copying(
    { after: cursor.default(0), limit: pageLimit.default(50), waitMs },
    ({ after, limit, waitMs = 0 }, inbox, { core, signal }) =>
      core.changes.until(
        () => inbox.read(after, limit),
        ({ items }) => items.length > 0,
        { ms: waitMs, signal },
      ),
  ),
  'inbox.count': operation({ after: cursor.default(0), limit: pageLimit }, ({ after, limit }, inbox) =>
    inbox.count(after, limit),
  ),
  'inbox.ack': operation({ cursor }, ({ cursor }, inbox) => inbox.ack(cursor)),
  'inbox.readPositions': operation({}, (_, _inbox, { core }) => readPositions(core)),
  'inbox.markRead': operation({ channel: z.string(), upTo: cursor }, ({ channel, upTo }, _, { core }) =>
    markRead(core, channel, upTo),
  ),
}
