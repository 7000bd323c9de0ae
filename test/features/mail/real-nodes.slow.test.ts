// Mail's rules where they depend on a home's files, on a thread, or on libp2p's streams.

import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { LIMITS } from '../../../src/protocol/limits.js'
import { framed, keyFor, MAIL, pour, startStranger } from '../../hostile/stranger.js'
import { range } from '../../support/fixtures.js'
import { inTurn, lower } from '../../support/limits.js'
import {
  contentsOf,
  deliver,
  didOf,
  everythingIn,
  homeOf,
  letter,
  startAgent,
  startCaller,
  untilMailboxes,
  WAIT,
} from '../../support/mail.js'

const [ALICE, BOB, CAROL] = ['alice', 'bob', 'carol'].map(didOf)

it('delivers between two agents that are never online together, and shows no other node the text', async () => {
  const first = await startAgent('first')
  const others = [first, await startAgent('second', first), await startAgent('third', first)]
  const away = await startAgent('bob', first)
  await expect.poll(async () => (await away.mail.resolve()).mailboxes).not.toEqual([])
  await away.close()

  const secret = randomBytes(12).toString('hex')
  const writer = await startAgent('alice', first)
  const attachments = [{ filename: secret, data: Buffer.from(secret) }]
  const { id, state } = await writer.mail.send(BOB, { subject: secret, content: secret, attachments }, WAIT)
  expect(state).toBe('held')
  await writer.close()

  const bob = await startAgent('bob', undefined, { home: away.dir })
  await expect.poll(() => contentsOf(bob)).toEqual([secret])
  await bob.close()
  const alice = await startAgent('alice', undefined, { home: writer.dir })
  expect(await alice.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered' })

  for (const node of others) await node.close()
  const homes = await Promise.all(others.map(({ dir }) => everythingIn(dir)))
  expect(homes.join()).toContain(id)
  expect(homes.join()).not.toContain(secret)
  expect(await everythingIn(bob.dir)).toContain(secret)
})

it('stamps a mail and sends it again when it bounces for a card that has changed', async () => {
  const hub = await startAgent('hub')
  const away = await startAgent('bob', hub)
  await untilMailboxes(away, 1)
  await away.close()
  const alice = await startAgent('alice', hub)
  const { id, state } = await alice.mail.send(BOB, 'unstamped', WAIT)
  expect(state).toBe('held')

  const bob = await startAgent('bob', hub, { home: away.dir, mail: { powBits: 8 } })
  expect(await alice.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered' })
  expect(await contentsOf(bob)).toEqual(['unstamped'])
  expect((await bob.mail.original(id)).meta.pow).toMatch(/^1:8:/)
})

it("runs the file's steps and then the library's, on the way out and in", async () => {
  const appending = (text) => (message) => ({
    message: { ...message, payload: { ...message.payload, content: message.payload.content + text } },
  })
  const home = await homeOf('bob', { mail: { steps: ['file.mjs'] } })
  writeFileSync(
    join(home, 'file.mjs'),
    `const text = ' file'\nexport default { name: 'file', incoming: ${appending()} }`,
  )
  const picky = {
    name: 'picky',
    incoming({ payload }, { verified }) {
      if (payload.content.includes('crash')) throw new Error('a private detail')
      return verified && !payload.content.includes('spam') ? undefined : { refuse: 'no spam' }
    },
  }
  const alice = await startAgent('alice', undefined, {
    mail: { steps: [{ name: 'out', outgoing: appending(' out') }] },
  })
  const steps = [picky, { name: 'library', incoming: appending(' library') }]
  const bob = await startAgent('bob', alice, { home, mail: { steps } })

  await deliver(alice, BOB, 'hello')
  expect(await deliver(alice, BOB, 'spam')).toMatchObject({
    reason: 'rejected',
    message: expect.stringContaining('no spam'),
  })
  expect((await deliver(alice, BOB, 'crash')).message).toMatch(/the step picky failed$/)
  expect(await contentsOf(bob)).toEqual(['hello out file library'])
})

it('lets nothing but the file change what the owner has locked', async () => {
  const home = await homeOf('bob', { mail: { block: [ALICE], locked: ['Lists', 'encryption', 'resolver'] } })
  const locked = { code: 'locked' }
  for (const mail of [
    { block: [] },
    { steps: [{ name: 'lists', incoming() {} }] },
    { resolver: async () => {} },
  ])
    await expect(startAgent('bob', undefined, { home, mail })).rejects.toMatchObject(locked)

  const bob = await startAgent('bob', undefined, { home })
  await expect(bob.mail.settings({ allow: [ALICE] })).rejects.toMatchObject(locked)
  await expect(bob.mail.settings({ locked: [] })).rejects.toMatchObject({ code: 'invalid_input' })
  await expect(bob.mail.send(ALICE, { content: 'x', level: 1 })).rejects.toMatchObject(locked)
  expect(await bob.mail.settings({ powBits: 4 })).toMatchObject({ powBits: 4, block: [ALICE] })
})

it('ends a stream on which too much waits unread', async () => {
  lower({ stepMs: 2 ** 30, streamSilenceMs: 2 ** 30 })
  const [entered, released] = [Promise.withResolvers(), Promise.withResolvers()]
  const incoming = () => {
    entered.resolve()
    return released.promise
  }
  const bob = await startAgent('bob', undefined, { mail: { steps: [{ name: 'slow', incoming }] } })
  const alice = await startStranger(bob, { privateKey: await keyFor('alice') })
  const stream = await alice.open(MAIL)
  stream.send(Buffer.concat([framed(`{"op":"deliver"}\n${letter('alice', 'bob')}`), framed('')]))
  await entered.promise
  const statusAfter = async (bytes) => {
    await pour(stream, Buffer.alloc(bytes))
    await expect.poll(() => stream.writeBufferLength).toBe(0)
    for (const _ of range(2)) await alice.connection.muxer.ping()
    return stream.status
  }
  const statuses = await inTurn([LIMITS.mailUnreadBytes, 1], statusAfter).finally(released.resolve)
  expect(statuses).toEqual(['open', 'reset'])
})

it('refuses a mail that is past the true limits of size, as it is sent and as it arrives', async () => {
  const bob = await startAgent('bob')
  const sending = bob.mail.send(ALICE, 'x'.repeat(LIMITS.mailSendBytes * 0.76))
  await expect(sending).rejects.toMatchObject({ code: 'too_large' })
  const large = letter('alice', 'bob', {
    level: 0,
    payload: { content: 'x'.repeat(LIMITS.mailReceiveBytes) },
  })
  expect(await (await startCaller('alice')).hand(bob, large, letter('alice', 'bob'))).toEqual([
    'too_large',
    null,
  ])
})

it('forwards a mail with its author verified, and shows one that the forwarder changed', async () => {
  const alice = await startAgent('alice')
  const [bob, carol] = await Promise.all(['bob', 'carol'].map((name) => startAgent(name, alice)))
  const attachments = [{ filename: 'a.txt', data: Buffer.from('file') }]
  const { id } = await deliver(alice, BOB, { content: 'pay 5', attachments })
  await bob.mail.sent((await bob.mail.forward(id, CAROL)).id, WAIT)

  const inner = JSON.parse(letter('alice', 'bob', { level: 1, payload: { content: 'pay 5' } }))
  await deliver(bob, CAROL, { content: { ...inner, payload: { ...inner.payload, content: 'pay 500' } } })
  expect(await carol.mail.list()).toMatchObject([
    {
      from: BOB,
      wrapped: [{ wrapper: 'forward', from: ALICE, verified: true, content: 'pay 5' }],
      attachments: [{ state: 'imported', size: 4 }],
    },
    { from: BOB, wrapped: [{ from: ALICE, verified: false, content: 'pay 500' }] },
  ])
})
