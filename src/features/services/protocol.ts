// What two nodes say to each other about HTTP services.
import { z } from 'zod'
import type { DuplexProtocol, StreamProtocol } from '../../core/network.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { STREAM_PROTOCOL, type StreamRequest } from '../transfer/streams/service.js'

/** A byte stream that carries HTTP/1.1 to one service. */
export const SERVICE_PROTOCOL: DuplexProtocol = { ...STREAM_PROTOCOL, id: '/rookery/service/1.0.0' }

/** The side that did not open it writes one frame, with the services that the other may call. */
export const OFFERS_PROTOCOL: StreamProtocol = { id: '/rookery/offers/1.0.0', frameBytes: LIMITS.offersBytes }

export const nameSchema = z
  .string()
  .regex(/^[a-z0-9][a-z0-9_-]{0,63}$/, 'expected up to 64 letters, digits, dashes and underscores')

export const offersSchema = z.object({
  services: z.array(z.object({ name: nameSchema, a2a: z.boolean() })).max(LIMITS.exposedServices),
})

/** The content of `accept`. Its path is printed and put in a URL, so it must be exactly what a URL would hold. */
export const acceptanceSchema = z.object({
  path: z
    .string()
    .refine((path) => path.startsWith('/') && new URL(`http://localhost${path}`).pathname === path),
})

export function requestFor(did: string, name: string): StreamRequest {
  const advice = `It has to run "rookery expose ${name} URL --allow" with this agent's name or DID.`
  return {
    protocol: SERVICE_PROTOCOL,
    content: { service: name },
    refusal: (): RookeryError =>
      new RookeryError('not_found', `${did} offers this agent no service called ${name}. ${advice}`),
  }
}
