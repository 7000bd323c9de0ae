// Real nodes with an HTTP service between them.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { didOf, startAgent } from './mail.js'

export const [ALICE, BOB] = ['alice', 'bob'].map(didOf)

/** Answers with what it was sent. */
export async function echo(request, response) {
  const { method, url, headers } = request
  const body = await text(request)
  const echoed = JSON.stringify({ method, url, headers, body, trailers: request.trailers })
  response.setHeader('Content-Length', Buffer.byteLength(echoed)).end(echoed)
}

/** Alice exposes a server to Bob as `api`, and Bob forwards it. `seen` has the target of each request that reached it. */
export async function startForward(listener = echo, { path = '', a2a = false } = {}) {
  const seen = []
  const server = createServer(listener).on('request', ({ url }) => seen.push(url))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  const origin = `http://127.0.0.1:${server.address().port}`
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  await alice.services.expose('api', origin + path, { allow: BOB, a2a })
  return { alice, bob, server, origin, seen, ...(await bob.services.forward(ALICE, 'api')) }
}

/** Sends these lines as they are, and gives all that comes back until the port hangs up. */
export function rawRequest(port, ...lines) {
  const socket = connect(port, '127.0.0.1')
  socket.write(`${lines.join('\r\n')}\r\n\r\n`)
  return text(socket)
}

export const statusIn = (answer) => Number(answer.split(' ')[1])
