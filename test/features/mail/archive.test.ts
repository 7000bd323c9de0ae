import { expect, it } from 'vitest'
import { range } from '../../support/fixtures.js'
import { contentsOf, deliver, didOf, letter } from '../../support/messages.js'
import { eventually, sleep, startNode } from '../../support/simulated.js'
import { everythingOn, startAgent, startAgents, startCaller } from '../../support/simulated-mail.js'

const HOUR_MS = 3_600_000

it('finds mail by its sender, its thread and its words, and shows both sides of a thread', async () => {
  const [alice, bob, carol] = await startAgents('alice', 'bob', 'carol')
  const question = await deliver(bob, didOf('alice'), { subject: 'Invoice', content: 'Is it paid?' })
  await deliver(carol, didOf('alice'), { content: { about: 'the café\ninvoice' } })
  const answer = await alice.mail.reply('#1', 'Not yet.', { waitMs: 60_000 })
  await bob.mail.reply(answer.id, 'Please do.', { waitMs: 60_000 })
  await alice.mail.ack('#1')

  const cursors = async (query) => (await alice.mail.list(query)).map(({ cursor }) => cursor)
  expect(await cursors({ from: didOf('bob') })).toEqual([1, 3])
  expect(await cursors({ from: didOf('bob'), limit: 1 })).toEqual([1])
  expect(await cursors({ from: didOf('bob'), after: 1 })).toEqual([3])
  expect(await cursors({ search: 'INVOICE' })).toEqual([1, 2, 3])
  expect(await cursors({ search: 'cafe inv*', unread: true })).toEqual([2])
  for (const thread of [question.id, answer.id, '#3']) expect(await cursors({ thread })).toEqual([1, 3])
  expect(await cursors({ thread: question.id, from: didOf('carol') })).toEqual([])
  expect([await alice.mail.count(), await alice.mail.count({ unread: true })]).toEqual([3, 2])
  expect((await alice.mail.thread('#3')).map(({ content }) => content)).toEqual([
    'Is it paid?',
    'Not yet.',
    'Please do.',
  ])
  expect(await bob.mail.sent(question.id)).toMatchObject({ content: 'Is it paid?' })
})

it('deletes by id and by filter, with consent, and still recognises what is sent again', async () => {
  const alice = await startAgent('alice')
  const eve = await startCaller('eve')
  const letters = range(300).map((n) => letter('eve', 'alice', { payload: { content: `buy zq${n}x now` } }))
  await eve.hand(alice, ...letters.slice(0, 200))
  await eve.hand(alice, letter('bob', 'alice', { payload: { content: 'buy milk' } }), ...letters.slice(200))
  expect(await alice.mail.count({ search: 'buy' })).toBe(301)

  expect(await alice.mail.delete('#301')).toEqual({ received: 1, sent: 0 })
  await expect(alice.mail.delete('#301')).rejects.toMatchObject({ code: 'not_found' })
  await expect(alice.mail.deleteAll({ yes: true })).rejects.toMatchObject({ code: 'invalid_input' })
  await expect(alice.mail.deleteAll({ from: didOf('eve') })).rejects.toMatchObject({
    code: 'needs_consent',
    message: expect.stringContaining('299 mails'),
  })
  expect(await alice.mail.deleteAll({ from: didOf('eve'), yes: true })).toEqual({ received: 299, sent: 0 })
  expect((await alice.inbox.read()).items).toHaveLength(1)
  await alice.close()
  expect(await everythingOn(alice.machine)).not.toMatch(/zq\d+x/)

  const again = await startNode({ home: alice.home })
  expect(await eve.hand(again, letters[0], letters[299], letter('eve', 'alice'))).toEqual([null, null, null])
  expect(await again.mail.list({ search: 'buy' })).toMatchObject([{ content: 'buy milk' }])
  expect(await again.mail.list({ unread: true })).toMatchObject([{ cursor: 201 }, { cursor: 302 }])
})

it("deletes a sent mail's text, and stops sending it", async () => {
  const [alice, bob] = await startAgents('alice', 'bob')
  await deliver(alice, didOf('bob'), 'first')
  const { id } = await alice.mail.send(didOf('carol'), { subject: 'zqsubject', content: 'zqtext' })
  expect(await alice.mail.deleteAll({ to: didOf('carol'), yes: true })).toEqual({ received: 0, sent: 1 })
  expect(await alice.mail.sent(id)).toMatchObject({ state: 'failed', subject: null })
  const carol = await startAgent('carol', bob)
  await sleep(60_000)
  expect(await contentsOf(carol)).toEqual([])
  await alice.close()
  expect(await everythingOn(alice.machine)).not.toMatch(/zqsubject|zqtext/)
})

it('keeps mail only as long as the setting says, unless it is still on its way', async () => {
  const [alice, bob] = await startAgents('alice', 'bob')
  await deliver(bob, didOf('alice'), 'old')
  const sent = [await deliver(alice, didOf('bob'), 'old'), await alice.mail.send(didOf('carol'), 'waiting')]
  await alice.mail.settings({ keepMs: 3 * HOUR_MS })
  alice.machine.clock.errorMs = 2 * HOUR_MS
  await deliver(bob, didOf('alice'), 'new')
  alice.machine.clock.errorMs = 4 * HOUR_MS
  await eventually(() => contentsOf(alice)).toEqual(['new'])
  await eventually(() =>
    Promise.all(sent.map(async ({ id }) => (await alice.mail.sent(id)).content)),
  ).toEqual([undefined, 'waiting'])
})

it("keeps strangers to a quarter of the quota, so that the owner's posts and its contacts' mail go on", async () => {
  const alice = await startAgent('alice', undefined, { quota: 2_000_000 })
  const bob = await startAgent('bob', alice)
  await deliver(alice, didOf('bob'), 'hello')
  const eve = await startCaller('eve')
  const content = 'x'.repeat(20_000)
  const outcomes = []
  for (const n of range(60))
    outcomes.push(...(await eve.hand(alice, letter(`eve ${n}`, 'alice', { payload: { content } }))))
  expect(outcomes.lastIndexOf(null)).toBe(8)
  expect(outcomes.at(-1)).toBe('busy')
  await alice.close()

  const again = await startNode({ home: alice.home })
  const another = letter('eve', 'alice', { payload: { content } })
  expect(await eve.hand(again, another)).toEqual(['busy'])
  await again.channels.post('general', content.repeat(10))
  expect(await deliver(bob, didOf('alice'), content.repeat(10))).toMatchObject({ state: 'delivered' })
  await again.mail.delete('#1')
  expect(await eve.hand(again, another)).toEqual([null])
})

it("counts the index of a stranger's words in its share", async () => {
  const alice = await startAgent('alice', undefined, { quota: 2_000_000 })
  const eve = await startCaller('eve')
  for (const mail of range(60)) {
    const content = range(1200)
      .map((word) => (50_000 + mail * 1200 + word).toString(36))
      .join(' ')
    await eve.hand(alice, letter('eve', 'alice', { payload: { content } }))
  }
  expect(await alice.mail.count({ from: didOf('eve') })).toBeGreaterThan(5)
  expect((await alice.status()).store.bytes).toBeLessThan(500_000)
})

it('deletes nothing for a cursor that lacks its #, nor for an id that two mails share', async () => {
  const alice = await startAgent('alice')
  const sent = await Promise.all(range(300).map(() => alice.mail.send(didOf('bob'), 'hello')))
  const digit = range(9)
    .map((n) => `${n + 1}`)
    .find((each) => sent.some(({ id }) => id.startsWith(`msg_${each}`)))
  await expect(alice.mail.delete(digit)).rejects.toMatchObject({ code: 'not_found' })
  await (await startCaller('eve')).hand(alice, letter('eve', 'alice', { id: sent[0].id }))
  await expect(alice.mail.delete(sent[0].id)).rejects.toMatchObject({ code: 'ambiguous_id' })
  expect(await alice.mail.delete('#1')).toEqual({ received: 1, sent: 0 })
})
