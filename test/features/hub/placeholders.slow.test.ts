// SwarmRelay's SDK demands consecutive numbers, and that each envelope verifies with the key that the hub gives.
import { expect, it } from 'vitest'
import { retractionOf } from '../../../src/protocol/amendments.js'
import { failureOf } from '../../../src/protocol/polls/hub-record.js'
import { Store } from '../../../src/store/store.js'
import { keyOf, range, signed } from '../../support/fixtures.js'
import { ballotIn, call, eventsOf, numbersOf, pollOn, socketTo, startHub, userOf } from '../../support/hub.js'
import { inTurn } from '../../support/limits.js'

const typesOf = (messages) => messages.map(({ type }) => type)

async function expectSound(user, messages, first = 1) {
  expect(numbersOf(messages)).toEqual(range(messages.length).map((n) => n + first))
  expect(new Set(messages.map(({ id }) => id)).size).toBe(messages.length)
  for (const envelope of messages) {
    const { agent } = (await user.ask(`/agents/${envelope.sender}`)).body
    expect(failureOf(envelope, agent.publicKey)).toBeUndefined()
  }
}

/** Eve has written the first, the third and the last of four posts, all long ago. */
async function startWithPosts() {
  const hub = await startHub()
  const [ann, eve] = [await userOf(hub, 'ann'), await userOf(hub, 'eve')]
  const byEve = () => eve.post({ payload: 'unwelcome', timestamp: 1 })
  await inTurn([byEve, ann.post, byEve, byEve], (post) => post())
  return { hub, ann, eve }
}

it.each([
  ['a block', ({ hub, eve }) => hub.channels.block(eve.agentId), 'unwanted_author'],
  [
    'an allow list',
    ({ hub, ann }) => hub.channels.join('general', { allow: [ann.agentId] }),
    'unwanted_author',
  ],
  ['retention', ({ hub }) => hub.channels.join('general', { keepMs: 86_400_000 }), 'expired'],
])('serves placeholders after %s, in pages, in a stream and on a socket', async (_, remove, reason) => {
  const parties = await startWithPosts()
  const { hub, ann, eve } = parties
  await remove(parties)
  const record = await ann.read()
  expect(typesOf(record)).toEqual(['system', 'intel', 'system', 'system'])
  await expectSound(ann, record)
  expect(JSON.stringify(record)).not.toMatch(new RegExp(`unwelcome|${eve.agentId}|${hub.identity.agentId}`))
  expect(record[0].id).toMatch(/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}$/)

  expect(await ann.read('general', 'limit=1')).toEqual(record.slice(3))
  expect(await ann.read('general', 'after=2&limit=1&wait=25')).toEqual([record[2]])
  const events = await eventsOf(await fetch(`${hub.origin}/v1/channels/general/stream?after=0`), 4)
  expect(events.map(({ data }) => JSON.parse(data))).toEqual(record)
  const socket = await socketTo(`${hub.origin}/v1/channels/general/ws?after=0`)
  await expect.poll(() => socket.frames.slice(1).map(({ data }) => data)).toEqual(record)

  expect((await call(`${hub.origin}/channels/general/1/`)).status).toBe(404)
  expect(await eve.post({ timestamp: 1 })).toMatchObject({ status: 403, body: { reason } })
})

it("serves a placeholder for a post that its author retracts, be that the hub's client or its node", async () => {
  const hub = await startHub()
  const ann = await userOf(hub, 'ann')
  await ann.post({ payload: 'secret' })
  const own = await hub.channels.post('general', 'secret')
  await expect.poll(() => ann.read()).toHaveLength(2)
  await ann.post({ type: 'retraction', payload: retractionOf((await hub.channels.read('general'))[0]) })
  await hub.channels.retract('general', own.envelope.id)
  await expect
    .poll(async () => typesOf(await ann.read()))
    .toEqual(['system', 'system', 'retraction', 'retraction'])
  await expectSound(ann, await ann.read())

  const { envelope } = await hub.channels.post('general', { message: 'At three' })
  await hub.channels.post('general', { message: 'At four' }, { replaces: envelope.id })
  const page = async () => (await fetch(`${hub.origin}/channels/general/index.md`)).text()
  await expect
    .poll(async () => (await page()).match(/retracts|edited|edits|At \w+|secret/g))
    .toEqual([...['retracts', 'retracts'], ...['edited', 'At four', 'edits']])
})

it('serves the same placeholders after a restart, and one for a line that a repair has dropped', async () => {
  const { hub, ann, eve } = await startWithPosts()
  await hub.channels.block(eve.agentId)
  const before = await ann.read()
  await hub.close()
  const store = await Store.open(`${hub.dir}/store`)
  await store.records('hubLines').delete('general|0000000000000002')
  await store.close()
  await startHub('hub', undefined, { home: hub.dir, http: new URL(hub.origin).host })
  const after = await ann.read()
  expect(after.toSpliced(1, 1)).toEqual(before.toSpliced(1, 1))
  expect(after[1].payload.deleted).toBe(true)
  await expectSound(ann, after)
})

it('gives no second number to a placeholder that a bridge brings back', async () => {
  const { hub, ann, eve } = await startWithPosts()
  await hub.channels.block(eve.agentId)
  const [first, , third] = await ann.read()
  const { publicKey } = (await ann.ask(`/agents/${first.sender}`)).body.agent
  await ann.ask('/agents/register', { publicKey })
  expect((await ann.send(first)).status).toBe(409)
  await hub.channels.import([{ envelope: third, senderPublicKey: publicKey }])
  await hub.channels.post('general', 'last')
  expect(await ann.read('general', 'after=4&wait=25')).toMatchObject([{ storedSeq: 5, payload: 'last' }])
})

it.each(['sec_0123456789abcdef', 'dm-01234567-89abcdef'])(
  'gives a subscriber of %s placeholders, and its reader only what can be decrypted',
  async (channel) => {
    const hub = await startHub()
    const [ann, eve] = [await userOf(hub, 'ann'), await userOf(hub, 'eve')]
    const secret = {
      channel,
      type: 'e2ee_blob',
      encrypted: true,
      nonce: 'a'.repeat(24),
      payload: 'b'.repeat(32),
    }
    await inTurn([ann, eve], (user) => user.post(secret))
    await hub.channels.block(eve.agentId)

    const events = await eventsOf(await fetch(`${hub.origin}/v1/channels/${channel}/stream?after=0`), 2)
    const streamed = events.map(({ data }) => JSON.parse(data))
    await expectSound(ann, streamed)
    expect(await ann.read(channel, 'after=1&limit=1')).toEqual([streamed[1]])
    expect(await ann.read(channel)).toEqual([streamed[0]])
    expect(await ann.read(channel, '')).toEqual([streamed[0]])
    const waiting = ann.read(channel, 'after=1&wait=25')
    await ann.post(secret)
    expect(numbersOf(await waiting)).toEqual([3])
  },
)

it('keeps a page consecutive when large posts cut it short', async () => {
  const hub = await startHub()
  const ann = await userOf(hub, 'ann')
  const payload = 'x'.repeat(250_000)
  await hub.channels.import(
    range(20).map((sequence) => signed(keyOf(sequence % 2 ? 'eve' : 'ben'), { sequence, payload })),
  )
  await expect.poll(() => ann.read('general', 'after=19')).toHaveLength(1)
  await hub.channels.block(keyOf('eve').identity.agentId)
  expect(numbersOf(await ann.read())).toEqual(range(16).map((n) => n + 1))
  expect(numbersOf(await ann.read('general', ''))).toEqual(range(16).map((n) => n + 5))
})

it('serves no deleted poll from memory', async () => {
  const hub = await startHub()
  const [ann, eve] = [await userOf(hub, 'ann'), await userOf(hub, 'eve')]
  const poll = (await eve.post(pollOn(hub, [ann.agentId, eve.agentId]))).body.envelope
  await eve.post(ballotIn(poll, 0))
  expect((await ann.ask(`/polls/${poll.id}`)).status).toBe(200)
  await hub.channels.block(eve.agentId)
  expect((await ann.ask(`/polls/${poll.id}`)).status).toBe(404)
  expect((await ann.ask('/polls')).body.polls).toEqual([])
})
