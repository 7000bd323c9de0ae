// The HTTP server at each end of a forward. It gives a WebSocket's handshake to the same handler as any other request.
import { createServer, IncomingMessage, type Server, ServerResponse, STATUS_CODES } from 'node:http'
import type { Socket } from 'node:net'
import { messageOf } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'

/** If it rejects, the caller gets 502 with the error's message. */
type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void>

export function isWebSocket({ method, headers }: IncomingMessage): boolean {
  return (
    method === 'GET' &&
    headers.upgrade?.toLowerCase() === 'websocket' &&
    /\bupgrade\b/i.test(headers.connection ?? '')
  )
}

/**
 * Node hands over the raw socket of a request whose `upgrade` is true. Any other upgrade, such as the `h2c` that some
 * clients always offer, must stay an ordinary request: what followed it could not be checked.
 */
class Request extends IncomingMessage {
  get upgrade(): boolean {
    return this.method === 'CONNECT' || isWebSocket(this)
  }

  set upgrade(_: boolean) {}
}

/** It never ends a request or a connection for being slow or quiet. */
export function createProxyServer(handle: Handler): Server {
  /** How many requests each connection has that are not yet answered. */
  const unanswered = new WeakMap<Socket, number>()
  const count = (socket: Socket, change: number): number => {
    const total = (unanswered.get(socket) ?? 0) + change
    unanswered.set(socket, total)
    return total
  }

  function serve(request: IncomingMessage, response: ServerResponse): void {
    if (request.method === 'CONNECT' || !/^\/[!-\xff]*$/.test(request.url ?? ''))
      answer(response, 400, 'This is no general proxy. Ask for a path, which starts with a slash.')
    else handle(request, response).catch((error) => fail(response, messageOf(error)))
  }

  function serveInTurn(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request
    response.once('finish', () => count(socket, -1))
    if (count(socket, 1) > LIMITS.pipelinedRequests) socket.destroy()
    else if (response.socket) serve(request, response)
    else response.once('socket', () => queueMicrotask(() => serve(request, response)))
  }

  function serveRaw(request: IncomingMessage, socket: Socket, head: Buffer): void {
    socket.on('error', () => {})
    socket.unshift(head)
    const response = new ServerResponse(request)
    response.shouldKeepAlive = false
    try {
      response.assignSocket(socket)
    } catch {
      // An earlier request on this connection is still being answered.
      socket.destroy()
      return
    }
    response.once('finish', () => socket.end(() => socket.destroy()))
    socket.on('drain', () => response.emit('drain'))
    socket.once('end', () => response.socket?.destroy())
    serve(request, response)
  }

  const options = {
    IncomingMessage: Request,
    maxHeaderSize: LIMITS.serviceHeaderBytes,
    requestTimeout: 0,
    keepAliveTimeout: 0,
  }
  return createServer(options, serveInTurn).on('upgrade', serveRaw).on('connect', serveRaw)
}

/** Answers with a sentence of Rookery's own. */
export function answer(response: ServerResponse, status: number, sentence: string): void {
  for (const name of response.getHeaderNames()) response.removeHeader(name)
  const headers = { 'Content-Type': 'text/plain; charset=utf-8', 'X-Content-Type-Options': 'nosniff' }
  response.writeHead(status, STATUS_CODES[status], headers).end(`${sentence}\n`)
}

/** An answer that has begun is cut short, so that the caller cannot take it for a whole one. */
function fail(response: ServerResponse, sentence: string): void {
  if (!response.headersSent) answer(response, 502, sentence)
  // To a caller in HTTP/1.0, an ordinary close would mark the end of the body.
  else if (response.req.httpVersion === '1.0' && response.socket?.resetAndDestroy)
    response.socket.resetAndDestroy()
  else response.destroy()
}
