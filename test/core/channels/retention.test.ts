import { expect, it } from 'vitest'
import { keyOf, payloadsOf, range, signed } from '../../support/fixtures.js'
import { eventually, now, sleep, startNode, statusOf, untilHolds } from '../../support/simulated.js'

const DAY = 86_400_000
const [alice, mallory] = ['alice', 'mallory'].map(keyOf)
const dated = (key, sequence, age, payload = `post ${sequence}`) =>
  signed(key, { id: `${key.identity.agentId}-${sequence}`, sequence, timestamp: now() - age, payload })

async function syncBytes(node) {
  return (await node.metrics())
    .match(/^rookery_sync_bytes_total.* (\d+)$/gm)
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
}

async function afterNextSync(node) {
  const asked = now()
  await node.channels.join('general', { keepMs: (await statusOf(node)).keepMs ?? false })
  await eventually(async () => (await statusOf(node)).lastSync).toBeGreaterThan(asked)
}

it('prunes by age, fetches nothing older, keeps cursors, and refills when the rule is lifted', async () => {
  const archive = await startNode()
  await archive.channels.import(range(400).map((n) => dated(alice, n, n < 300 ? 10 * DAY : 1000)))
  const node = await startNode({ peers: archive.addresses, join: ['general'] })
  await untilHolds(node, 400)

  expect(await node.channels.join('general', { keepMs: 7 * DAY })).toMatchObject({
    count: 100,
    keepMs: 7 * DAY,
  })
  expect(
    (await node.channels.read('general', { after: 17, limit: 2 })).map(({ storedSeq }) => storedSeq),
  ).toEqual([301, 302])
  expect(await node.channels.read('general', { limit: 500 })).toHaveLength(100)
  expect(await node.channels.search('post', { limit: 200 })).toHaveLength(100)
  expect((await node.channels.import([dated(alice, 400, 8 * DAY)])).refused).toMatchObject([
    { reason: 'expired' },
  ])

  const before = await syncBytes(node)
  await afterNextSync(node)
  expect((await syncBytes(node)) - before).toBeLessThan(15_000)
  expect((await node.status()).refused).toEqual({})
  expect((await statusOf(archive)).count).toBe(400)

  await node.channels.join('general', { keepMs: false })
  await untilHolds(node, 400)
  expect((await statusOf(node)).digest).toBe((await statusOf(archive)).digest)
})

it('keeps an open poll whole however old it is, and prunes one that is over', async () => {
  const ledger = await startNode({ join: ['general'] })
  const node = await startNode({ peers: ledger.addresses, join: ['general'] })
  const [open, over] = await Promise.all(
    ['Open?', 'Over?'].map((title) =>
      ledger.polls.open('general', { title, options: ['yes', 'no'], creatorClose: true }),
    ),
  )
  await ledger.channels.post('general', 'chatter')
  for (const { pollId } of [open, over]) await ledger.polls.vote(pollId, 'yes')
  await ledger.polls.close(over.pollId)
  await eventually(async () => (await statusOf(node)).digest).toBe((await statusOf(ledger)).digest)
  await eventually(async () => (await node.polls.tally(over.pollId)).final).toBe(true)

  await sleep(5)
  for (const each of [node, ledger]) await each.channels.join('general', { keepMs: 1 })
  expect((await node.polls.tally(open.pollId)).counts).toEqual([1, 0])
  await expect(node.polls.tally(over.pollId)).rejects.toMatchObject({ code: 'not_found' })
  expect(await node.channels.search('chatter')).toEqual([])
  expect((await ledger.polls.tally(over.pollId)).final).toBe(true)
})

it('blocks an author without fetching its entries again, across a restart, until it is unblocked', async () => {
  const other = await startNode()
  await other.channels.import(range(60).map((n) => dated(n % 2 ? alice : mallory, n, 1000)))
  const first = await startNode({ peers: other.addresses, join: ['general'] })
  await untilHolds(first, 60)
  const { agentId, did } = mallory.identity
  expect(await first.channels.block(did)).toEqual({ agentId, removed: 30 })
  await first.close()

  await other.channels.import([dated(mallory, 60, 0), dated(alice, 61, 0)])
  const node = await startNode({ home: first.home })
  await untilHolds(node, 31)
  await eventually(async () => (await statusOf(node)).digest).toBe((await statusOf(other)).digest)
  expect(await node.channels.blocked()).toEqual([agentId])
  expect((await node.status()).refused).toEqual({ unwanted_author: 1 })
  expect((await node.channels.read('general')).filter(({ envelope }) => envelope.sender === agentId)).toEqual(
    [],
  )

  // A newcomer that has only this node for a source gets the rest, and is not held up by the tombstones.
  await other.close()
  const newcomer = await startNode({ peers: node.addresses, join: ['general'] })
  await untilHolds(newcomer, 31)

  await startNode({ home: other.home })
  await node.channels.unblock(agentId)
  await untilHolds(node, 62)
  await expect(node.channels.block(node.identity.did)).rejects.toMatchObject({ code: 'invalid_input' })
})

it('keeps only allowed authors and itself, from the first sync on, and a follower waits past what was deleted', async () => {
  const other = await startNode()
  await other.channels.import([dated(alice, 0, 9, 'welcome'), dated(mallory, 0, 8, 'spam')])
  const node = await startNode({ peers: other.addresses })
  await node.channels.join('general', { allow: [alice.identity.agentId] })
  await node.channels.post('general', 'mine')
  await untilHolds(other, 3)
  expect(payloadsOf(await node.channels.read('general'))).toEqual(['welcome', 'mine'])

  await node.channels.join('general', { allow: false })
  await untilHolds(node, 3)
  await node.channels.block(mallory.identity.agentId)
  const next = node.channels.follow('general', { after: 2 }).next()
  await node.channels.post('general', 'later')
  expect((await next).value).toMatchObject({ storedSeq: 4, envelope: { payload: 'later' } })
})

it('refuses an allow list that is one past its limit', async () => {
  const node = await startNode()
  const allow = range(1001).map((n) => `agent_${String(n).padStart(16, '0')}`)
  await expect(node.channels.join('general', { allow })).rejects.toMatchObject({ code: 'invalid_input' })
  expect((await node.channels.join('general', { allow: allow.slice(1) })).allow).toHaveLength(1000)
})
