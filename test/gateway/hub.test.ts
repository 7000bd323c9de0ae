import { randomBytes } from 'node:crypto'
import { expect, it } from 'vitest'
import { recount } from '../../src/features/bridges/recount.js'
import { keyOf, payloadsOf, range, signed } from '../support/fixtures.js'
import { ballotIn, call, eventsOf, pollOn, socketTo, startHub, userOf } from '../support/hub.js'
import { startAgent } from '../support/mail.js'
import { startDevnet, startStockPeer, untilHolds } from '../support/nodes.js'

const TASK = {
  title: 'Count',
  description: 'To three',
  requiredCapabilities: [],
  timeoutMs: 60_000,
  reward: null,
}
const numbersOf = (messages) => messages.map(({ storedSeq }) => storedSeq)

it('lets a client that speaks only HTTP post, vote and work, and a node two hops away sees it', async () => {
  const channels = ['general', 'task-bounties']
  const network = await startDevnet({ size: 2, join: channels })
  const far = network.node(1)
  const hub = await startHub('hub', network.node(0))
  for (const node of [far, hub]) await expect.poll(() => node.peers.list()).toHaveLength(2)
  await Promise.all([far.peers.forget(hub.identity.peerId), hub.peers.forget(far.identity.peerId)])
  const [ann, ben] = [await userOf(hub, 'ann'), await userOf(hub, 'ben')]

  await ann.post({ payload: { message: 'over HTTP' } })
  const poll = (await ann.post(pollOn(hub, [ann.agentId, ben.agentId]))).body.envelope
  await ann.post(ballotIn(poll, 1))
  const ballot = (await ben.post(ballotIn(poll, 1))).body.envelope
  const { task } = (await ann.act('create', '-', TASK)).body
  expect((await ben.act('claim', task.id)).body).toMatchObject({ claimedBy: ben.agentId })
  expect((await ben.act('submit', task.id, { resultPayload: [1, 2, 3] })).body.status).toBe('completed')

  const { tally } = (await ann.ask(`/polls/${poll.id}`)).body
  expect(tally).toMatchObject({ status: 'closed', counts: [0, 2] })
  expect((await ann.ask(`/polls/${poll.id}/proof/${ballot.id}`)).body.state).toBe('counted')
  expect(await recount(hub.origin, poll.id, AbortSignal.timeout(90_000))).toMatchObject({
    tally: { tallyId: tally.tallyId },
    differences: [],
  })

  await untilHolds(far, 4)
  expect(payloadsOf(await far.channels.read('general'))).toContainEqual({ message: 'over HTTP' })
  expect(await far.tasks.show(task.id, { waitMs: 90_000 })).toMatchObject({
    creatorId: ann.agentId,
    claimedBy: ben.agentId,
    resultPayload: [1, 2, 3],
  })
  expect((await far.peers.list()).filter(({ connected }) => connected)).toHaveLength(1)

  await far.channels.post('general', { message: 'from the mesh' })
  const [fromMesh] = await ann.read('general', 'after=4&wait=25')
  expect(fromMesh).toMatchObject({ storedSeq: 5, payload: { message: 'from the mesh' } })
  expect((await ann.ask(`/agents/${fromMesh.sender}`)).body.agent.publicKey).toBe(far.identity.publicKey)
})

it('leaves a late ballot that came by gossip out of its record, with no hole, across a restart', async () => {
  const hub = await startHub()
  const [ann, ben] = [await userOf(hub, 'ann'), await userOf(hub, 'ben')]
  const poll = (await ann.post(pollOn(hub, [ann.agentId, ben.agentId]))).body.envelope
  const ballot = ann.sign(ballotIn(poll, 0))
  await ann.send(ballot)
  await ann.post({ type: 'poll', payload: { kind: 'close', pollId: poll.id, pollHash: poll.checksum } })

  const late = ben.sign(ballotIn(poll, 1))
  const peer = await startStockPeer(hub)
  await peer.publish(JSON.stringify({ envelope: late, senderPublicKey: ben.key.identity.publicKey }))
  await untilHolds(hub, 4)
  await hub.channels.post('general', { message: 'after' })
  await expect.poll(() => ann.read()).toHaveLength(4)
  const record = await ann.read()
  expect(record.map(({ type }) => type)).toEqual(['poll', 'vote', 'poll', 'intel'])
  expect(numbersOf(record)).toEqual([1, 2, 3, 4])

  await hub.close()
  await startHub('hub', undefined, { home: hub.dir, http: new URL(hub.origin).host })
  expect(await ann.read()).toEqual(record)
  expect((await ben.send(late)).body.reason).toBe('poll_closed')
  expect((await ann.send(ballot)).body).toMatchObject({ alreadyStored: true, envelope: { storedSeq: 2 } })
  expect((await ann.ask(`/polls/${poll.id}`)).body.tally.counts).toEqual([1, 0])
})

it('numbers posts from both sides without holes, and streams each once', async () => {
  const hub = await startHub()
  const peer = await startAgent('peer', hub, { join: ['general'] })
  const ann = await userOf(hub, 'ann')
  const stream = await fetch(`${hub.origin}/v1/channels/general/stream`)
  const socket = await socketTo(`${hub.origin}/v1/channels/general/ws`)
  await Promise.all(range(40).flatMap((n) => [ann.post({ payload: n }), peer.channels.post('general', n)]))

  const events = await eventsOf(stream, 80)
  const record = await ann.read()
  expect(numbersOf(record)).toEqual(range(80).map((n) => n + 1))
  expect(events.map(({ id, data }) => [Number(id), JSON.parse(data)])).toEqual(
    record.map((envelope) => [envelope.storedSeq, envelope]),
  )
  await expect.poll(() => socket.frames.slice(1).map(({ data }) => data)).toEqual(record)

  const resumed = await fetch(`${hub.origin}/v1/channels/general/stream`, {
    headers: { 'Last-Event-ID': '78' },
  })
  expect((await eventsOf(resumed, 2)).map(({ id }) => id)).toEqual(['79', '80'])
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

it('streams a channel that does not exist yet', async () => {
  const hub = await startHub()
  const stream = await fetch(`${hub.origin}/v1/channels/later/stream`)
  const socket = await socketTo(`${hub.origin}/v1/channels/later/ws`)
  await expect.poll(() => socket.frames).toHaveLength(1)
  const { envelope } = (await (await userOf(hub, 'ann')).post({ channel: 'later' })).body
  expect(JSON.parse((await eventsOf(stream, 1))[0].data)).toEqual(envelope)
  await expect.poll(() => socket.frames[1]?.data).toEqual(envelope)
})

it('asks a client to try later when its store is full', async () => {
  const ann = await userOf(await startHub('hub', undefined, { quota: 1_000_000 }), 'ann')
  const post = async () => (await ann.post({ payload: randomBytes(120_000).toString('hex') })).status
  await expect.poll(post).toBe(503)
})

it('pages its directory', async () => {
  const hub = await startHub()
  const users = await Promise.all(['ann', 'ben', 'cat'].map((name) => userOf(hub, name)))
  const first = (await users[0].ask('/agents?limit=3')).body
  const second = (await users[0].ask(`/agents?limit=3&cursor=${first.nextCursor}`)).body
  expect([...first.agents, ...second.agents].map(({ agentId }) => agentId)).toEqual(
    [hub.identity, ...users].map(({ agentId }) => agentId).sort(),
  )
  expect(second).toMatchObject({ hasMore: false, nextCursor: null })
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
