import { once } from 'node:events'
import { request } from 'node:http'
import { json } from 'node:stream/consumers'
import { expect, it } from 'vitest'
import { ClientLimiter } from '../../src/gateway/client-limiter.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { nested } from '../support/fixtures.js'
import { ask } from '../support/http.js'
import { call, startHub, userOf } from '../support/hub.js'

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

it('answers bad input with 400, and goes on serving', async () => {
  const hub = await startHub()
  const ann = await userOf(hub, 'ann')
  const paths = [MESSAGES, '/v1/channels', '/v1/agents/register', '/v1/tasks', '/v1/tasks/task_0/submit']
  const bodies = ['{', 'null', '[]', '"text"', JSON.stringify(nested(1000)), { ...ann.sign(), sequence: -1 }]
  for (const path of paths)
    for (const body of bodies)
      expect((await call(hub.origin + path, body)).status, path).toBeOneOf([400, 403])
  for (const query of ['after=-1', 'after=x', 'limit=0', 'limit=201'])
    expect((await call(`${hub.origin}${MESSAGES}?${query}`)).status).toBe(400)
  for (const channel of ['#general', 'general '])
    expect(
      (await ann.ask(`/channels/${encodeURIComponent(channel)}/messages`, ann.sign({ channel }))).status,
    ).toBe(400)
  const register = `${hub.origin}/v1/agents/register`
  expect(await call(register, '{}', 'text/plain')).toEqual({ status: 415, body: { error: 'json_required' } })
  expect((await call(register, ' '.repeat(LIMITS.registrationBytes + 1))).body.error).toBe(
    'registration_too_large',
  )
  expect((await ann.ask('/agents/nope/registration')).body.error).toBe('invalid_agent_id')
  expect((await ann.post()).body.envelope.storedSeq).toBe(1)
})

it('takes its origin from its own names, and never from a request', async () => {
  const { origin } = await startHub()
  const { port } = new URL(origin)
  const hubFor = async (Host) =>
    JSON.parse((await ask(`${origin}/v1/agents/agent_0000000000000000/registration`, { Host })).body).hub
  expect(await hubFor(`localhost:${port}`)).toBe(`http://localhost:${port}`)
  expect(await hubFor('other.example')).toBe(origin)
})

it('gives each address its own requests in each minute', () => {
  const limiter = new ClientLimiter(false)
  const delays = Array.from({ length: LIMITS.requestsPerMinute + 1 }, () =>
    limiter.delayFor({ name: 'a' }, 0),
  )
  expect(delays.slice(-2)).toEqual([0, 60])
  expect(limiter.delayFor({ name: 'b' }, 1)).toBe(0)
  expect(limiter.delayFor({ name: 'a' }, 60_000)).toBe(0)
})

it('believes X-Forwarded-For only from a private neighbour of a proxied gateway', () => {
  const nameOf = (isProxied, remoteAddress) =>
    new ClientLimiter(isProxied).clientOf({
      socket: { remoteAddress },
      headers: { 'x-forwarded-for': 'a, b' },
    }).name
  expect(nameOf(true, '10.0.0.1')).toBe('b')
  expect(nameOf(true, '8.8.8.8')).toBe('8.8.8.8')
  expect(nameOf(false, '::ffff:10.0.0.1')).toBe('10.0.0.1')
})
