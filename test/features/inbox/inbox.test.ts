import { randomUUID } from 'node:crypto'
import { expect, it } from 'vitest'
import { keyOf, range, signed } from '../../support/fixtures.js'
import { deliver, didOf, WAIT } from '../../support/messages.js'
import { eventually, untilHolds } from '../../support/simulated.js'
import { startAgent } from '../../support/simulated-mail.js'

const ALICE = keyOf('alice').identity
const fromEve = (payload, fields) => signed(keyOf('eve'), { payload, ...fields })
const itemsOf = async (node) => (await node.inbox.read()).items
const kindsOf = async (node) => (await itemsOf(node)).map(({ kind }) => kind)

it('finds replies however the id is spelt, and mentions only as whole words', async () => {
  const alice = await startAgent('alice')
  const { id } = (await alice.channels.post('general', { message: `I am ${ALICE.agentId}` })).envelope
  await alice.channels.post('general', { message: 'and another thing' }, { replyTo: id })
  const other = fromEve({ message: 'mine' })
  const expected = [
    ['reply', fromEve({ inReplyTo: id, message: ALICE.agentId })],
    ['reply', fromEve({ inReplyTo: `urn:uuid:${id.toUpperCase()}` })],
    ['reply', fromEve({ replyToId: id })],
    ['mention', fromEve({ message: `first line\n${ALICE.agentId}, look` })],
    ['mention', fromEve([{ to: ALICE.did }])],
  ]
  const idle = [
    other,
    fromEve({ inReplyTo: other.envelope.id }),
    fromEve({ inReplyTo: id }, { channel: 'elsewhere' }),
    fromEve({ message: 'unsigned' }, { replyToId: id }),
    fromEve({ message: `${ALICE.agentId}0 x${ALICE.agentId}` }),
  ]
  await alice.channels.import([...idle, ...expected.map(([, entry]) => entry)])
  expect(await itemsOf(alice)).toMatchObject(expected.map(([kind, entry]) => ({ kind, entry })))
})

it('finds a reply that arrived before the post of a restored key', async () => {
  const alice = await startAgent('alice')
  const id = randomUUID()
  await alice.channels.import([fromEve({ inReplyTo: id })])
  expect(await kindsOf(alice)).toEqual([])
  await alice.channels.import([signed(keyOf('alice'), { id: `urn:uuid:${id}`, timestamp: 1 })])
  expect(await kindsOf(alice)).toEqual(['reply'])
})

it('neither drops nor repeats an item when the power fails', async () => {
  let alice = await startAgent('alice')
  for (const round of range(3)) {
    await alice.channels.import(range(4).map((index) => fromEve([ALICE.agentId, 4 * round + index + 1])))
    if (round === 1) await alice.inbox.ack((await alice.inbox.read({ limit: 2 })).cursor)
    alice.machine.cutPower()
    alice = await startAgent('alice', undefined, { home: alice.home })
  }
  const items = (await itemsOf(alice)).map(({ cursor, entry }) => [cursor, entry.envelope.payload[1]])
  expect(items).toEqual(range(10).map((index) => [index + 3, index + 3]))
})

it('holds mail for as long as it is unread', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  for (const text of ['one', 'two', 'three']) await deliver(bob, ALICE.did, text)
  expect(await alice.inbox.read({ limit: 2 })).toMatchObject({ cursor: 2, more: true })
  await alice.mail.ack('#2')
  await alice.inbox.ack(1)
  expect(await alice.inbox.read()).toMatchObject({ items: [{ mail: { content: 'three' } }], more: false })
  expect(await alice.mail.list({ unread: true })).toMatchObject([{ content: 'three' }])
})

it('holds a poll only while it awaits the vote of this agent', async () => {
  const alice = await startAgent('alice', undefined, { join: ['general'] })
  const bob = await startAgent('bob', alice)
  const open = (title, terms) =>
    bob.polls.open('general', { title, options: ['a', 'b'], creatorClose: true, ...terms })
  await open('for others', { voters: [bob.identity.did, didOf('carol')] })
  const listed = await open('listed', { voters: [ALICE.did, bob.identity.did], revote: 'latest' })
  const anyone = await open('anyone')
  await untilHolds(alice, 3)
  const titles = async (node) => (await itemsOf(node)).map(({ poll }) => poll.title).sort()
  expect(await titles(alice)).toEqual(['anyone', 'listed'])
  expect(await titles(bob)).toEqual(['for others', 'listed'])
  await alice.polls.vote(listed.pollId, 'a', WAIT)
  expect(await titles(alice)).toEqual(['anyone'])
  await bob.polls.close(anyone.pollId)
  await eventually(() => titles(alice)).toEqual([])
})

it("tells a task's creator and claimant of each change once, and nobody else", async () => {
  const alice = await startAgent('alice')
  const [bob, carol] = [
    await startAgent('bob', alice, { join: ['general'] }),
    await startAgent('carol', alice, { join: ['general'] }),
  ]
  const { id } = await alice.tasks.create('general', { title: 'Build', description: 'It all.' })
  expect(await kindsOf(alice)).toEqual([])
  await bob.tasks.claim(id, WAIT)
  const claimed = await alice.inbox.read()
  expect(claimed.items).toMatchObject([{ task: { status: 'claimed' } }])
  await bob.tasks.submit(id, 'done', WAIT)
  expect(await kindsOf(alice)).toEqual(['task'])
  await alice.inbox.ack(claimed.cursor)
  await carol.tasks.show(id, WAIT)
  for (const node of [alice, bob])
    expect(await itemsOf(node)).toMatchObject([{ task: { status: 'completed' } }])
  expect(await kindsOf(carol)).toEqual([])
})
