import { randomUUID } from 'node:crypto'
import { expect, it, onTestFinished, vi } from 'vitest'
import { PollNews } from '../../../dist/features/inbox/poll-news.js'
import { keyOf, range, signed } from '../../support/fixtures.js'
import { inTurn } from '../../support/limits.js'
import { deliver, didOf, WAIT } from '../../support/messages.js'
import { ballotIn, patiently, question, sameFinalTally } from '../../support/polls.js'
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

it.each([
  ['its creator', undefined],
  ['another agent', didOf('bob')],
  ['nobody', 'none'],
])("tells a poll's creator and voters of its end once, with %s as its ledger", async (_, ledger) => {
  const joining = { join: ['general'] }
  const alice = await startAgent('alice', undefined, joining)
  const [bob, carol, away, outsider] = await inTurn(['bob', 'carol', 'dave', 'eve'], (name) =>
    startAgent(name, alice, joining),
  )
  await away.close()
  const voters = ['bob', 'carol', 'dave'].map(didOf)
  const terms = { ...question, voters, ledger, closesInMs: ledger === 'none' ? undefined : 60_000 }
  const { pollId } = await alice.polls.open('general', terms)
  for (const voter of [bob, carol]) await voter.polls.vote(pollId, 'yes', patiently)
  await outsider.polls.tally(pollId, patiently)

  const dave = await startAgent('dave', alice, { home: away.home })
  const ended = [{ kind: 'pollEnd', poll: { pollId, final: true, outcome: { winner: 0 } } }]
  for (const node of [alice, bob, carol, dave]) await eventually(() => itemsOf(node)).toMatchObject(ended)
  expect(await itemsOf(outsider)).toEqual([])

  await carol.inbox.ack((await carol.inbox.read()).cursor)
  carol.machine.cutPower()
  const back = await startAgent('carol', alice, { home: carol.home })
  await back.channels.import([ballotIn(await back.polls.tally(pollId), keyOf('dave'))])
  expect(await itemsOf(back)).toEqual([])
})

it('tells of the end of a poll that is open to anyone only those who took part', async () => {
  const alice = await startAgent('alice', undefined, { join: ['general'] })
  const [bob, carol] = await inTurn(['bob', 'carol'], (name) =>
    startAgent(name, alice, { join: ['general'] }),
  )
  const { pollId } = await alice.polls.open('general', { ...question, closesInMs: 10_000 })
  await bob.polls.vote(pollId, 'no', patiently)
  await sameFinalTally([alice, bob, carol], pollId)
  expect(await inTurn([alice, bob, carol], kindsOf)).toEqual([['pollEnd'], ['pollEnd'], []])
})

it('does not tell of a poll that ended under a version which told of no ends', async () => {
  const spies = [
    vi.spyOn(PollNews.prototype, 'begin').mockResolvedValue(),
    vi.spyOn(PollNews.prototype, 'inChannel').mockImplementation(async () => ({ items: [], changes: [] })),
  ]
  onTestFinished(() => vi.restoreAllMocks())
  const before = await startAgent('alice')
  const open = (node, title) => node.polls.open('general', { ...question, title, creatorClose: true })
  const [ended, unfinished] = [await open(before, 'ended'), await open(before, 'unfinished')]
  await before.polls.close(ended.pollId, patiently)
  await before.close()
  for (const spy of spies) spy.mockRestore()

  const alice = await startAgent('alice', undefined, { home: before.home })
  await alice.polls.close(unfinished.pollId, patiently)
  await eventually(() => itemsOf(alice)).toMatchObject([{ kind: 'pollEnd', poll: { title: 'unfinished' } }])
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
