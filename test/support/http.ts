import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'

/** Gives the server's origin. */
export async function serve(listener) {
  const server = createServer(listener)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

/** A port on which nothing listened a moment ago. */
export async function freePort() {
  const server = createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

/** Unlike `fetch`, it sends any `Host` that it is given. */
export async function ask(url, headers = {}, form = undefined) {
  const outgoing = request(url, { method: form ? 'POST' : 'GET', headers, agent: false })
  const [response] = await once(outgoing.end(form && String(new URLSearchParams(form))), 'response')
  outgoing.on('error', () => {})
  return { status: response.statusCode, headers: response.headers, body: await text(response) }
}
