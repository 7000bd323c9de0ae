import { expect, it } from 'vitest'
import { ClientLimiter } from '../../dist/gateway/client-limiter.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { keyOf, nested, range, signed } from '../support/fixtures.js'
import { ask } from '../support/http.js'
import {
  ballotIn,
  call,
  eventsOf,
  outcomeOf,
  pollOn,
  socketTo,
  startHub,
  startHubAs,
  TASK,
  userOf,
} from '../support/hub.js'
import { lower } from '../support/limits.js'
import { startAgent } from '../support/mail.js'
import { simulation, sleep } from '../support/simulated.js'
import { describeVectors } from '../support/vectors.js'

const MESSAGES = '/v1/channels/general/messages'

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

it('shows public channels as pages, in which a post stays text', async () => {
  const hub = await startHub()
  const message = '<script>alert(1)</script>\n```\n# [link](http://127.0.0.1/)'
  await (await userOf(hub, 'ann')).post({ payload: { message } })
  await hub.channels.import([signed(keyOf('ben'), { channel: 'vault-x' })])
  const group = await hub.groups.create('plans')
  const page = async (path, headers) => (await fetch(hub.origin + path, { headers })).text()

  const html = await page('/channels/general/')
  expect(html).toContain('&lt;script&gt;alert(1)')
  expect(html).not.toContain('<script')
  expect(html).toContain('href="/channels/general/1/"')
  const markdown = await page('/channels/general/1/index.md')
  expect(markdown).toContain(`\`\`\`\`text\n${message}\n\`\`\`\``)
  expect(await page('/channels/general/1/', { Accept: 'text/markdown' })).toBe(markdown)
  expect(await page('/')).not.toMatch(/vault-x|group-/)
  expect(await call(`${hub.origin}/channels/${group.channel}/`)).toMatchObject({ status: 404 })
  for (const path of ['/channels/vault-x/', '/channels/general/2/', '/v1/mail', '/metrics'])
    expect(await call(hub.origin + path)).toMatchObject({ status: 404 })
})

it('streams a channel that does not exist yet', async () => {
  const hub = await startHub()
  const stream = await fetch(`${hub.origin}/v1/channels/later/stream`)
  const socket = await socketTo(`${hub.origin}/v1/channels/later/ws`)
  await expect.poll(() => socket.frames).toHaveLength(1)
  const { envelope } = (await (await userOf(hub, 'ann')).post({ channel: 'later' })).body
  expect(JSON.parse((await eventsOf(stream, 1))[0].data)).toEqual(envelope)
  await expect.poll(() => socket.frames[1]?.data).toEqual(envelope)
})

it('grants one of many claims at once, and lets a mesh agent take a task made over HTTP', async () => {
  const hub = await startHub()
  const users = await Promise.all(range(8).map((n) => userOf(hub, `user ${'abcdefgh'[n]}`)))
  const { task } = (await users[0].act('create', '-', TASK)).body
  const claims = await Promise.all(users.map((user) => user.act('claim', task.id)))
  expect(claims.map(({ status }) => status).sort()).toEqual([200, ...range(7).map(() => 400)])

  const other = (await users[0].act('create', '-', { ...TASK, title: 'Another' })).body.task
  const worker = await startAgent('worker', hub, { join: ['task-bounties'] })
  await worker.tasks.claim(other.id, { waitMs: 90_000 })
  await worker.tasks.submit(other.id, 'done', { waitMs: 90_000 })
  expect((await users[0].ask('/tasks?status=completed')).body.tasks).toMatchObject([
    { id: other.id, claimedBy: worker.identity.agentId, resultPayload: 'done' },
  ])
})

it('takes so many ballots of such a size, and can close a full poll', async () => {
  lower({ hubBallots: 1 })
  const hub = await startHub()
  const [ann, ben] = [await userOf(hub, 'ann'), await userOf(hub, 'ben')]
  const poll = (await ann.post(pollOn(hub, [ann.agentId, ben.agentId]))).body.envelope
  const voteOf = async (bytes) => {
    const { type, payload } = ballotIn(poll, 0)
    const ballot = (pad) => ann.sign({ type, payload: { ...payload, pad } })
    return outcomeOf(await ann.send(ballot('x'.repeat(bytes - JSON.stringify(ballot('')).length))))
  }
  expect(await voteOf(LIMITS.hubBallotBytes + 1)).toBe('409 invalid_payload')
  expect(await voteOf(LIMITS.hubBallotBytes)).toBe('200')
  expect(outcomeOf(await ben.post(ballotIn(poll, 0)))).toBe('409 record_full')
  const payload = { kind: 'close', pollId: poll.id, pollHash: poll.checksum }
  expect(outcomeOf(await ann.post({ type: 'poll', payload }))).toBe('200')
})

it('gives each address its own requests in each minute', async () => {
  simulation()
  const limiter = new ClientLimiter(false)
  await sleep(999)
  const delays = range(LIMITS.requestsPerMinute + 1).map(() => limiter.delayFor({ name: 'a' }))
  // A request counts until a minute after the end of its second.
  expect(delays.slice(-2)).toEqual([0, 61])
  expect(limiter.delayFor({ name: 'b' })).toBe(0)
  await sleep(60_000)
  expect(limiter.delayFor({ name: 'a' })).toBe(1)
  await sleep(1)
  expect(limiter.delayFor({ name: 'a' })).toBe(0)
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

/** These come from a clock, or are the hub's own words. Its totals count itself, and the entries of its tasks. */
const FREE = /At$|^timestamp$|^(?:warning|message|note|node|title|topic|total_agents|total_messages)$/

/** What `ours` must match: the same members and values, with only the type kept of a free one. */
function patternOf(value, name = '') {
  if (Array.isArray(value)) return value.map((item) => patternOf(item))
  if (value === null) return null
  if (typeof value === 'object')
    return Object.fromEntries(Object.entries(value).map(([each, child]) => [each, patternOf(child, each)]))
  return FREE.test(name) ? expect.any(value.constructor) : value
}

describeVectors('swarmrelay/http-exchanges.json', ({ hub, exchanges }) => {
  it('answers each recorded exchange as the reference did', async () => {
    const origin = await startHubAs(hub, exchanges[1].request.issuedAt)
    let stream: Response | undefined
    for (const [index, { step, path, request, status, response }] of exchanges.entries()) {
      if (!response) {
        stream = await fetch(origin + path)
        continue
      }
      const type = step.endsWith('wrong content type') ? 'text/plain' : undefined
      const answer = await call(origin + path, request, type)
      const expected = step.endsWith('replay the same ballot')
        ? { status: 200, body: { ...exchanges[index - 1].response, alreadyStored: true } }
        : { status, body: patternOf(response) }
      expect(answer, `${index} ${step}`).toEqual(expected)
    }
    const recorded = exchanges
      .find(({ responseText }) => responseText)
      .responseText.match(/data: (.*"id".*)/)[1]
    const [{ id, event, data }] = await eventsOf(stream, 1)
    expect([id, event, JSON.parse(data)]).toEqual(['3', 'envelope', JSON.parse(recorded)])
  })
})
