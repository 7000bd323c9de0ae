// The operations on private groups.
import { z } from 'zod'
import { agent, content, inboxUrl, waitMs } from '../../core/inputs.js'
import { operation } from '../../core/operation.js'
import { GROUP_MODES, groupNameSchema } from '../../protocol/groups/names.js'
import { LIMITS } from '../../protocol/limits.js'
import { untilState } from '../mail/requests.js'
import { pageOf, spanOf } from './reading.js'

const INVITE_WAIT_MS = 5000
const ACCEPT_WAIT_MS = 10_000

const group = z.string().trim().min(1).max(LIMITS.idLength)

export const groupOperations = {
  'groups.list': operation({}, (_, { node }) => node.groups.list()),
  'groups.show': operation({ group }, ({ group }, { node }) => node.groups.show(group)),
  'groups.create': operation(
    { name: groupNameSchema, mode: z.enum(GROUP_MODES).default('shared-key') },
    ({ name, mode }, { node }) => node.groups.create(name, mode),
  ),
  'groups.invite': operation(
    { group, agent, url: inboxUrl.optional(), waitMs },
    async ({ group, agent, url, waitMs = INVITE_WAIT_MS }, { node, signal }) => {
      const { id } = await node.groups.invite(group, await node.agents.didOf(agent), url)
      return untilState(node.mail, id, 'held', waitMs, signal)
    },
  ),
  'groups.accept': operation(
    { group, waitMs },
    async ({ group, waitMs = ACCEPT_WAIT_MS }, { node, signal }) => {
      const { id } = await node.groups.accept(group)
      const look = (): ReturnType<typeof node.groups.show> => node.groups.show(id)
      return node.changes.until(look, ({ state }) => state !== 'joining', waitMs, signal)
    },
  ),
  'groups.remove': operation({ group, agent }, async ({ group, agent }, { node }) =>
    node.groups.remove(group, await node.agents.didOf(agent)),
  ),
  'groups.leave': operation({ group }, ({ group }, { node }) => node.groups.leave(group)),
  'groups.post': operation({ group, content }, ({ group, content }, { node }) =>
    node.groups.post(group, content),
  ),
  'groups.span': operation({ group, newest: z.int().min(0).default(0) }, ({ group, newest }, { node }) =>
    spanOf(node.supervisor, group, newest),
  ),
  'groups.page': operation(
    {
      group,
      after: z.int().min(0),
      limit: z.int().min(1).max(LIMITS.pageEntries).default(LIMITS.pageEntries),
      waitMs,
    },
    ({ group, after, limit, waitMs = 0 }, { node, signal }) =>
      node.changes.until(
        () => pageOf(node.supervisor, group, after, limit),
        ({ next }) => next > after,
        waitMs,
        signal,
      ),
  ),
}
