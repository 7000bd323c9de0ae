// What each end of a forward refuses.
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { multiaddr } from '@multiformats/multiaddr'
import { expect, it } from 'vitest'
import { WebSocket } from 'ws'
import { StreamSocket } from '../../../src/features/services/http/stream-socket.js'
import { SERVICE_PROTOCOL } from '../../../src/features/services/protocol.js'
import { Session } from '../../../src/features/transfer/streams/session.js'
import { duplexOf } from '../../../src/mesh/duplex.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { keyOf } from '../../support/fixtures.js'
import { ask } from '../../support/http.js'
import { didOf, startCaller } from '../../support/mail.js'
import { ALICE, echo, rawRequest, startForward, statusIn } from '../../support/services.js'

const CAROL = didOf('carol')

/** Carol is allowed, and writes to the stream herself, so no forward checks anything first. */
async function startDirectCaller() {
  const forward = await startForward(echo, { path: '/api' })
  await forward.alice.services.expose('api', `${forward.origin}/api`, { allow: CAROL })
  const { host } = await startCaller('carol')
  async function send(requestLine, headers = [], body = '') {
    const stream = await host.dialProtocol(multiaddr(forward.alice.addresses[0]), SERVICE_PROTOCOL.id)
    const session = new Session(duplexOf(stream, SERVICE_PROTOCOL.unreadBytes), {
      key: keyOf('carol'),
      network: 'devnet',
      peer: ALICE,
    })
    session.greet('open', { service: 'api' })
    expect(await session.greeting()).toMatchObject({ kind: 'accept', content: { path: '/api' } })
    const socket = new StreamSocket(session)
    socket.write(
      [`${requestLine} HTTP/1.1`, 'Host: other.invalid', 'Connection: close', ...headers, '', body].join(
        '\r\n',
      ),
    )
    return text(socket).finally(() => socket.destroy())
  }
  return { ...forward, send, echoed: async (...given) => JSON.parse(/{.*}/.exec(await send(...given))[0]) }
}

it('reaches only the exposed origin and path, whatever the other node sends', async () => {
  const { send, seen, origin } = await startDirectCaller()
  const { host } = new URL(origin)
  const upwards = [
    '..',
    '%2e%2E',
    '.%2e',
    '%252e%252e',
    '%25252525252e.',
    '..;x',
    '.%09.',
    '..%00',
    'a/../..',
  ]
  const refused = {
    400: [
      ...upwards.map((segment) => `GET /api/${segment}/secret`),
      ...['..', '..?x', '..#x', '..%2fsecret', '..%5csecret', '..\\secret', 'a%2f..%2f..'].map(
        (rest) => `GET /api/${rest}`,
      ),
      ...[`//${host}/api`, `/\\${host}/api`, `${origin}/api`].map((target) => `GET ${target}`),
      `CONNECT ${host}`,
      'CONNECT /api',
      'OPTIONS *',
    ],
    404: [
      '/',
      '/secret',
      '/api-private',
      '/api%2fx',
      '/api\\x',
      '/API',
      '/api;x',
      '/?/api',
      '/.well-known/agent-card.json',
    ].map((target) => `GET ${target}`),
  }
  for (const [status, lines] of Object.entries(refused))
    for (const line of lines) expect([line, statusIn(await send(line))]).toEqual([line, Number(status)])
  const handshake = ['Connection: Upgrade', 'Upgrade: websocket']
  expect(statusIn(await send('GET /api/../secret', handshake))).toBe(400)
  expect(seen).toEqual([])

  const allowed = ['/api', '/api/', '/api?to=../x', '/api/a%2Fb', '/api/a..b/..c', '/api/100%25', '/api//x']
  for (const target of allowed) await send(`GET ${target}`)
  expect(seen).toEqual(allowed)
})

it('sets Host and Rookery-Caller itself, and drops what belongs to one hop', async () => {
  const { echoed, origin, seen } = await startDirectCaller()
  const own = { host: new URL(origin).host, 'rookery-caller': CAROL, connection: 'close' }
  const forged = [
    'Rookery-Caller',
    'rookery_caller',
    'ROOKERY.CALLER',
    'X-Forwarded-Host',
    'X_Original_URL',
    'Keep-Alive',
    'Hop',
  ].map((name) => `${name}: x`)
  const headers = [
    ...forged,
    'Connection: Rookery-Caller, Host, Hop, Upgrade',
    'Upgrade: h2c',
    'Authorization: kept',
  ]
  expect((await echoed('GET /api', headers)).headers).toEqual({ ...own, authorization: 'kept' })

  const chunked = await echoed(
    'POST /api',
    ['Transfer-Encoding: chunked', 'Trailer: Rookery-Caller'],
    '2\r\nhi\r\n0\r\nRookery-Caller: x\r\n\r\n',
  )
  expect([chunked.headers, chunked.body, chunked.trailers]).toEqual([
    { ...own, 'transfer-encoding': 'chunked' },
    'hi',
    {},
  ])

  const inner = 'GET /secret HTTP/1.1\r\nHost: x\r\n\r\n'
  const { body } = await echoed(
    'GET /api',
    ['Connection: Content-Length', `Content-Length: ${inner.length}`],
    inner,
  )
  expect([body, seen]).toEqual([inner, ['/api', '/api', '/api']])
})

it('hangs up on a handshake behind an unanswered request, and on too many requests at once', async () => {
  const { port, url } = await startForward()
  const get = ['GET / HTTP/1.1', `Host: localhost:${port}`]
  const handshake = [...get, 'Connection: Upgrade', 'Upgrade: websocket']
  const flood = Array(LIMITS.pipelinedRequests)
    .fill([...get, ''])
    .flat()
  // Node itself answers the second of these, with 417.
  for (const before of [
    [...get, ''],
    [...get, 'Expect: more', ''],
  ])
    expect(await rawRequest(port, ...before, ...handshake)).not.toContain('200 OK')
  expect(await rawRequest(port, ...flood, ...get)).toBe('')
  expect((await ask(url)).status).toBe(200)
})

it("refuses web pages at the forward's port", async () => {
  const { url, port, origin, seen } = await startForward()
  const foreign = [
    { Host: `example.org:${port}` },
    { Host: `localhost.example.org:${port}` },
    { Host: 'localhost' },
    { Origin: 'https://example.org' },
    { Origin: 'null' },
    { Origin: origin },
    { 'Sec-Fetch-Site': 'cross-site' },
    { 'Sec-Fetch-Site': 'same-site' },
  ]
  for (const headers of foreign) {
    expect([headers, (await ask(url, headers)).status]).toEqual([headers, 403])
    await expect(once(new WebSocket(url, { headers }), 'open')).rejects.toThrow('403')
  }
  expect(statusIn(await rawRequest(port, 'GET / HTTP/1.0'))).toBe(403)
  expect(statusIn(await rawRequest(port, `GET ${origin}/ HTTP/1.0`, `Host: localhost:${port}`))).toBe(400)
  expect(seen).toEqual([])

  expect((await ask(url, { Host: `LocalHost:${port}`, 'Sec-Fetch-Site': 'none' })).status).toBe(200)
  const { body } = await ask(url, { Origin: url, 'Sec-Fetch-Site': 'same-origin' })
  expect(JSON.parse(body).headers.origin).toBe(origin)
})

it("never gives a service's stream to a listener", async () => {
  const { alice, bob, url } = await startForward()
  const listener = await alice.streams.listen({ allow: [bob.identity.did] })
  expect((await ask(url)).status).toBe(200)
  await alice.services.unexpose('api')
  await expect.poll(async () => (await ask(url)).body).toContain('no service called api')
  const opened = await bob.streams.open(ALICE)
  opened.end('the first')
  expect(await text(await listener.accept())).toBe('the first')
})
