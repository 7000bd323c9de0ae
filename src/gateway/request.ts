// What every route of the gateway is given, and how it reads its input.
import type { HttpBindings } from '@hono/node-server'
import type { Context } from 'hono'
import type { Hub } from '../features/hub/hub.js'
import { badInput, Rejection } from '../features/hub/rejection.js'
import type { Client, MailEndpoint } from '../features/mail/http/endpoint.js'
import { isRefusal } from '../protocol/errors.js'
import { parseExactJson } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import type { ClientLimiter } from './client-limiter.js'

/** The gateway can call the hub and deliver incoming mail, and nothing else. */
export interface GatewayParts {
  hub: Hub
  mailEndpoint: MailEndpoint
  warn(message: string): void
}

export interface RouteEnv {
  Bindings: HttpBindings
  /** `origin` is the name by which this client knows the gateway. */
  Variables: { origin: string; client: Client; limiter: ClientLimiter }
}

export type RouteContext = Context<RouteEnv>

/** Answers with what `act` makes of the JSON body. */
export function answerPost(
  context: RouteContext,
  act: (body: unknown) => Promise<object>,
  most: number = LIMITS.envelopeBytes,
): Promise<Response> {
  const limits = { bytes: most, ms: LIMITS.hubBodyMs }
  return context.var.limiter.withBody(context.env.incoming, limits, async (bytes) => {
    const json = parseExactJson(bytes)
    if (isRefusal(json)) throw badInput()
    return context.json(await act(json.value))
  })
}

/** Undefined if it is not given. */
export function wholeNumber(
  name: string,
  text: string | null | undefined,
  least = 0,
  most = Infinity,
): number | undefined {
  if (text === undefined || text === null) return undefined
  if (/^\d{1,15}$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text)
  const range = most === Infinity ? least : `${least} to ${most}`
  throw new Rejection(400, `${name} must be an integer from ${range}`)
}

export function channelOf(context: RouteContext): string {
  return (context.req.param('channel') as string).toLowerCase()
}
