// Mail on real nodes: what needs files, a thread or HTTP, by one short path each.

import { readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { expect, it } from 'vitest'
import { aliasOf, registrationOf } from '../../../src/protocol/alf/alias.js'
import { hopsOf } from '../../../src/protocol/alf/hops.js'
import { verifyMessage } from '../../../src/protocol/alf/verify-message.js'
import { verifyCard } from '../../../src/protocol/index.js'
import { keyOf } from '../../support/fixtures.js'
import { call, startHub } from '../../support/hub.js'
import { contentsOf, deliver, didOf, letter, startAgent, WAIT } from '../../support/mail.js'
import { startWebAgent } from '../../support/web-agent.js'

const BOB = didOf('bob')

it("meets a card's demands for a stamp and encryption, even ones made since it last looked", async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  await deliver(alice, BOB, { content: 'before', level: 1 })
  await bob.mail.settings({ powBits: 12, requireEncryption: true })
  const { id, state } = await deliver(alice, BOB, { content: 'after', level: 1 })
  expect(state).toBe('delivered')
  expect((await bob.mail.list()).map(({ encrypted }) => encrypted)).toEqual([false, true])
  expect((await bob.mail.original(id)).meta.pow).toMatch(/^1:12:/)
})

it('keeps every file inside the attachments folder, and the original verifiable', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const filenames = ['../../x', '/etc/x', '..', '../../key.json']
  const attachments = filenames.map((filename) => ({ filename, data: Buffer.from(filename) }))
  const { id } = await deliver(alice, BOB, { content: 'files', attachments })

  const paths = (await bob.mail.show(id)).attachments.map(({ path }) => path)
  expect(paths.map((path) => readFileSync(path, 'utf8'))).toEqual(filenames)
  for (const path of paths) expect(relative(join(bob.dir, 'attachments'), dirname(path))).toMatch(/^\w+$/)
  const original = JSON.stringify(await bob.mail.original(id))
  expect(verifyMessage(original, keyOf('bob'), 'devnet')).toMatchObject({ valid: true })
})

it('exchanges level 2 mail with an agent that speaks only HTTP', async () => {
  const bob = await startHub('bob', undefined, { mail: { handle: 'bob' } })
  const web = await startWebAgent('web')
  const { body: card } = await call(`${bob.origin}/agents/bob/card`)
  expect(verifyCard(card, Date.now())).toMatchObject({ valid: true })
  expect((await call(`${bob.origin}/agents`)).body).toMatchObject([{ did: didOf('bob') }])
  expect((await call(card.endpoints.health)).body.status).toBe('ok')

  const wire = letter('web', 'bob', { reply_to: web.url, payload: { content: 'ping' } })
  for (const _ of ['first', 'again']) expect((await call(card.endpoints.inbox, wire)).status).toBe(202)
  const inbox = await bob.mail.list()
  expect(inbox).toMatchObject([{ from: web.did, content: 'ping', encrypted: true, verified: true }])

  const sent = await bob.mail.reply(inbox[0].id, 'pong', WAIT)
  expect(sent).toMatchObject({ state: 'delivered', transport: 'http' })
  expect(web.inbox).toMatchObject([{ encrypted: true, isSigned: true, payload: { content: 'pong' } }])

  await web.send(web.inbox[0].reply_to, 'bob', { payload: { content: 'again', parent_id: 'inbox-1' } })
  expect((await bob.mail.list())[1]).toMatchObject({ parentId: sent.id, threadId: sent.threadId })
})

it('sends over a WebSocket, and is answered on it, with no address of its own', async () => {
  const bob = await startHub('bob')
  const alice = await startAgent('alice')
  const url = `${bob.origin.replace('http', 'ws')}/agents/${didOf('bob')}/ws`
  expect(await deliver(alice, didOf('bob'), { content: 'ping', url })).toMatchObject({ state: 'delivered' })
  expect(await deliver(bob, didOf('alice'), 'pong')).toMatchObject({
    state: 'delivered',
    transport: 'websocket',
  })
  expect([await contentsOf(bob), await contentsOf(alice)]).toEqual([['ping'], ['pong']])

  await bob.mail.settings({ block: [didOf('alice')] })
  expect(await deliver(alice, didOf('bob'), 'more')).toMatchObject({ state: 'failed', reason: 'not_allowed' })
})

const startRelay = (options) => startHub('relay', undefined, { mail: { alfRelay: true }, ...options })
const register = (relay, agent, keyName) =>
  agent.send(`${relay.origin}/api/register`, 'relay', {
    payload: { content: registrationOf(keyOf(keyName).identity.publicKey) },
  })

it('gives an alias to the holder of a key, and passes mail on with a signed hop', async () => {
  const relay = await startRelay()
  const [ann, ben] = [await startWebAgent('ann'), await startWebAgent('ben')]
  expect((await register(relay, ben, 'ann')).status).toBe(400)
  const { address, alias, terms } = (await register(relay, ann, 'ann')).body
  const [card] = (await call(`${relay.origin}/agents`)).body
  const { salt } = card.policies.find(({ type }) => type === 'alias')
  expect(alias).toBe(aliasOf(keyOf('ann').identity.publicKey, salt))
  await expect.poll(() => ann.inbox).toMatchObject([{ payload: { content: { address, terms } } }])

  expect((await ben.send(address, 'carol')).body.reason).toBe('wrong_recipient')
  expect((await ben.send(address, 'ann')).status).toBe(202)
  await expect.poll(() => ann.inbox).toHaveLength(2)
  expect(ann.inbox[1]).toMatchObject({ from: ben.did, isSigned: true, payload: { content: 'hello' } })
  expect(hopsOf(ann.inbox[1].received)).toEqual([{ did: didOf('relay'), verified: true }])
  expect(await relay.mail.list()).toEqual([])
})
