// The service's end of a forward. It trusts nothing that the caller's node sends, and checks every request itself.
import {
  type ClientRequest,
  request as httpRequest,
  type IncomingMessage,
  type ServerResponse,
} from 'node:http'
import { request as httpsRequest } from 'node:https'
import type { Socket } from 'node:net'
import { codeOf } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { ExposedService } from '../reports.js'
import { passCard, WELL_KNOWN_PATH, watchForCard } from './agent-card.js'
import { copyHeaders, passBack, send } from './relay.js'
import { basePathOf, isUnder, mayEscape, throughForward } from './scope.js'
import { answer, createProxyServer } from './server.js'
import type { StreamSocket } from './stream-socket.js'

/** Headers that a service believes because they come from its proxy. */
const PROXY_HEADER =
  /^(?:rookery-caller|forwarded|proxy|x-forwarded-.*|x-real-ip|x-original-ur[il]|x-rewrite-url)$/

/** Serves the requests that come over one stream. */
export function serveCaller(socket: StreamSocket, service: ExposedService): void {
  createProxyServer((request, response) => serve(request, response, service, socket.peer)).emit(
    'connection',
    socket,
  )
}

async function serve(
  request: IncomingMessage,
  response: ServerResponse,
  { name, url, a2a }: ExposedService,
  caller: string,
): Promise<void> {
  const exposed = new URL(url)
  const target = request.url as string
  const [asked] = target.split('?', 1) as [string]
  const base = a2a && WELL_KNOWN_PATH.test(asked) && !isUnder(asked, exposed) ? basePathOf(exposed) : ''
  const path = base + asked
  if (mayEscape(path))
    return answer(response, 400, 'This path could lead outside the service, so it is refused.')
  if (!isUnder(path, exposed))
    return answer(response, 404, `The service ${name} is only at ${exposed.pathname} and under it.`)

  // Each request has a connection of its own. A service that leaves a body unread then cannot take it for a request with another caller.
  const onward = (exposed.protocol === 'https:' ? httpsRequest : httpRequest)(exposed, {
    method: request.method,
    path: base + target,
    agent: false,
    maxHeaderSize: LIMITS.serviceHeaderBytes,
  })
  onward.once('socket', ignoreWriteErrors)
  const asksForCard = a2a && watchForCard(request, path)
  const reply = await send(request, response, onward, () => {
    amendHeaders(request, onward, exposed, caller)
    // A card has to be read here, and a JSON-RPC call shows only in its body that it asks for one.
    if (a2a) onward.setHeader('Accept-Encoding', 'identity')
  }).catch((error) => {
    // The error's message would give away the service's address.
    throw new Error(
      `The service ${name} did not answer (${codeOf(error) ?? 'it hung up'}). Its agent is online.`,
    )
  })

  const origin = `http://${request.headers.host ?? 'localhost'}`
  copyHeaders(reply, response)
  for (const header of ['Location', 'Content-Location']) {
    const value = response.getHeader(header)
    if (typeof value === 'string') response.setHeader(header, throughForward(value, exposed, origin))
  }
  if (asksForCard && reply.statusCode === 200 && asksForCard())
    await passCard(reply, response, exposed, origin)
  else await passBack(reply, response)
}

function amendHeaders(request: IncomingMessage, onward: ClientRequest, exposed: URL, caller: string): void {
  // CGI and WSGI turn dashes, and some servers any punctuation, into underscores. So `Rookery_Caller` is the same header to them.
  for (const name of onward.getHeaderNames())
    if (PROXY_HEADER.test(name.replace(/[^a-z0-9]/g, '-'))) onward.removeHeader(name)
  onward.setHeader('Host', exposed.host).setHeader('Rookery-Caller', caller)
  if (request.headers.origin?.toLowerCase() === `http://${request.headers.host}`.toLowerCase())
    onward.setHeader('Origin', exposed.origin)
}

/**
 * A service may refuse a large request, and hang up, before all of it is sent. A failed write would destroy the socket
 * with that answer unread. Reading still finds out that the connection has ended.
 */
function ignoreWriteErrors(socket: Socket): void {
  const [write, writev] = [socket._write.bind(socket), socket._writev?.bind(socket)]
  socket._write = (chunk, encoding, done): void => write(chunk, encoding, () => done())
  socket._writev = (chunks, done): void => writev?.(chunks, () => done())
}
