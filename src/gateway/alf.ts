// ALF's HTTP routes, for the one agent that a node is, and for the clients of its relay.
import { isUtf8 } from 'node:buffer'
import { Hono } from 'hono'
import { Rejection } from '../node/hub/rejection.js'
import type { MailDoor, Outcome } from '../node/mail/web/door.js'
import { isLoopback } from '../node/outbound.js'
import { refuse } from '../protocol/alf/refusal.js'
import { isRefusal } from '../protocol/errors.js'
import { decodeText } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import type { Env, Request } from './request.js'

export function alfRoutes(door: MailDoor): Hono<Env> {
  const startedAt = Date.now()

  return new Hono<Env>()
    .get('/health', (request) => {
      const uptime = Math.floor((Date.now() - startedAt) / 1000)
      return request.json({ status: 'ok', uptime, agents: 1, port: request.env.incoming.socket.localPort })
    })
    .get('/ping', (request) =>
      request.json({ runtime_id: door.cardAt(request.var.origin).did, proto: 'alf/0.2' }),
    )
    .get('/agents', (request) => {
      const visibility = isLoopback(request.env.incoming.socket.localAddress ?? '') ? 'localhost' : 'public'
      return request.json([{ ...door.cardAt(request.var.origin), visibility, source: 'local' }])
    })
    .use('/agents/:name/*', (request, next) => {
      if (!door.answersTo(request.req.param('name'))) throw new Rejection(404, 'Agent not found')
      return next()
    })
    .get('/agents/:name/card', (request) => request.json(door.cardAt(request.var.origin)))
    .get('/agents/:name/health', (request) => request.json({ status: 'ok', state: 'active' }))
    .post('/agents/:name/inbox', (request) =>
      accepting(request, LIMITS.mailReceiveBytes, (wire) => door.take(wire, request.var.client)),
    )
    .post('/api/register', (request) => {
      if (!door.offersRelay) throw new Rejection(404, 'This node offers no relay')
      const { client, origin } = request.var
      return accepting(request, LIMITS.webAnswerBytes, (wire) => door.register(wire, client, origin))
    })
    .post('/:alias{[a-z2-7]{20}}/inbox', (request) => {
      const did = door.clientOf(request.req.param('alias'))
      if (!did) throw new Rejection(404, 'Alias not found')
      return accepting(request, LIMITS.mailSendBytes, (wire) => door.take(wire, request.var.client, did))
    })
}

function accepting(
  request: Request,
  bytes: number,
  take: (wire: string) => Promise<Outcome>,
): Promise<Response> {
  return request.var.admission.withBody(
    request.env.incoming,
    { bytes, ms: LIMITS.mailBodyMs },
    async (body) => {
      const outcome = isUtf8(body) ? await take(decodeText(body)) : refuse('malformed', 'not UTF-8')
      if (!isRefusal(outcome)) return request.json(outcome.accepted, 202)
      const { status, message, reason } = outcome
      throw new Rejection(status >= 400 && status < 600 ? status : 403, message, { reason })
    },
  )
}
