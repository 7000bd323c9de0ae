import { randomBytes } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import { expect, it } from 'vitest'
import { cliOn } from '../../support/cli.js'
import { keyOf, range, signed } from '../../support/fixtures.js'
import { startNode, untilHolds } from '../../support/nodes.js'

const DAY = 86_400_000
const [alice, mallory] = ['alice', 'mallory'].map(keyOf)
const dated = (key, sequence, age, payload = `post ${sequence}`) =>
  signed(key, { id: `${key.identity.agentId}-${sequence}`, sequence, timestamp: Date.now() - age, payload })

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
  const first = await send()
  for (const _ of range(12)) await expect.poll(send).toMatchObject({ state: 'delivered' })
  expect((await node.mail.sent(first.id)).content).toHaveLength(133_336)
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
