// Source routes, in `meta.route`, and the hops that relays sign into `transit.route`.
import type { SigningKey } from '../ed25519.js'
import { sha256Hex } from '../hash.js'
import { isJsonObject, type Json, type JsonObject } from '../json.js'
import { LIMITS } from '../limits.js'
import { canonicalAlf } from './canonical.js'
import { keyOfDid } from './did.js'
import type { Received } from './message.js'
import { type MailRefusal, refuse } from './refusal.js'
import { isSignedBy, signText } from './signature.js'
import type { AlfMessage } from './types.js'

/** The relays that the sender asks for. */
export function routeOf({ meta }: AlfMessage): string[] {
  return Array.isArray(meta?.route) ? meta.route.filter((did) => typeof did === 'string') : []
}

/** Who takes the message from `did`. A relay that is not on its route is the recipient's own. */
export function nextStopOf(message: AlfMessage, did: string): string {
  const route = routeOf(message)
  const isOnRoute = did === message.from || route.includes(did)
  return (isOnRoute ? route[route.indexOf(did) + 1] : undefined) ?? message.to
}

function hopsIn({ transit }: AlfMessage): JsonObject[] {
  const route = isJsonObject(transit) && Array.isArray(transit.route) ? transit.route : []
  return route.map((hop) => (isJsonObject(hop) ? hop : {}))
}

function hopText(hops: JsonObject[], index: number, messageHash: string): string {
  const { signature, ...hop } = hops[index] as JsonObject
  const prev: Json = hops[index - 1]?.signature ?? null
  return `alf-hop-v1\n${canonicalAlf({ hop, index, message: messageHash, prev })}`
}

/** A hop that does not verify spoils only itself. Trailing ones can be removed without trace. */
export function hopsOf({ message, signedText }: Received): { did: string; verified: boolean }[] {
  const hops = hopsIn(message).slice(0, LIMITS.mailHops)
  const messageHash = hops.length > 0 ? sha256Hex(signedText) : ''
  return hops.map(({ did, signature }, index) => ({
    did: typeof did === 'string' ? did.slice(0, LIMITS.idLength) : '',
    verified: isSignedBy(did, hopText(hops, index, messageHash), signature),
  }))
}

/** The message as a relay passes it on, with its own hop signed in. */
export function withHop(
  received: Received,
  key: SigningKey,
  name: string,
  now: number,
  nextStop: string = nextStopOf(received.message, key.identity.did),
): { message: AlfMessage } | MailRefusal {
  const { message, signedText } = received
  const { did } = key.identity
  const earlier = hopsIn(message)
  if (earlier.length >= LIMITS.mailHops) return refuse('route_refused', `it has made ${LIMITS.mailHops} hops`)
  if (hopsOf(received).some((hop) => hop.did === did && hop.verified)) {
    return refuse('route_refused', 'it has passed this relay before')
  }
  if (!keyOfDid(nextStop)) return refuse('route_refused', 'the next stop is not a usable DID')
  const hop = { did, name, timestamp: new Date(now).toISOString() }
  const signature = signText(key, hopText([...earlier, hop], earlier.length, sha256Hex(signedText)))
  const transit = {
    ...(isJsonObject(message.transit) ? message.transit : {}),
    route: [...earlier, { ...hop, signature }],
  }
  return { message: { ...message, transit } }
}
