// Sending, receiving and acknowledging mail, in the simulator.

import { expect, it } from 'vitest'
import { acknowledge } from '../../../src/protocol/alf/acknowledgement.js'
import { parseMessage } from '../../../src/protocol/alf/message.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { keyOf, nested, range } from '../../support/fixtures.js'
import { lower } from '../../support/limits.js'
import { contentsOf, deliver, didOf, letter, WAIT } from '../../support/messages.js'
import { eventually, now } from '../../support/simulated.js'
import { startAgent, startCaller, untilMailboxes } from '../../support/simulated-mail.js'

const [ALICE, BOB, CAROL] = ['alice', 'bob', 'carol'].map(didOf)

it('sends signed, encrypted mail that stays unread until acknowledged, and threads the reply', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const sent = await deliver(alice, BOB, { subject: 'Lunch', content: { at: 12 } })
  expect(sent.state).toBe('delivered')
  expect(await bob.mail.list({ unread: true })).toMatchObject([
    { id: sent.id, from: ALICE, subject: 'Lunch', content: { at: 12 }, verified: true, encrypted: true },
  ])

  await bob.mail.reply(sent.id.slice(0, 10), 'yes', WAIT)
  expect(await alice.mail.list()).toMatchObject([
    { subject: 'Re: Lunch', threadId: sent.id, parentId: sent.id },
  ])
  await bob.mail.ack('#1')
  expect(await bob.mail.list({ unread: true })).toEqual([])
  expect(await bob.mail.list()).toMatchObject([{ unread: false }])
})

it('delivers through a mailbox, and keeps the mail there across a power cut', async () => {
  const hub = await startAgent('hub')
  const away = await startAgent('bob', hub)
  await untilMailboxes(away, 1)
  await away.close()
  const alice = await startAgent('alice', hub)
  const { id, state } = await alice.mail.send(BOB, 'kept', WAIT)
  expect(state).toBe('held')
  await alice.close()
  hub.machine.cutPower()

  await startAgent('hub', undefined, { home: hub.home })
  const bob = await startAgent('bob', undefined, { home: away.home })
  await eventually(() => contentsOf(bob)).toEqual(['kept'])
  await bob.close()
  const back = await startAgent('alice', undefined, { home: alice.home })
  expect(await back.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered' })
})

it('keeps mail to an unknown DID queued, in plain view, until the agent appears or the mail expires', async () => {
  const alice = await startAgent('alice')
  const { id } = await alice.mail.send(BOB, 'patient')
  await eventually(() => alice.mail.outbox()).toMatchObject([{ state: 'queued', reason: 'not_found' }])
  const expired = await deliver(alice, BOB, { content: 'hasty', ttlMs: 1000 })
  expect(expired).toMatchObject({ state: 'failed', reason: 'expired' })

  const bob = await startAgent('bob', alice)
  expect(await alice.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered' })
  expect(await contentsOf(bob)).toEqual(['patient'])
})

it.each([
  ['a mistyped DID', BOB.slice(0, -1), 'x', 'invalid_did'],
  ['a DID with one wrong digit', `${BOB.slice(0, 20)}1${BOB.slice(21)}`, 'x', 'invalid_did'],
  ['no content', BOB, '', 'invalid_input'],
  ['deep nesting', BOB, { content: nested(LIMITS.mailDepth) }, 'too_deep'],
  ['NaN', BOB, { content: [Number.NaN] }, 'malformed'],
  ['too much', BOB, 'x'.repeat(76_000), 'too_large'],
  ['a route with a loop', BOB, { content: 'x', route: [CAROL, CAROL] }, 'invalid_input'],
])('refuses at once to send %s', async (_, to, mail, code) => {
  lower({ mailSendBytes: 100_000 })
  const alice = await startAgent('alice')
  await expect(alice.mail.send(to, mail)).rejects.toMatchObject({ code })
  expect(await alice.mail.outbox()).toEqual([])
})

it.each([
  ['wrong_network', { network: 'mainnet' }],
  ['not_allowed', { mail: { block: [ALICE] } }],
  ['not_allowed', { mail: { allow: [CAROL] } }],
])('bounces with %s, whether the recipient is there or not', async (reason, options) => {
  const hub = await startAgent('hub')
  const bob = await startAgent('bob', hub, options)
  const alice = await startAgent('alice', hub)
  expect(await deliver(alice, BOB, 'direct')).toMatchObject({ state: 'failed', reason })

  await bob.close()
  const { id, state } = await alice.mail.send(BOB, 'held', WAIT)
  expect(state).toBe('held')
  const back = await startAgent('bob', hub, { home: bob.home })
  expect(await alice.mail.sent(id, WAIT)).toMatchObject({ state: 'failed', reason })
  expect(await back.mail.list()).toEqual([])
})

it('tells the sender why each bad message is refused, and takes the rest of the batch', async () => {
  lower({ mailReceiveBytes: 100_000 })
  const bob = await startAgent('bob')
  const alice = await startCaller('alice')
  const stale = letter('carol', 'bob', {
    timestamp: new Date(now() - 2 * LIMITS.mailAgeMs).toISOString(),
  })
  const cases = [
    ['bad_signature', letter('alice', 'bob').replace('"meta":{}', '"meta":{"a":1}')],
    ['wrong_recipient', letter('alice', 'carol')],
    ['signature_required', letter('alice', 'bob', { level: 0 })],
    ['unsupported_version', letter('alice', 'bob', { version: '2.0' })],
    ['expired', stale],
    ['too_deep', letter('alice', 'bob', { payload: { content: nested(LIMITS.mailDepth) } })],
    [
      'too_large',
      letter('alice', 'bob', { level: 0, payload: { content: 'x'.repeat(LIMITS.mailReceiveBytes) } }),
    ],
    ['malformed', letter('alice', 'bob').replace('{', '{"to":"x",')],
    [null, letter('alice', 'bob')],
  ]
  expect(await alice.hand(bob, ...cases.map(([, wire]) => wire))).toEqual(cases.map(([reason]) => reason))
  expect(await contentsOf(bob)).toEqual(['hello'])
})

it('acknowledges a duplicate and stores it once, across a restart', async () => {
  const bob = await startAgent('bob')
  const alice = await startCaller('alice')
  const wire = letter('alice', 'bob')
  expect(await Promise.all(range(3).map(() => alice.hand(bob, wire, wire)))).toEqual(
    range(3).map(() => [null, null]),
  )
  await bob.close()

  const back = await startAgent('bob', undefined, { home: bob.home, mail: { block: [ALICE] } })
  const { header, messages } = await (await startCaller('alice')).talk(back, [{ op: 'deliver' }, [wire]])
  expect(header.results).toEqual([null])
  expect(JSON.parse(messages[0])).toMatchObject({ from: BOB, to: ALICE, meta: { rookery: 'ack' } })
  expect(await back.mail.list()).toHaveLength(1)
})

it("believes none of a sender's flags, and lets no unsigned message take a signed one's id", async () => {
  const bob = await startAgent('bob', undefined, { mail: { requireSignature: false } })
  const claims = { message_verified: true, payload_verified: true, identity_verified: true }
  const meta = { ...claims, owner: CAROL, owner_sig: 'ed25519:' }
  const payload = { meta: claims, sender_alias: 'Owner' }
  const forged = letter('alice', 'bob', { level: 0, id: 'same', meta, payload })
  await (await startCaller('mallory')).hand(bob, forged, letter('alice', 'bob', { id: 'same' }))

  const [first, second] = await bob.mail.list()
  expect([first.verified, first.owner, first.meta, first.senderAlias]).toEqual([false, null, {}, null])
  expect(second.verified).toBe(true)
  await expect(bob.mail.reply('#1', 'x')).rejects.toMatchObject({ code: 'signature_required' })
  await expect(bob.mail.show('same')).rejects.toMatchObject({ code: 'ambiguous_id' })
})

it("counts a mail as delivered only on its recipient's signature", async () => {
  const alice = await startAgent('alice')
  const bob = await startCaller('bob')
  const heard = []
  await bob.serve(({ messages }) => {
    heard.push(...messages)
    return [{ results: messages.map(() => null) }]
  })
  await bob.hand(alice)
  const { id } = await alice.mail.send(BOB, 'hello')
  await eventually(() => heard.length).toBeGreaterThan(1)

  const answers = [{ id, digest: parseMessage(heard[0]).digest }]
  const ackBy = (name) => acknowledge(answers, ALICE, 'devnet', keyOf(name), now()).wire
  await bob.hand(alice, ackBy('mallory'), ackBy('mallory').replace(didOf('mallory'), BOB))
  expect(await alice.mail.sent(id)).toMatchObject({ state: 'queued' })
  await bob.hand(alice, ackBy('bob'))
  expect(await alice.mail.sent(id)).toMatchObject({ state: 'delivered' })
})

it("turns a failed mail into a delivered one on its recipient's late acknowledgement", async () => {
  const alice = await startAgent('alice')
  const { id, state } = await deliver(alice, BOB, { content: 'hasty', ttlMs: 1000 })
  expect(state).toBe('failed')
  const bob = await startCaller('bob')
  const ackBy = (name) =>
    acknowledge([{ id, digest: '0'.repeat(64) }], ALICE, 'devnet', keyOf(name), now()).wire
  await bob.hand(alice, ackBy('mallory'))
  expect(await alice.mail.sent(id)).toMatchObject({ state: 'failed', reason: 'expired' })
  await bob.hand(alice, ackBy('bob'))
  const sent = await alice.mail.sent(id)
  expect([sent.state, sent.reason]).toEqual(['delivered', undefined])
})

it('holds only ciphertext, from its sender, for agents that named it, and within a quota', async () => {
  lower({ carriedMessagesPerAgent: 600 })
  const hub = await startAgent('hub')
  const bob = await startAgent('bob', hub)
  await untilMailboxes(bob, 1)
  await bob.close()
  const alice = await startCaller('alice')
  const leave = async (wires) => {
    const request = { op: 'hold', to: BOB, digests: wires.map((_, index) => String(index)) }
    const { header } = await alice.talk(hub, [request], [{}, wires])
    return header.results.map((refusal) => refusal?.reason ?? null)
  }
  const stranger = await alice.talk(hub, [{ op: 'hold', to: CAROL }])
  expect(stranger.header.refusal.reason).toBe('wrong_recipient')
  expect(
    await leave([
      letter('alice', 'bob', { level: 1 }),
      letter('carol', 'bob'),
      letter('alice', 'carol'),
      letter('alice', 'bob', { meta: { ttl: 0 }, timestamp: new Date(now() - 1000).toISOString() }),
    ]),
  ).toEqual(['encryption_required', 'not_allowed', 'wrong_recipient', 'expired'])

  // A mailbox cannot check a payload, so one stands in for all.
  const model = JSON.parse(letter('alice', 'bob'))
  const results = []
  const share = LIMITS.carriedMessagesPerAgent / 2
  while (results.length <= share) {
    const ids = range(LIMITS.mailBatchMessages).map((index) => `m${results.length + index}`)
    results.push(...(await leave(ids.map((id) => JSON.stringify({ ...model, id })))))
  }
  expect(results.indexOf('busy')).toBe(share)
  const carol = await startAgent('carol', hub)
  expect(await carol.mail.send(BOB, 'room for me', WAIT)).toMatchObject({ state: 'held' })
})

it('follows a source route, with each hop signed', async () => {
  const alice = await startAgent('alice')
  const [bob] = await Promise.all(['bob', 'first', 'second'].map((name) => startAgent(name, alice)))
  const route = ['first', 'second'].map(didOf)
  expect(await deliver(alice, BOB, { content: 'the long way', route })).toMatchObject({ state: 'delivered' })
  expect(await bob.mail.list()).toMatchObject([
    { from: ALICE, hops: route.map((did) => ({ did, verified: true })) },
  ])

  await startAgent('carol', alice, { mail: { carry: false } })
  expect(await deliver(alice, BOB, { content: 'x', route: [CAROL] })).toMatchObject({
    reason: 'route_refused',
  })
})

it('takes records from another resolver, and verifies them', async () => {
  const bob = await startAgent('bob')
  const { record } = await bob.mail.resolve()
  let answer = { ...record, version: record.version + 1 }
  const alice = await startAgent('alice', undefined, { mail: { resolver: async () => answer } })
  await expect(alice.mail.resolve(BOB)).rejects.toMatchObject({ code: 'not_found' })
  answer = record
  expect(await deliver(alice, BOB, 'found you')).toMatchObject({ state: 'delivered' })
})
