// An A2A client calls the URLs that it finds in an agent's card. With `a2a`, those are made to lead through the forward.
import type { IncomingMessage, ServerResponse } from 'node:http'
import { isJsonObject, type Json, type JsonObject, jsonIn } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import { urlIn } from '../../../protocol/urls.js'
import { atOrigin, isSameServer, isUnder, throughForward } from './scope.js'

/** Where a client looks for the card, whatever the path of the URL that it was given. */
export const WELL_KNOWN_PATH = /^\/\.well-known\/agent(?:-card)?\.json$/
/** The public card, and the extended one as versions 1.0, 0.3 and 0.2 serve it. */
const CARD_PATH =
  /\/(?:agent(?:-card)?\.json|extendedAgentCard|v1\/card|agent\/authenticatedExtendedCard)\/?$/i
const CARD_METHODS: unknown[] = ['GetExtendedAgentCard', 'agent/getAuthenticatedExtendedCard']

/** Watches a request as it is sent on. Once it is answered, the function that this returns says whether it asked for a card. */
export function watchForCard(request: IncomingMessage, path: string): () => boolean {
  if (request.method !== 'POST') return () => request.method === 'GET' && CARD_PATH.test(path)
  const chunks: Buffer[] = []
  let length = 0
  request.on('data', (chunk: Buffer) => {
    length += chunk.length
    if (length <= LIMITS.a2aCardRequestBytes) chunks.push(chunk)
  })
  return () => {
    const call = jsonIn(Buffer.concat(chunks))
    return isJsonObject(call) && CARD_METHODS.includes(call.method)
  }
}

/** Passes back an answer that holds a card, alone or as the result of a JSON-RPC call. */
export async function passCard(
  reply: IncomingMessage,
  response: ServerResponse,
  exposed: URL,
  origin: string,
): Promise<void> {
  const body = await jsonOf(reply)
  const rewrite = (card: Json | undefined): Json | undefined =>
    isJsonObject(card) ? rewriteCard(card, exposed, origin) : card
  const rewritten = 'jsonrpc' in body ? { ...body, result: rewrite(body.result) } : rewrite(body)
  const text = JSON.stringify(rewritten, (_, value) =>
    typeof value === 'string' ? throughForward(value, exposed, origin) : value,
  )
  for (const name of ['ETag', 'Content-Digest', 'Repr-Digest']) response.removeHeader(name)
  response.writeHead(200, { 'Content-Length': Buffer.byteLength(text) }).end(text)
}

async function jsonOf(reply: IncomingMessage): Promise<JsonObject> {
  const chunks: Buffer[] = []
  let length = 0
  try {
    for await (const chunk of reply) {
      length += chunk.length
      if (length > LIMITS.a2aCardBytes) break
      chunks.push(chunk)
    }
  } catch {
    throw new Error('The service broke off while it sent its agent card.')
  }
  if (length > LIMITS.a2aCardBytes)
    throw new Error(`The service's agent card is larger than ${LIMITS.a2aCardBytes} bytes.`)
  const body = jsonIn(Buffer.from(new TextDecoder().decode(Buffer.concat(chunks))))
  if (!isJsonObject(body)) throw new Error("The service's agent card is not a JSON object.")
  return body
}

/** The card's signatures are left out, since they cover the URLs that change. */
function rewriteCard({ signatures: _, ...card }: JsonObject, exposed: URL, origin: string): JsonObject {
  const { supportedInterfaces, additionalInterfaces, url, preferredTransport } = card
  if (Array.isArray(supportedInterfaces))
    card.supportedInterfaces = reachable(supportedInterfaces, exposed, origin)
  if (typeof url !== 'string') return card

  // In version 0.3, the preferred interface is spelled out in the card itself.
  const preferred = { url, transport: preferredTransport ?? 'JSONRPC', isPreferred: true }
  const all = reachable(
    [preferred, ...(Array.isArray(additionalInterfaces) ? additionalInterfaces : [])],
    exposed,
    origin,
  )
  const [first] = all
  if (!first) throw new Error("The service's agent card names no interface that speaks HTTP/1.1.")
  card.url = first.url as string
  if (!first.isPreferred) card.preferredTransport = first.transport ?? 'JSONRPC'
  if (additionalInterfaces) card.additionalInterfaces = all.filter(({ isPreferred }) => !isPreferred)
  return card
}

/**
 * The interfaces that a forward can serve, at its origin. If none is under the exposed URL, the card is taken to
 * give another name for the same server, such as a public one.
 */
function reachable(interfaces: Json[], exposed: URL, origin: string): JsonObject[] {
  const overHttp = interfaces.filter(isJsonObject).flatMap((each) => {
    const url = urlIn(each.url)
    const binding = each.protocolBinding ?? each.transport
    return url && !(typeof binding === 'string' && /grpc/i.test(binding)) ? { each, url } : []
  })
  const own = overHttp.filter(({ url }) => isSameServer(url, exposed) && isUnder(url.pathname, exposed))
  return (own.length > 0 ? own : overHttp).map(({ each, url }) => ({ ...each, url: atOrigin(origin, url) }))
}
