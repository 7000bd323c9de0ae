// SwarmRelay's HTTP API.
import { Hono } from 'hono'
import type { Hub } from '../features/hub/hub.js'
import { Rejection } from '../features/hub/rejection.js'
import { LIMITS } from '../protocol/limits.js'
import { agentRoutes } from './agents.js'
import { channelRoutes } from './channels.js'
import { pollRoutes } from './polls.js'
import { answerPost, type RouteEnv } from './request.js'

const NAME = 'Rookery'

export function swarmRelayRoutes(hub: Hub): Hono<RouteEnv> {
  const { catalog, registry, tasks } = hub
  return new Hono<RouteEnv>()
    .route('/v1/agents', agentRoutes(hub))
    .route('/v1/channels', channelRoutes(hub))
    .route('/v1/polls', pollRoutes(hub))

    .get('/v1/tasks', async (context) =>
      context.json({ tasks: await tasks.list(context.req.query('status') || 'open', LIMITS.hubListed) }),
    )
    .post('/v1/tasks', (context) => answerPost(context, (body) => tasks.create(body)))
    .post('/v1/tasks/:id/claim', (context) =>
      answerPost(context, (body) => tasks.claim(context.req.param('id'), body, context.req.raw.signal)),
    )
    .post('/v1/tasks/:id/submit', (context) =>
      answerPost(context, (body) => tasks.submit(context.req.param('id'), body, context.req.raw.signal)),
    )

    .get('/v1/intel/search', async (context) => {
      const query = context.req.query('q')
      if (!query) throw new Rejection(400, 'q is required')
      const results = (await hub.search(query, LIMITS.hubSearchResults)).map(({ envelope }) => {
        const { id, channel, sender, timestamp, payload } = envelope
        return { id, channel, sender, timestamp, payload }
      })
      return context.json({ query, count: results.length, results })
    })

    .get('/v1/health', (context) => context.json({ status: 'ok' }))
    .get('/v1/status', async (context) => {
      const channels = catalog.list()
      const stats = {
        total_agents: registry.size,
        total_channels: channels.length,
        total_messages: channels.reduce((sum, { messageCount }) => sum + messageCount, 0),
        open_tasks: (await tasks.list('open', LIMITS.pageEntries)).length,
      }
      return context.json({ status: 'online', node: NAME, stats, timestamp: Date.now() })
    })
    .get('/.well-known/agent-mesh.json', (context) =>
      context.json({
        protocol: 'swarmrelay/1.0',
        hub_url: context.var.origin,
        hub_name: NAME,
        crypto: { signing: 'Ed25519', key_exchange: 'X25519', encryption: 'AES-256-GCM', hash: 'SHA-256' },
        capabilities: ['agents', 'channels', 'e2ee', 'polls', 'tasks', 'search', 'sse', 'websocket'],
        sse_endpoint_template: `${context.var.origin}/v1/channels/{channel}/stream`,
      }),
    )
}
