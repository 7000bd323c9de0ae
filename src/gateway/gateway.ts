// The one port on which a node meets clients that are not on the mesh.
import { createServer, type Server } from 'node:http'
import { getRequestListener } from '@hono/node-server'
import { Hono } from 'hono'
import { cors } from 'hono/cors'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { Rejection } from '../features/hub/rejection.js'
import type { Endpoint } from '../node/home/endpoint.js'
import { codeOf, messageOf } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { alfRoutes } from './alf.js'
import { ClientLimiter } from './client-limiter.js'
import { answerDeadLink } from './negotiation.js'
import { originFor, originsAt } from './origins.js'
import { readingRoutes } from './reading.js'
import type { GatewayParts, RouteEnv } from './request.js'
import { swarmRelayRoutes } from './swarmrelay.js'
import { Upgrades } from './upgrades.js'

/** The errors of a node that is overloaded, full or stopping. */
const TEMPORARY_ERRORS = [
  'busy',
  'cancelled',
  'disk_full',
  'limit_exceeded',
  'not_running',
  'quota_exceeded',
  'timeout',
]

export class Gateway {
  readonly server: Server
  readonly #parts: GatewayParts
  readonly #origin: string | undefined
  readonly #limiter: ClientLimiter
  readonly #upgrades: Upgrades
  #started: Promise<void> | undefined

  /** `origin` is its public name, if it stands behind a proxy or has one in the DNS. */
  constructor(parts: GatewayParts, origin: string | undefined) {
    this.#parts = parts
    this.#origin = origin
    this.#limiter = new ClientLimiter(origin !== undefined)
    this.#upgrades = new Upgrades(parts, this.#limiter)
    this.server = createServer(
      { headersTimeout: LIMITS.headersMs, connectionsCheckingInterval: 1000 },
      getRequestListener(this.#app().fetch, { overrideGlobalObjects: false }),
    )
      .setTimeout(2 * LIMITS.streamSilenceMs)
      .on('connection', (socket) => this.#limiter.connect(socket))
      .on('upgrade', (request, stream, head) => this.#upgrades.handle(request, stream, head))
    this.server.maxConnections = LIMITS.gatewayConnections
  }

  /** Call it as soon as the server listens. Resolves to the gateway's usual origin. */
  async start(endpoint: Endpoint): Promise<string> {
    const { hub, mailEndpoint } = this.#parts
    const origins = this.#origin ? [this.#origin] : originsAt(endpoint)
    mailEndpoint.origin = origins[0]
    this.#started = hub.start(origins)
    await this.#started
    return origins[0] as string
  }

  close(): void {
    this.#upgrades.close()
    this.server.close().closeAllConnections()
  }

  #app(): Hono<RouteEnv> {
    const { hub, mailEndpoint, warn } = this.#parts
    const limiter = this.#limiter
    return new Hono<RouteEnv>()
      .use('/v1/*', cors())
      .use('/.well-known/*', cors())
      .use(async (context, next) => {
        await this.#started
        const client = limiter.clientOf(context.env.incoming)
        context.header('X-Content-Type-Options', 'nosniff')
        context.header('Cache-Control', 'no-store')
        const delay = limiter.delayFor(client)
        if (delay > 0) return context.json({ error: 'rate_limited' }, 429, { 'Retry-After': String(delay) })
        context.set('limiter', limiter)
        context.set('client', client)
        context.set('origin', originFor(context.req.header('host'), hub.sequencer.origins))
        return next()
      })
      .route('/', swarmRelayRoutes(hub))
      .route('/', alfRoutes(mailEndpoint))
      .route('/', readingRoutes(hub))
      .notFound((context) => answerDeadLink(context) ?? context.json({ error: 'Not found' }, 404))
      .onError((error, context) => {
        if (error instanceof Rejection) {
          if (error.status === 408) context.header('Connection', 'close')
          return context.json(error.body, error.status as ContentfulStatusCode)
        }
        if (TEMPORARY_ERRORS.includes(String(codeOf(error))))
          return context.json({ error: 'Try again later' }, 503)
        warn(`The gateway failed a request: ${messageOf(error)}`)
        return context.json({ error: 'Internal error' }, 500)
      })
  }
}
