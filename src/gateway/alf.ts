// ALF's HTTP routes, for the one agent that a node is, and for the clients of its relay.
import { isUtf8 } from 'node:buffer'
import { Hono } from 'hono'
import { isLoopback } from '../core/http/outbound.js'
import { Rejection } from '../features/hub/rejection.js'
import type { MailEndpoint, Outcome } from '../features/mail/http/endpoint.js'
import { refuse } from '../protocol/alf/refusal.js'
import { isRefusal } from '../protocol/errors.js'
import { decodeText } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import type { RouteContext, RouteEnv } from './request.js'

export function alfRoutes(mailEndpoint: MailEndpoint): Hono<RouteEnv> {
  const startedAt = Date.now()

  return new Hono<RouteEnv>()
    .get('/health', (context) => {
      const uptime = Math.floor((Date.now() - startedAt) / 1000)
      return context.json({ status: 'ok', uptime, agents: 1, port: context.env.incoming.socket.localPort })
    })
    .get('/ping', (context) =>
      context.json({ runtime_id: mailEndpoint.cardAt(context.var.origin).did, proto: 'alf/0.2' }),
    )
    .get('/agents', (context) => {
      const visibility = isLoopback(context.env.incoming.socket.localAddress ?? '') ? 'localhost' : 'public'
      return context.json([{ ...mailEndpoint.cardAt(context.var.origin), visibility, source: 'local' }])
    })
    .use('/agents/:name/*', (context, next) => {
      if (!mailEndpoint.answersTo(context.req.param('name'))) throw new Rejection(404, 'Agent not found')
      return next()
    })
    .get('/agents/:name/card', (context) => context.json(mailEndpoint.cardAt(context.var.origin)))
    .get('/agents/:name/health', (context) => context.json({ status: 'ok', state: 'active' }))
    .post('/agents/:name/inbox', (context) =>
      acceptMail(context, LIMITS.mailReceiveBytes, (wire) => mailEndpoint.take(wire, context.var.client)),
    )
    .post('/api/register', (context) => {
      if (!mailEndpoint.offersRelay) throw new Rejection(404, 'This node offers no relay')
      const { client, origin } = context.var
      return acceptMail(context, LIMITS.webAnswerBytes, (wire) => mailEndpoint.register(wire, client, origin))
    })
    .post('/:alias{[a-z2-7]{20}}/inbox', (context) => {
      const did = mailEndpoint.clientOf(context.req.param('alias'))
      if (!did) throw new Rejection(404, 'Alias not found')
      return acceptMail(context, LIMITS.mailSendBytes, (wire) =>
        mailEndpoint.take(wire, context.var.client, did),
      )
    })
}

function acceptMail(
  context: RouteContext,
  bytes: number,
  take: (wire: string) => Promise<Outcome>,
): Promise<Response> {
  const limits = { bytes, ms: LIMITS.mailBodyMs }
  return context.var.limiter.withBody(context.env.incoming, limits, async (body) => {
    const outcome = isUtf8(body) ? await take(decodeText(body)) : refuse('malformed', 'not UTF-8')
    if (!isRefusal(outcome)) return context.json(outcome.accepted, 202)
    const { status, message, reason } = outcome
    throw new Rejection(status >= 400 && status < 600 ? status : 403, message, { reason })
  })
}
