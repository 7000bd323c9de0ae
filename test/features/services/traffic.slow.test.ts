// What passes through a forward, and what ends it.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { Agent, createServer, request } from 'node:http'
import { buffer, text } from 'node:stream/consumers'
import { expect, it, onTestFinished } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { MiB } from '../../support/files.js'
import { ask, freePort, serve } from '../../support/http.js'
import { lower } from '../../support/limits.js'
import { startAgent } from '../../support/mail.js'
import { startTeam } from '../../support/real-teams.js'
import { ALICE, BOB, echo, rawRequest, startForward } from '../../support/services.js'

const silence = (_, response) =>
  response.writeHead(200, { 'Content-Type': 'text/event-stream' }).flushHeaders()
const responseTo = async (outgoing) =>
  (
    await once(
      outgoing.on('error', () => {}),
      'response',
    )
  )[0]
const get = (url, options) => responseTo(request(url, options).end())

it('streams both ways at once, and holds a writer back while nobody reads', async () => {
  const { url } = await startForward((incoming, response) => incoming.pipe(response))
  const outgoing = request(url, { method: 'POST' })
  const piece = randomBytes(MiB)
  outgoing.write(piece)
  const response = await responseTo(outgoing)
  let written = 0
  const writing = (async () => {
    for (; written < 127; written++) await new Promise((resolve) => outgoing.write(piece, resolve))
    outgoing.end()
  })()
  // Other requests pass meanwhile, which gives the writer time to run ahead if it can.
  for (let last = -1; last !== written; ) {
    last = written
    for (let round = 0; round < 20; round++) await ask(url)
  }
  expect(written).toBeLessThan(100)
  expect((await buffer(response)).equals(Buffer.concat(Array(128).fill(piece)))).toBe(true)
  await writing
})

it('sends the headers of server-sent events at once, outlasts the forward’s timers, and passes a hang-up on', async () => {
  const { url, server } = await startForward(silence)
  lower({ forwardOpeningMs: 1000, forwardIdleMs: 1 })
  const [[, events], response] = await Promise.all([once(server, 'request'), get(url)])
  expect(response.headers['content-type']).toBe('text/event-stream')
  lower({ forwardStreams: 1 })
  expect(await ask(url)).toMatchObject({ status: 502, body: expect.stringContaining('requests under way') })
  events.write('data: late\n\n')
  expect(String(await once(response, 'data'))).toBe('data: late\n\n')
  response.destroy()
  await once(events, 'close')
})

it('passes on a hang-up that comes before any answer', async () => {
  const { url, server } = await startForward(() => {})
  const outgoing = request(url).on('error', () => {})
  const [[, response]] = await Promise.all([once(server, 'request'), outgoing.end()])
  outgoing.destroy()
  await once(response, 'close')
  expect(response.writableEnded).toBe(false)
})

it('keeps connections alive, and serves more requests at once than it has streams', async () => {
  const { url, port } = await startForward()
  const agent = new Agent({ keepAlive: true })
  onTestFinished(() => agent.destroy())
  const reused = []
  for (const method of ['GET', 'HEAD', 'POST', 'DELETE']) {
    const outgoing = request(url, { agent, method }).end()
    await text(await responseTo(outgoing))
    reused.push(outgoing.reusedSocket)
  }
  expect(reused).toEqual([false, true, true, true])
  const paths = Array.from({ length: 200 }, (_, index) => `/${index}`)
  const answers = await Promise.all(paths.map((path) => ask(url + path)))
  expect(answers.map(({ body }) => JSON.parse(body).url)).toEqual(paths)
  const host = `Host: localhost:${port}`
  const pipelined = await rawRequest(
    port,
    'GET /a HTTP/1.1',
    host,
    '',
    'GET /b HTTP/1.1',
    host,
    'Connection: close',
  )
  expect(pipelined).toMatch(/"url":"\/a".*"url":"\/b"/s)
})

it('never shows a broken answer as whole, and gives 502 for a service that is down', async () => {
  const { url, server, origin } = await startForward((incoming, response) => {
    if (incoming.url === '/sized') response.setHeader('Content-Length', 100)
    response.write('half')
  })
  for (const path of ['/sized', '/chunked']) {
    const response = await get(url + path)
    server.closeAllConnections()
    await expect(text(response)).rejects.toThrow('aborted')
  }
  server.close()
  const { status, body } = await ask(url)
  expect([status, body]).toEqual([502, expect.stringContaining('The service api did not answer')])
  expect(body).not.toContain(new URL(origin).port)
})

it('goes on serving after answers that are not HTTP', async () => {
  const answers = {
    '/words': 'hello\r\n\r\n',
    '/nothing': '',
    '/status': 'HTTP/1.1 099 Low\r\nContent-Length: 0\r\n\r\n',
    '/reason': 'HTTP/1.1 200 O\x01K\r\nContent-Length: 0\r\n\r\n',
    '/switch': 'HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n',
  }
  const others = {
    '/chunk': 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnot a length\r\n',
    '/old': 'HTTP/1.0 200 OK\r\n\r\nup to the close',
  }
  const { url } = await startForward(({ url, socket }) => socket.end({ ...answers, ...others }[url]))
  for (const path of Object.keys(answers)) expect([path, (await ask(url + path)).status]).toEqual([path, 502])
  expect(await ask(`${url}/chunk`).catch(() => ({ status: 502 }))).toMatchObject({ status: 502 })
  expect(await ask(`${url}/old`)).toMatchObject({ status: 200, body: 'up to the close' })
})

it('passes an answer that comes before the whole request has', async () => {
  const { url } = await startForward((_, response) => response.writeHead(413).end('too large'))
  for (let round = 0; round < 10; round++) {
    const outgoing = request(url, { method: 'POST' })
    outgoing.write(Buffer.alloc(8 * MiB))
    const response = await responseTo(outgoing)
    expect([response.statusCode, await text(response)]).toEqual([413, 'too large'])
    outgoing.destroy()
  }
  expect((await ask(url)).status).toBe(413)
})

it("leads redirects to the service's own origin back through the forward, and keeps each cookie", async () => {
  const { url, origin } = await startForward((incoming, response) =>
    response.writeHead(307, { Location: incoming.headers.to, 'Set-Cookie': ['a=1', 'b=2'] }).end(),
  )
  const cases = [
    [`${origin}/a?b#c`, `${url}/a?b#c`],
    [`${origin.replace('127.0.0.1', 'localhost')}/a/`, `${url}/a/`],
    ['../a', '../a'],
    ['https://example.org/a', 'https://example.org/a'],
  ]
  for (const [to, location] of cases)
    expect((await ask(url, { to })).headers).toMatchObject({ location, 'set-cookie': ['a=1', 'b=2'] })
})

it('carries WebSockets, and their refusals, until the service is withdrawn', async () => {
  const { url, server, alice } = await startForward(echo, { path: '/ws' })
  const verifyClient = ({ req }) => req.url === '/ws'
  const sockets = new WebSocketServer({ server, verifyClient }).on('connection', (socket, { headers }) => {
    socket.send(headers['rookery-caller'])
    socket.on('message', (data) => socket.send(data))
  })
  await expect(once(new WebSocket(`${url}/other`), 'open')).rejects.toThrow('401')
  const [first, second] = [new WebSocket(url, 'chat'), new WebSocket(url)]
  expect(
    (await Promise.all([first, second].map((each) => once(each, 'message')))).map(([data]) => String(data)),
  ).toEqual([BOB, BOB])
  const large = randomBytes(5 * MiB)
  first.send(large)
  expect([(await once(first, 'message'))[0].equals(large), first.protocol]).toEqual([true, 'chat'])
  first.close(4000)
  expect((await once(first, 'close'))[0]).toBe(4000)
  await Promise.all([once(second, 'close'), alice.services.unexpose('api')])
  await expect.poll(() => sockets.clients.size).toBe(0)
  expect(await ask(url)).toMatchObject({
    status: 502,
    body: expect.stringContaining('no service called api'),
  })
})

it('ends the open connections of a removed member, of one that is no longer allowed, and of a closed forward', async () => {
  const [alice, ...callers] = await startTeam(['alice', 'bob', 'carol', 'dave'])
  const origin = await serve(silence)
  await alice.services.expose('api', origin, { allow: 'team' })
  const urls = await Promise.all(
    callers.map(async ({ services }) => (await services.forward('alice', 'api')).url),
  )
  const [bob, carol, dave] = await Promise.all(urls.map((url) => get(url)))
  const ends = (response, change) => Promise.all([expect(text(response)).rejects.toThrow('aborted'), change])
  await ends(bob, alice.team.remove('bob'))
  await ends(carol, alice.services.expose('api', origin, { allow: 'dave' }))
  expect([(await ask(urls[0])).status, (await ask(urls[1])).status, dave.destroyed]).toEqual([
    502,
    502,
    false,
  ])
  await ends(dave, callers[2].services.unforward('alice', 'api'))
  await expect(ask(urls[2])).rejects.toMatchObject({ code: 'ECONNREFUSED' })
})

it('survives a restart of either end, and opens a port that was taken once it is free', async () => {
  const { url, port, alice, bob } = await startForward()
  await alice.close()
  expect(await ask(url)).toMatchObject({ status: 502, body: expect.stringContaining(ALICE) })
  expect((await bob.services.forward(ALICE, 'api')).url).toBe(url)
  await bob.close()

  const squatter = createServer().listen(port, '127.0.0.1')
  await once(squatter, 'listening')
  const again = await startAgent('bob', await startAgent('alice', undefined, { home: alice.dir }), {
    home: bob.dir,
  })
  expect((await again.services.list()).forwards).toEqual([
    { agent: ALICE, name: 'api', port, url, error: expect.stringContaining('in use') },
  ])
  expect(await again.doctor()).toContainEqual(
    expect.objectContaining({ check: 'forwards', level: 'problem' }),
  )
  await expect(again.services.forward(ALICE, 'api')).rejects.toMatchObject({ code: 'listen_failed' })
  squatter.close()
  await expect.poll(async () => (await again.services.list()).forwards[0].error).toBeUndefined()
  expect((await ask(url)).status).toBe(200)

  const moved = await again.services.forward(ALICE, 'api', { port: await freePort() })
  expect((await ask(moved.url)).status).toBe(200)
  await expect(ask(url)).rejects.toMatchObject({ code: 'ECONNREFUSED' })
})
