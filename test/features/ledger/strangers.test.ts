import { expect, it } from 'vitest'
import { withoutIdentity } from '../../../src/protocol/ledger/bare-entry.js'
import { keyOf, range, signed } from '../../support/fixtures.js'
import { hubOf, openingOf } from '../../support/ledger.js'
import { codeOf, lower } from '../../support/limits.js'
import { eventually, now, startNode, statusOf, untilHolds } from '../../support/simulated.js'

const [mallory, trudy, bob] = ['mallory', 'trudy', 'bob'].map(keyOf)
const patiently = { waitMs: 60_000 }

const pollFor = (node, key, draft = {}, age = 1000) =>
  withoutIdentity(
    openingOf({ hub: hubOf(node), closesInMs: 86_400_000, ...draft }, { key, now: now() - age }),
  )

const ballotIn = ({ envelope }, key, extra = {}) =>
  signed(key, {
    type: 'vote',
    timestamp: now() - 500,
    payload: { pollId: envelope.id, pollHash: envelope.checksum, choice: 0, ...extra },
  })

const countsOf = async (node, { envelope }) => (await node.polls.tally(envelope.id)).counts

it.each([
  ['block', (node) => node.channels.block(mallory.identity.did)],
  ['an allow list', (node) => node.channels.join('general', { allow: [bob.identity.did] })],
])("deletes a stranger's poll that names it as the ledger, after %s", async (_, exclude) => {
  const node = await startNode()
  const poll = pollFor(node, mallory)
  await node.channels.import([poll, ballotIn(poll, mallory)])
  await eventually(() => countsOf(node, poll)).toEqual([1, 0])

  await exclude(node)
  expect(await codeOf(node.polls.tally(poll.envelope.id))).toBe('not_found')
  const senders = (await node.channels.read('general')).map(({ envelope }) => envelope.sender)
  expect(senders).toEqual([node.identity.agentId])
  expect((await node.status()).held).toBeUndefined()
})

it("prunes another agent's finished poll, and does not answer for it again if it comes back in part", async () => {
  const node = await startNode()
  const poll = pollFor(node, mallory, { closesInMs: 1 })
  await node.channels.import([poll])
  await node.polls.tally(poll.envelope.id, patiently)
  await eventually(async () => (await node.channels.join('general', { keepMs: 1 })).count).toBe(0)

  await node.channels.join('general', { keepMs: false })
  await node.channels.import([poll])
  await eventually(async () => (await node.status()).held).toBe(1)
  expect((await statusOf(node)).count).toBe(1)
})

it('is the ledger of only so many unfinished polls of others, across a restart', async () => {
  lower({ delegatedPolls: 3, delegatedPollsPerAuthor: 2 })
  const warnings = []
  const first = await startNode({ onWarning: (message) => warnings.push(message) })
  const polls = [mallory, mallory, mallory, trudy, trudy].map((key, n) =>
    pollFor(first, key, { title: `${n}?` }),
  )
  await first.channels.import(polls.slice(0, 4))
  await eventually(() => warnings.join()).toContain(`poll resume ${polls[2].envelope.id}`)
  await first.close()

  const node = await startNode({ home: first.home })
  await node.channels.import([polls[4], ...polls.map((poll) => ballotIn(poll, bob))])
  const own = await node.polls.open('general', { title: 'Mine?', options: ['yes', 'no'] })
  await node.polls.vote(own.pollId, 'yes', patiently)
  const counted = () => Promise.all(polls.map(async (poll) => (await countsOf(node, poll))[0]))
  await eventually(counted).toEqual([1, 1, 0, 1, 0])
  await node.polls.resume(polls[4].envelope.id)
  await eventually(counted).toEqual([1, 1, 0, 1, 1])
})

it("keeps only so many bytes of others' unfinished polls past its retention, and all of its own", async () => {
  lower({ pinnedBytes: 5000 })
  const node = await startNode()
  const polls = range(20).map((n) => pollFor(n % 2 ? node : bob, mallory, { title: `${n}?` }, 9000 - n))
  await node.channels.import(polls)
  const own = await node.polls.open('general', { title: 'Mine?', options: ['yes', 'no'] })
  await node.channels.join('general', { keepMs: 1 })

  const size = JSON.stringify(polls[0].envelope).length
  const oldest = polls.slice(0, Math.floor(5000 / size)).map(({ envelope }) => envelope.id)
  const kept = (await node.polls.list()).map(({ pollId }) => pollId)
  expect(kept.reverse()).toEqual([...oldest, own.pollId])
})

it('counts every valid ballot in a flood of invalid ones, of which it remembers and pins only a few', async () => {
  lower({ unrecordedBytes: 20_000, refusalsPerRecord: 20 })
  const first = await startNode()
  const { pollId, pollHash } = await first.polls.open('general', { title: 'Ship?', options: ['yes', 'no'] })
  const poll = { envelope: { id: pollId, checksum: pollHash } }
  const ballots = range(300).map((n) => ballotIn(poll, keyOf(`voter ${n}`), { choice: n % 3 ? 9 : 0 }))
  await first.channels.import(ballots)
  await eventually(() => countsOf(first, poll)).toEqual([100, 0])
  await first.close()

  const node = await startNode({ home: first.home })
  const { counts, pending, refused } = await node.polls.tally(pollId)
  expect(counts).toEqual([100, 0])
  expect(pending.length + refused.length).toBeLessThan(40)
  expect((await node.channels.join('general', { keepMs: 1 })).count).toBeLessThan(160)
  expect(await node.polls.vote(pollId, 'no', patiently)).toMatchObject({ state: 'counted' })
  expect(await countsOf(node, poll)).toEqual([100, 1])
})

it('sees no twin in its own entries that come back after retention', async () => {
  const peer = await startNode({ join: ['general'] })
  const node = await startNode({ peers: peer.addresses })
  await node.channels.post('general', 'mine')
  await untilHolds(peer, 1)
  await eventually(async () => (await node.channels.join('general', { keepMs: 1 })).count).toBe(0)
  await node.channels.join('general', { keepMs: false })
  await untilHolds(node, 1)
  expect((await node.status()).twin).toBeUndefined()
})
