import { expect, it } from 'vitest'
import { signRecord } from '../../../dist/protocol/alf/record.js'
import { keyOf } from '../../support/fixtures.js'
import { contentsOf, deliver, didOf, WAIT } from '../../support/messages.js'
import { eventually, simulation, sleep, startNode } from '../../support/simulated.js'
import {
  everythingOn,
  startAgent,
  startAgents,
  startCaller,
  untilMailboxes,
} from '../../support/simulated-mail.js'

const DAY_MS = 86_400_000

const pathOf = ({ home }) => `${home}/prekeys.json`
const secretsOf = (node) =>
  JSON.parse(simulation().internet.files.get(pathOf(node))).map(({ secret }) => secret)
const prekeyOf = async (node) => (await node.mail.resolve()).record.prekey

async function pass(ms) {
  for (const { clock } of simulation().machines) clock.errorMs += ms
  await sleep(70_000)
}

/** Alice has Bob's record, in which the hub is his mailbox, and Bob is away. */
async function withBobAway() {
  const [hub, alice, bob] = await startAgents('hub', 'alice', 'bob')
  for (const node of [alice, bob]) await node.mail.settings({ mailboxes: [didOf('hub')] })
  await untilMailboxes(bob, 1)
  await deliver(alice, didOf('bob'), 'hello')
  await bob.close()
  return { hub, alice, bob }
}

it('is the default, from the first mail on, and can be declined', async () => {
  const [, alice, bob] = await startAgents('hub', 'alice', 'bob')
  expect(await deliver(alice, didOf('bob'), 'first')).toMatchObject({ state: 'delivered', level: 3 })
  expect(await deliver(alice, didOf('bob'), { content: 'second', level: 2 })).toMatchObject({ level: 2 })
  expect((await bob.mail.list()).map(({ level }) => level)).toEqual([3, 2])
})

it('changes the prekey daily, erases its secret eight days later, and can still forward the mail', async () => {
  const [alice, bob] = await startAgents('alice', 'bob')
  await deliver(alice, didOf('bob'), 'kept')
  const [first] = secretsOf(bob)
  const prekeys = new Set([await prekeyOf(bob)])
  for (let day = 1; day <= 9; day++) {
    expect(secretsOf(bob)).toContain(first)
    await pass(DAY_MS)
    prekeys.add(await prekeyOf(bob))
  }
  expect(prekeys.size).toBe(10)
  expect(secretsOf(bob)).not.toContain(first)
  await bob.mail.forward('#1', didOf('alice'), WAIT)
  expect((await alice.mail.show('#1')).wrapped).toMatchObject([{ content: 'kept', verified: true }])
  await bob.close()
  expect(await everythingOn(bob.machine)).not.toMatch(new RegExp([first, ...secretsOf(bob)].join('|')))
})

it('opens what a mailbox has held for an agent that was away for a month, with the sender gone', async () => {
  const { alice, bob } = await withBobAway()
  await pass(30 * DAY_MS)
  expect(await alice.mail.send(didOf('bob'), 'late', WAIT)).toMatchObject({ state: 'held', level: 3 })
  await alice.close()
  const back = await startNode({ home: bob.home })
  await eventually(() => contentsOf(back)).toEqual(['hello', 'late'])
})

it('seals a mail again for an agent that has lost its secrets, although the two are never online together', async () => {
  const { alice, bob } = await withBobAway()
  const { id } = await alice.mail.send(didOf('bob'), 'again', WAIT)
  await alice.close()
  simulation().internet.files.delete(pathOf(bob))
  const visit = async ({ home }, look = () => {}) => {
    const node = await startNode({ home })
    await sleep(60_000)
    return Promise.resolve(look(node)).finally(() => node.close())
  }
  expect(await visit(bob, contentsOf)).toEqual(['hello'])
  await visit(alice)
  expect(await visit(bob, ({ mail }) => mail.list())).toMatchObject([{}, { content: 'again', level: 3 }])
  expect(await visit(alice, ({ mail }) => mail.sent(id))).toMatchObject({ state: 'delivered', level: 3 })
})

it.each([
  ['offers no prekey', undefined],
  ['offers one of a small order', '0'.repeat(64)],
])('shows the fall-back to an agent that %s, and makes none if told to insist', async (_, prekey) => {
  const [hub, alice, bob] = await startAgents('hub', 'alice', 'bob')
  await untilMailboxes(bob, 1)
  const { did, signature, ...record } = (await bob.mail.resolve()).record
  await bob.close()
  const eve = await startCaller('eve')
  const offer = (record) => eve.talk(alice, [{ op: 'records', records: [JSON.stringify(record)] }])
  const changed = JSON.parse(JSON.stringify({ ...record, version: record.version + 1e6, prekey }))
  await alice.mail.resolve(did)
  await offer({ ...changed, did, signature })
  expect(await alice.mail.send(did, 'unchanged', WAIT)).toMatchObject({ level: 3 })

  await offer(signRecord(changed, keyOf('bob')))
  expect(await alice.mail.send(did, 'weaker', WAIT)).toMatchObject({ state: 'held', level: 2 })
  const refused = { state: 'failed', reason: 'policy_unmet' }
  expect(await alice.mail.send(did, { content: 'never', level: 3 }, WAIT)).toMatchObject(refused)
  await alice.mail.settings({ level: 3 })
  const { id, ...sent } = await alice.mail.send(did, 'never', WAIT)
  expect(sent).toMatchObject(refused)
  await expect(alice.mail.send(did, { content: 'never', level: 2 })).rejects.toMatchObject({
    code: 'invalid_input',
  })
  await hub.close()
  expect(await everythingOn(hub.machine)).not.toContain(id)
})

it('keeps a mail that must have level 3 until a record is found', async () => {
  const alice = await startAgent('alice')
  const { id } = await alice.mail.send(didOf('bob'), { content: 'patient', level: 3 })
  await sleep(60_000)
  const bob = await startAgent('bob', alice)
  expect(await alice.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered' })
  expect(await bob.mail.list()).toMatchObject([{ content: 'patient', level: 3 }])
})

it('seals a large mail anew on a node that has no folder for it', async () => {
  const alice = await startAgent('alice')
  const content = '.'.repeat(1_000_000)
  const { id } = await alice.mail.send(didOf('bob'), content)
  const bob = await startAgent('bob', alice)
  expect(await alice.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered', level: 3 })
  expect(await contentsOf(bob)).toEqual([content])
})

it('seals and sends the waiting mail that has filled the quota', async () => {
  const alice = await startAgent('alice', undefined, { quota: 1_000_000 })
  let queued = 0
  const fill = async () => {
    for (; queued < 100; queued++) await alice.mail.send(didOf('bob'), 'x'.repeat(50_000))
  }
  await expect(fill()).rejects.toMatchObject({ code: 'quota_exceeded' })
  const bob = await startAgent('bob', alice)
  await eventually(async () => (await bob.mail.list()).map(({ level }) => level)).toEqual(
    Array(queued).fill(3),
  )
})
