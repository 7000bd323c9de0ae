import { Hono } from 'hono'
import type { Link } from '../control/link.js'
import { isLoopback } from '../core/http/outbound.js'
import { loopbackOnly } from './guard.js'

/** It has no token, since a scraper needs an address that lasts. */
export function metricsApp(link: Link, host: string): Hono {
  const app = new Hono()
  if (host === 'localhost' || isLoopback(host)) app.use(loopbackOnly)
  return app.get('/metrics', async (context) =>
    context.body(await link.call('metrics', {}), 200, {
      'Content-Type': 'text/plain; version=0.0.4; charset=utf-8',
    }),
  )
}
