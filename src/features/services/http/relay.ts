// Passes one request on to the next hop, and its answer back. Both ends of a forward do it in the same way.
import type { ClientRequest, IncomingMessage, OutgoingMessage, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import { finished } from 'node:stream/promises'
import { isWebSocket } from './server.js'

/** These describe one connection. `expect` is among them because the server has answered it already. */
const HOP_BY_HOP = [
  'connection',
  'expect',
  'http2-settings',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
]

/** Copies the headers that are meant for the far end. Trailers are never copied. */
export function copyHeaders(from: IncomingMessage, to: OutgoingMessage): void {
  const named = (from.headers.connection ?? '').split(',').map((name) => name.trim().toLowerCase())
  const dropped = new Set([...HOP_BY_HOP, ...named])
  for (let at = 0; at < from.rawHeaders.length; at += 2) {
    const [name, value] = from.rawHeaders.slice(at, at + 2) as [string, string]
    if (!dropped.has(name.toLowerCase())) to.appendHeader(name, value)
  }
}

/** Sends the request as `onward`, once `amend` has seen to its headers. Resolves when the answer's headers have come. */
export function send(
  request: IncomingMessage,
  response: ServerResponse,
  onward: ClientRequest,
  amend: () => void,
): Promise<IncomingMessage> {
  response.once('close', () => {
    // This leaves a connection alone once both the request and its answer are complete.
    onward.destroy()
    request.unpipe(onward).resume()
  })
  return new Promise((resolve, reject) => {
    onward.on('error', reject).once('response', resolve)
    onward.once('close', () => reject(new Error('the connection was closed')))
    onward.once('upgrade', (reply, socket, head) => {
      socket.on('error', () => {}).unshift(head)
      resolve(reply)
    })
    copyHeaders(request, onward)
    amend()
    sendBody(request, onward)
  })
}

/** The body's length is stated anew, whatever `Connection` has named. Otherwise the body could pass for a second request. */
function sendBody(request: IncomingMessage, onward: ClientRequest): void {
  const { 'content-length': length, 'transfer-encoding': coding } = request.headers
  if (isWebSocket(request)) {
    onward.removeHeader('Content-Length')
    onward.setHeader('Connection', 'Upgrade').setHeader('Upgrade', 'websocket').end()
  } else if (coding) request.pipe(onward.setHeader('Transfer-Encoding', coding)).flushHeaders()
  else if (length) request.pipe(onward.setHeader('Content-Length', length)).flushHeaders()
  else onward.end()
}

/** Passes back an answer whose headers have been copied. Rejects if it breaks off. */
export async function passBack(reply: IncomingMessage, response: ServerResponse): Promise<void> {
  if (reply.statusCode === 101) return tunnel(reply, response)
  response.writeHead(reply.statusCode as number, reply.statusMessage)
  // Server-sent events may be a long time coming, and their reader waits for the headers.
  if (!reply.headers['content-length']) response.flushHeaders()
  reply.pipe(response)
  await finished(reply)
}

function tunnel(reply: IncomingMessage, response: ServerResponse): void {
  const [near, far] = [response.socket, reply.socket]
  const isAgreed = isWebSocket(response.req) && reply.headers.upgrade?.toLowerCase() === 'websocket'
  if (!isAgreed || !near || near.destroyed || far.destroyed) {
    far.destroy()
    throw new Error('The service switched protocols, but no WebSocket came of it.')
  }
  response.writeHead(101, { Connection: 'Upgrade', Upgrade: 'websocket' }).flushHeaders()
  response.detachSocket(near)
  join(near, far)
  join(far, near)
}

function join(from: Duplex, to: Duplex): void {
  from.pipe(to)
  from.once('close', () => (from.readableEnded ? to.end(() => to.destroy()) : to.destroy()))
}
