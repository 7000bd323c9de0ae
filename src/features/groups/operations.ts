// The operations on private groups.

import { z } from 'zod'
import { agent, content, cursor, inboxUrl, pageLimit, waitMs } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import { groupNameSchema } from '../../protocol/groups/invitation.js'
import { GROUP_MODES } from '../../protocol/groups/names.js'
import { LIMITS } from '../../protocol/limits.js'
import type { GroupsService } from './feature.js'
import { newestOf, pageOf, spanOf } from './reading.js'

const INVITE_WAIT_MS = 5000
const ACCEPT_WAIT_MS = 10_000

const { operation } = operationsOn<GroupsService>()
const group = z.string().trim().min(1).max(LIMITS.idLength)

export const groupsOperations = {
  'groups.list': operation({}, (_, { groups }) => groups.list()),
  'groups.show': operation({ group }, ({ group }, { groups }) => groups.show(group)),
  'groups.create': operation(
    { name: groupNameSchema, mode: z.enum(GROUP_MODES).default('shared-key') },
    ({ name, mode }, { groups }) => groups.create(name, mode),
  ),
  'groups.invite': operation(
    { group, agent, url: inboxUrl.optional(), waitMs },
    async ({ group, agent, url, waitMs = INVITE_WAIT_MS }, { groups, mail }, { core, signal }) => {
      const { id } = await groups.invite(group, await core.agents.didOf(agent), url)
      return mail.outbox.untilState(id, 'held', { ms: waitMs, signal })
    },
  ),
  'groups.accept': operation(
    { group, waitMs },
    async ({ group, waitMs = ACCEPT_WAIT_MS }, { groups }, { core, signal }) => {
      const { id } = await groups.accept(group)
      const look = (): ReturnType<typeof groups.show> => groups.show(id)
      return core.changes.until(look, ({ state }) => state !== 'joining', { ms: waitMs, signal })
    },
  ),
  'groups.remove': operation({ group, agent }, async ({ group, agent }, { groups }, { core }) =>
    groups.remove(group, await core.agents.didOf(agent)),
  ),
  'groups.leave': operation({ group }, ({ group }, { groups }) => groups.leave(group)),
  'groups.post': operation({ group, content }, ({ group, content }, { groups }) =>
    groups.post(group, content),
  ),
  'groups.retract': operation({ group, id: z.string().trim().min(1) }, ({ group, id }, { groups }) =>
    groups.retract(group, id),
  ),
  'groups.span': operation({ group, newest: cursor.default(0) }, ({ group, newest }, { supervisor }) =>
    spanOf(supervisor, group, newest),
  ),
  'groups.newest': operation(
    { group, before: cursor.default(Number.MAX_SAFE_INTEGER), limit: pageLimit },
    ({ group, before, limit }, { supervisor }) => newestOf(supervisor, group, before, limit),
  ),
  'groups.page': operation(
    { group, after: cursor, limit: pageLimit.default(LIMITS.pageEntries), waitMs },
    ({ group, after, limit, waitMs = 0 }, { supervisor }, { core, signal }) =>
      core.changes.until(
        () => pageOf(supervisor, group, after, limit),
        ({ next }) => next > after,
        { ms: waitMs, signal },
      ),
  ),
}
