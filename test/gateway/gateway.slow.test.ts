import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { request } from 'node:http'
import { connect } from 'node:net'
import { json, text } from 'node:stream/consumers'
import { expect, it, onTestFinished } from 'vitest'
import { registrationOf } from '../../src/protocol/alf/alias.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { keyOf, range } from '../support/fixtures.js'
import { ballotIn, call, startHub, startHubAs, userOf } from '../support/hub.js'
import { atAndPast, inTurn, lower, stopClock } from '../support/limits.js'
import { letter } from '../support/mail.js'
import { describeVectors } from '../support/vectors.js'

const MESSAGES = '/v1/channels/general/messages'

/** Sends the start of a body, and never its end. */
async function unfinished(url, start) {
  const outgoing = request(url, { method: 'POST', headers: { 'Content-Type': 'application/json' } })
  outgoing.on('error', () => {}).write(start)
  const [response] = await once(outgoing, 'response')
  const { error } = await json(response)
  outgoing.destroy()
  return [response.statusCode, error]
}

it('refuses a body that is too large while it is read, and one that is too slow', async () => {
  const { origin } = await startHub()
  expect(await unfinished(origin + MESSAGES, ' '.repeat(LIMITS.envelopeBytes + 1))).toEqual([
    413,
    'public_input_too_large',
  ])
  expect(await unfinished(origin + MESSAGES, '{')).toEqual([408, 'public_input_timeout'])
})

it.each([
  ['headersMs', ''],
  ['mailBodyMs', 'Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{'],
])('answers 408 after %s', async (name, rest) => {
  lower({ [name]: 20 })
  const { hostname, port } = new URL((await startHub('hub', undefined, { mail: { alfRelay: true } })).origin)
  const start = (path, more) => {
    const socket = connect(port, hostname).on('error', () => {})
    onTestFinished(() => socket.destroy())
    socket.write(`POST ${path} HTTP/1.1\r\nHost: ${hostname}\r\n${more}`)
    return socket
  }
  // An earlier request, under a longer limit, shows that no other deadline has passed.
  lower({ hubBodyMs: 30_000 })
  const patient = start(
    '/v1/channels',
    'Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{',
  ).resume()
  expect(await text(start('/api/register', rest))).toMatch(/^HTTP\/1.1 408/)
  expect(patient.bytesRead).toBe(0)
})

it('forgets an alias that is not renewed', async () => {
  const { origin } = await startHub('relay', undefined, { mail: { alfRelay: true } })
  const wire = letter('ann', 'relay', {
    payload: { content: registrationOf(keyOf('ann').identity.publicKey) },
  })
  const { address } = (await call(`${origin}/api/register`, wire)).body
  const clock = stopClock(Date.now())
  const statusAfter = async (ms) => {
    clock.mockReturnValue(Date.parse(JSON.parse(wire).timestamp) + ms)
    return (await call(address, letter('ben', 'ann'))).status
  }
  expect(await atAndPast(LIMITS.aliasMs, statusAfter)).toEqual([202, 404])
})

it('links a short last page to the whole page before it', async () => {
  const hub = await startHub()
  lower({ hubListed: 3 })
  const ann = await userOf(hub, 'ann')
  await inTurn(range(7), () => ann.post({ channel: 'general' }))
  const page = await (await fetch(`${hub.origin}/channels/general/index.md?after=6`)).text()
  expect(page).toMatch(/\[Older\]\(.*\?after=3\)/)
})

it('answers as a stock hub does about a channel, agent, poll or task that it does not know', async () => {
  const hub = await startHub()
  const ann = await userOf(hub, 'ann')
  await hub.channels.join('left')
  await hub.channels.leave('left')
  for (const name of ['nosuch', 'left', 'a|b', '#x', '\0', 'é', '__proto__', 'x'.repeat(300)]) {
    const id = encodeURIComponent(name)
    for (const query of ['', '?after=0', '?after=9&limit=1', '?after=0&wait=0.01'])
      expect(await ann.ask(`/channels/${id}/messages${query}`)).toEqual({
        status: 200,
        body: { channel: name, messages: [], count: 0 },
      })
    expect((await ann.ask(`/polls?channel=${id}`)).body.polls).toEqual([])
    expect((await ann.ask(`/tasks?status=${id}`)).body.tasks).toEqual([])
    const polls = ['', '/audit', `/proof/${id}`, `?channel=${id}`].map((rest) => `/polls/${id}${rest}`)
    for (const path of [`/channels/${id}`, `/agents/${id}`, ...polls])
      expect((await ann.ask(path)).status, path).toBe(404)
    expect((await call(`${hub.origin}/channels/${id}/`)).status).toBe(404)
    expect((await ann.post(ballotIn({ id: name, checksum: '0'.repeat(64) }, 0))).status).toBe(409)
  }
  for (const id of ['nosuch', 'task_0123456789abcdef', 'x'.repeat(300)]) {
    expect((await ann.act('claim', id)).status).toBe(400)
    expect((await ann.act('submit', id, { resultPayload: 1 })).status).toBe(400)
  }
  expect((await ann.ask(`/agents/agent_${'0'.repeat(16)}/registration`)).body.agent).toBeNull()
})

it('asks a client to try later when its store is full', async () => {
  const ann = await userOf(await startHub('hub', undefined, { quota: 1_000_000 }), 'ann')
  const post = async () => (await ann.post({ payload: randomBytes(120_000).toString('hex') })).status
  await expect.poll(post).toBe(503)
})

describeVectors('swarmrelay/registration.json', ({ invalid }) => {
  it.each(invalid)('refuses the proof $name', async ({ hub, proof }) => {
    const origin = await startHubAs(hub, 1_790_000_000_000)
    expect(await call(`${origin}/v1/agents/register`, proof)).toEqual({
      status: 403,
      body: { error: 'invalid_registration_proof' },
    })
  })
})
