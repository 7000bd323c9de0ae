// The hub's registry of agents.
import { Hono } from 'hono'
import type { Hub } from '../node/hub/hub.js'
import { Rejection } from '../node/hub/rejection.js'
import { agentIdSchema } from '../protocol/schema.js'
import { type Env, posted, wholeNumber } from './request.js'

export function agentRoutes({ registry, gate }: Hub): Hono<Env> {
  return new Hono<Env>()
    .get('/', async (request) => {
      const limit = wholeNumber('limit', request.req.query('limit'), 1, 100) ?? 50
      const cursor = request.req.query('cursor') ?? ''
      if (cursor && !agentIdSchema.safeParse(cursor).success)
        throw new Rejection(400, 'cursor must be an agent id')
      const { agents, hasMore } = await registry.page(cursor, limit)
      const nextCursor = hasMore ? agents.at(-1)?.agentId : null
      return request.json({ agents, limit, order: 'agent_id_asc', hasMore, nextCursor })
    })
    .post('/register', (request) => posted(request, (body) => registry.register(body, gate.origins)))
    .get('/:id/registration', async (request) => {
      const agent = (await registry.describe(request.req.param('id'))) ?? null
      return request.json({
        proofVersion: 2,
        hub: request.var.origin,
        revision: agent?.profileRevision ?? 0,
        agent,
      })
    })
    .get('/:id', async (request) => {
      const agent = await registry.describe(request.req.param('id'))
      if (!agent) throw new Rejection(404, 'Agent not found')
      return request.json({ agent })
    })
}
