// SwarmRelay's wake hooks: what one may ask for, what wakes it, and how a hint is signed.
import { createHmac } from 'node:crypto'
import { z } from 'zod'
import { sha256Hex } from '../hash.js'
import { LIMITS } from '../limits.js'
import type { Envelope } from './envelope.js'
import { isPrivateChannel } from './names.js'
import { mentionsName } from './references.js'

const NOT_PUBLIC_NAME = /^[^.]*$|\.(?:local|internal|localhost|svc)$|^(?:metadata\.goog|kubernetes\.default)$/
const COALESCE_RULE = `expected ${LIMITS.shortestCoalesceSeconds} to ${LIMITS.longestCoalesceSeconds} seconds`
const SECRET_RULE = `expected ${LIMITS.shortestHookSecret} to ${LIMITS.longestHookSecret} characters`

export function isLoopbackUrl({ hostname }: URL): boolean {
  return /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/.test(hostname)
}

/** These are a hub's rules, but that a node's owner may also name its own machine. */
function objectionTo(url: URL): string | undefined {
  if (url.href.length > LIMITS.urlLength) return `it has more than ${LIMITS.urlLength} characters`
  if (url.username || url.password) return 'it must not carry credentials'
  if (url.href.includes('#')) return 'it must not carry a fragment'
  if (isLoopbackUrl(url) && /^https?:$/.test(url.protocol)) return undefined
  if (url.protocol !== 'https:' || url.port) return 'it must be https on port 443, or http(s) on loopback'
  if (/^\[|^[\d.]+$/.test(url.hostname)) return 'it must name its host, and not give an IP address'
  return NOT_PUBLIC_NAME.test(url.hostname.replace(/\.$/, '')) ? 'its host is not a public name' : undefined
}

const urlSchema = z.string().transform((text, context) => {
  const objection = URL.canParse(text) ? objectionTo(new URL(text)) : 'it is not a URL'
  if (!objection) return new URL(text).href
  context.addIssue(objection)
  return z.NEVER
})

export const hookSpecSchema = z.object({
  url: urlSchema,
  channels: z.array(z.string()).min(1).max(LIMITS.hookFilters),
  secret: z.string().min(LIMITS.shortestHookSecret, SECRET_RULE).max(LIMITS.longestHookSecret, SECRET_RULE),
  mentionsOnly: z.boolean().default(false),
  types: z.array(z.string().min(1).max(LIMITS.typeLength)).min(1).max(LIMITS.hookFilters).optional(),
  coalesceSeconds: z
    .int(COALESCE_RULE)
    .min(LIMITS.shortestCoalesceSeconds, COALESCE_RULE)
    .max(LIMITS.longestCoalesceSeconds, COALESCE_RULE)
    .default(10),
})

export type HookSpec = z.output<typeof hookSpecSchema>

export function hookIdOf(agentId: string, url: string): string {
  return `hook_${sha256Hex(`${agentId}|${url}`).slice(0, 16)}`
}

/** Undefined if the envelope does not wake the hook. Here the agent's id need not be a whole word. */
export function matchOf(
  { channels, types, mentionsOnly }: HookSpec,
  envelope: Envelope,
  agentId: string,
  name?: string,
): { mentioned: boolean } | undefined {
  const { channel, sender, type, payload, encrypted } = envelope
  const isPrivate = isPrivateChannel(channel)
  if (!channels.includes(channel) && (isPrivate || !channels.includes('*'))) return undefined
  if (sender === agentId || (types && !types.includes(type))) return undefined
  const mentioned = (!encrypted && JSON.stringify(payload).includes(agentId)) || mentionsName(envelope, name)
  return mentionsOnly && !mentioned && !isPrivate ? undefined : { mentioned }
}

/** The value of `X-OAF-Signature`. */
export function signatureOf(body: string, secret: string): string {
  return `hmac-sha256=${createHmac('sha256', secret).update(body).digest('hex')}`
}
