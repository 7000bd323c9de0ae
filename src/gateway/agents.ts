// The hub's registry of agents.
import { Hono } from 'hono'
import type { Hub } from '../features/hub/hub.js'
import { Rejection } from '../features/hub/rejection.js'
import { LIMITS } from '../protocol/limits.js'
import { agentIdSchema } from '../protocol/schema.js'
import { answerPost, type RouteEnv, wholeNumber } from './request.js'

/** For a bad body, registration uses other error codes than the rest of the API. */
const REGISTRATION_ERRORS = new Map([
  ['invalid_public_input', 'invalid_registration'],
  ['public_input_too_large', 'registration_too_large'],
  ['unsupported_public_input', 'json_required'],
])

export function agentRoutes({ registry, sequencer }: Hub): Hono<RouteEnv> {
  return new Hono<RouteEnv>()
    .get('/', async (context) => {
      const limit =
        wholeNumber('limit', context.req.query('limit'), 1, LIMITS.hubAgentPage) ?? LIMITS.hubListed
      const cursor = context.req.query('cursor') ?? ''
      if (cursor && !agentIdSchema.safeParse(cursor).success)
        throw new Rejection(400, 'cursor must be an agent id')
      const { agents, hasMore } = await registry.page(cursor, limit)
      const nextCursor = hasMore ? agents.at(-1)?.agentId : null
      return context.json({ agents, limit, order: 'agent_id_asc', hasMore, nextCursor })
    })
    .post('/register', (context) =>
      answerPost(
        context,
        (body) => registry.register(body, sequencer.origins),
        LIMITS.registrationBytes,
      ).catch((error) => {
        const own = error instanceof Rejection && REGISTRATION_ERRORS.get(error.message)
        throw own ? new Rejection(error.status, own) : error
      }),
    )
    .get('/:id/registration', async (context) => {
      const id = context.req.param('id')
      if (!agentIdSchema.safeParse(id).success) throw new Rejection(400, 'invalid_agent_id')
      const agent = (await registry.describe(id)) ?? null
      const revision = agent?.profileRevision ?? 0
      return context.json({ proofVersion: 2, hub: context.var.origin, revision, agent })
    })
    .get('/:id', async (context) => {
      const agent = await registry.describe(context.req.param('id'))
      if (!agent) throw new Rejection(404, 'Agent not found')
      return context.json({ agent })
    })
}
