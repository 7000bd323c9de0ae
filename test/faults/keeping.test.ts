import { randomBytes } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { keyOf, payloadsOf, range, signed } from '../support/fixtures.js'
import { startNode, statusOf, untilHolds } from '../support/nodes.js'

const DAY = 86_400_000
const [alice, mallory] = ['alice', 'mallory'].map(keyOf)
const dated = (key, sequence, age, payload = `post ${sequence}`) =>
  signed(key, { id: `${key.identity.agentId}-${sequence}`, sequence, timestamp: Date.now() - age, payload })

async function syncBytes(node) {
  return (await node.metrics())
    .match(/^rookery_sync_bytes_total.* (\d+)$/gm)
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
}

async function afterNextSync(node) {
  const asked = Date.now()
  await node.channels.join('general', { keepMs: (await statusOf(node)).keepMs ?? false })
  await expect.poll(async () => (await statusOf(node)).lastSync).toBeGreaterThan(asked)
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
  await expect.poll(async () => (await statusOf(node)).digest).toBe((await statusOf(ledger)).digest)
  await expect.poll(async () => (await node.polls.tally(over.pollId)).final).toBe(true)

  await delay(5)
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
  await expect.poll(async () => (await statusOf(node)).digest).toBe((await statusOf(other)).digest)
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

it('refuses entries and mail at its quota, still starts and reads, and takes them once pruning has made room', async () => {
  const bulky = (n, age) => dated(alice, n, age, randomBytes(37_500).toString('base64'))
  const first = await startNode({ quota: 1_000_000 })
  let refusal = null
  for (let n = 0; n < 40 && !refusal; n++)
    await first.channels.import([bulky(n, DAY)]).catch((error) => (refusal = error))
  expect(refusal).toMatchObject({ code: 'quota_exceeded' })
  await expect.poll(async () => (await first.status()).store.bytes).toBeLessThan(1_000_000)
  await first.close()

  const node = await startNode({ home: first.home, quota: 500_000 })
  await expect(node.channels.post('general', 'hello')).rejects.toMatchObject({ code: 'quota_exceeded' })
  expect((await node.channels.read('general')).length).toBeGreaterThan(15)
  expect(await node.doctor()).toContainEqual(expect.objectContaining({ check: 'store', level: 'problem' }))
  const other = await startNode({ peers: node.addresses })
  await other.channels.post('general', 'waiting')
  await other.mail.send(node.identity.did, 'waiting too')

  await node.channels.join('general', { keepMs: DAY / 2 })
  expect((await node.status()).store.bytes).toBeLessThan(100_000)
  await untilHolds(node, 1)
  await expect.poll(async () => (await node.mail.list()).length).toBe(1)
})

it('serves a hub its record with placeholders for the pruned envelopes', async () => {
  const node = await startNode({ http: 0 })
  const { http } = await node.status()
  const numbers = async (query) =>
    (await (await fetch(`${http}/v1/channels/general/messages?${query}`)).json()).messages.map(
      ({ storedSeq }) => storedSeq,
    )
  await node.channels.post('general', 'old')
  await expect.poll(() => numbers('after=0')).toEqual([1])
  await delay(5)
  await node.channels.join('general', { keepMs: 1 })
  await node.channels.join('general', { keepMs: DAY })
  const waiting = numbers('after=1&wait=20')
  await node.channels.post('general', 'new')
  expect(await waiting).toEqual([2])
  expect(await numbers('')).toEqual([1, 2])
})

it('gives a hub an envelope back under its old number once its author is unblocked', async () => {
  const other = await startNode()
  await other.channels.import([dated(alice, 0, 3), dated(mallory, 0, 2), dated(alice, 1, 1)])
  const node = await startNode({ http: 0, peers: other.addresses, join: ['general'] })
  const { http } = await node.status()
  const record = async () =>
    (await (await fetch(`${http}/v1/channels/general/messages?after=0`)).json()).messages
  await expect.poll(record).toHaveLength(3)
  const before = await record()
  await node.channels.block(mallory.identity.did)
  expect(await record()).toEqual(before.with(1, expect.objectContaining({ type: 'system', storedSeq: 2 })))
  await node.channels.unblock(mallory.identity.did)
  await expect.poll(record).toEqual(before)
})

it('gets back the quota that delivered mail took', async () => {
  const other = await startNode()
  const node = await startNode({ quota: 1_000_000, peers: other.addresses })
  const send = () =>
    node.mail.send(other.identity.did, randomBytes(100_000).toString('base64'), { waitMs: 60_000 })
  for (const _ of range(12)) await expect.poll(send).toMatchObject({ state: 'delivered' })
})

it('sets rules and quotas from the command line, as they are typed', async () => {
  const cli = cliOn()
  expect((await cli.up('--quota', '1.5 GiB')).value.store.quota).toBe(1.5 * 2 ** 30)
  const { agentId } = alice.identity
  expect((await cli('join', 'general', '--keep', '7D', '--allow', agentId.toUpperCase())).stdout).toBe(
    `Joined #general. It keeps the last 7d, and only the entries of this agent, ${agentId}.\n`,
  )
  const { value } = await cli.json('join', 'general', '--no-allow')
  expect([value.keepMs, value.allow]).toEqual([7 * DAY, undefined])
  expect((await cli('block', alice.identity.did)).stdout).toContain(
    `Blocked ${agentId}. Entries deleted: 0.\n`,
  )
  expect((await cli.json('blocked')).out).toEqual([{ agentId }])
  expect((await cli.json('up', '--quota', 'lots')).error.message).toContain('500MB')
})

it('refuses an allow list that is one past its limit', async () => {
  const node = await startNode()
  const allow = range(1001).map((n) => `agent_${String(n).padStart(16, '0')}`)
  await expect(node.channels.join('general', { allow })).rejects.toMatchObject({ code: 'invalid_input' })
  expect((await node.channels.join('general', { allow: allow.slice(1) })).allow).toHaveLength(1000)
})
