// What agents of the ALF reference runtime need of a node.
import { once } from 'node:events'
import { describe, expect, it, onTestFinished } from 'vitest'
import { WebSocketServer } from 'ws'
import { attest, ownerFromPhrase } from '../../../../dist/protocol/index.js'
import { registrationOf } from '../../../../src/protocol/alf/alias.js'
import { cliOn } from '../../../support/cli.js'
import { keyOf } from '../../../support/fixtures.js'
import { serve } from '../../../support/http.js'
import { call, startHub } from '../../../support/hub.js'
import { codeOf, inTurn } from '../../../support/limits.js'
import { contentsOf, deliver, didOf, PHRASE, startAgent, WAIT } from '../../../support/mail.js'
import { startStockAgent } from '../../../support/web-agent.js'

const [BOB, ANN, RELAY] = ['bob', 'ann', 'relay'].map(didOf)
const CHALLENGE = expect.stringContaining('Mail is waiting')
const stateOf = async (node, { id }) => (await node.mail.sent(id, WAIT)).state
const messageOf = async (node, { id }) => (await node.mail.sent(id)).message

describe('on a WebSocket', () => {
  it('meets the challenge with an ordinary reply', async () => {
    const bob = await startHub('bob')
    const ann = await startStockAgent('ann', { isClosed: true })
    await ann.connect(bob)
    const sent = await bob.mail.send(ANN, { content: 'plain', level: 1 })
    await expect.poll(ann.contents).toEqual([CHALLENGE])
    await ann.reply(ann.rows[0], 'Here I am')
    await expect.poll(ann.contents).toEqual([CHALLENGE, 'plain'])
    expect([await stateOf(bob, sent), await contentsOf(bob)]).toEqual(['delivered', []])
  })

  it.each([[true], [[ANN]]])('gets each mail once with trustHandshake %j', async (trustHandshake) => {
    const bob = await startHub('bob', undefined, { mail: { trustHandshake } })
    const ann = await startStockAgent('ann', { isClosed: true })
    for (const level of [1, 2, 1]) {
      const sent = await bob.mail.send(ANN, { content: `mail ${ann.rows.length}`, level })
      await ann.connect(bob)
      expect(await stateOf(bob, sent)).toBe('delivered')
      await ann.disconnect()
    }
    expect(ann.contents()).toEqual(['mail 0', 'mail 1', 'mail 2'])
  })

  it('is challenged until it is listed, and then gets what waited', async () => {
    const bob = await startHub('bob', undefined, { mail: { trustHandshake: [didOf('carol')] } })
    const ann = await startStockAgent('ann')
    await ann.connect(bob)
    await bob.mail.send(ANN, 'secret')
    const plain = await bob.mail.send(ANN, { content: 'plain', level: 1 })
    await expect.poll(() => messageOf(bob, plain)).toContain('trustHandshake')
    await bob.mail.settings({ trustHandshake: [ANN] })
    expect(await stateOf(bob, plain)).toBe('delivered')
    expect(ann.contents()).toEqual([CHALLENGE, 'secret', 'plain'])
  })

  it('is not taken for a Rookery node whose handshake it shows', async () => {
    const bob = await startHub('bob', undefined, { mail: { trustHandshake: true, mailboxes: [] } })
    const node = await startAgent('ann', bob)
    await bob.mail.resolve(ANN)
    await node.close()
    const other = await startStockAgent('ann')
    await other.connect(bob)
    const sent = await bob.mail.send(ANN, { content: 'plain', level: 1 })
    await expect.poll(other.contents).toEqual([CHALLENGE])
    expect((await bob.mail.sent(sent.id)).state).toBe('queued')
  })

  it('loses no mail to the closed inbox that it names, while its socket is down', async () => {
    const bob = await startHub('bob', undefined, { mail: { trustHandshake: true } })
    const ann = await startStockAgent('ann', { isClosed: true })
    await ann.connect(bob)
    await ann.send(undefined, BOB, 'ping')
    await ann.disconnect()
    const sent = await bob.mail.reply('#1', 'pong')
    await expect.poll(() => messageOf(bob, sent)).toContain('403')
    await ann.connect(bob)
    expect([await stateOf(bob, sent), ann.contents()]).toEqual(['delivered', ['pong']])
  })

  it('is sent nothing as a server that signs no handshake, and the owner is told what to do', async () => {
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
    onTestFinished(() => server.close())
    await once(server, 'listening')
    const frames = new Set()
    server.on('connection', (socket) =>
      socket.on('message', (data) => {
        frames.add(JSON.parse(data).type)
        socket.send(JSON.stringify({ type: 'auth_result', success: true, server_did: ANN }))
      }),
    )
    const bob = await startAgent('bob')
    const sent = await bob.mail.send(ANN, { content: 'hi', url: `ws://127.0.0.1:${server.address().port}` })
    await expect.poll(() => messageOf(bob, sent)).toContain('give its http inbox')
    expect([...frames]).toEqual(['auth'])
  })
})

describe('with an owner', () => {
  const owner = ownerFromPhrase(PHRASE)
  const about = async (name, options) =>
    (await attest(owner, { subject: didOf(name), ...options })).attestation

  it('passes the setting owners on the attestation on its card, and only on that', async () => {
    const bob = await startHub('bob', undefined, { mail: { owners: [owner.did], block: [didOf('eve')] } })
    const { inboxUrl } = await bob.status()
    const ann = await startStockAgent('ann', { attestations: [await about('ann')] })
    const others = [
      await startStockAgent('ben'),
      await startStockAgent('cat', { attestations: [await about('ann')] }),
      await startStockAgent('dan', { attestations: [await about('dan', { role: 'operator' })] }),
      await startStockAgent('eve', { attestations: [await about('eve')] }),
    ]
    const reasonFor = async (agent) => (await agent.send(inboxUrl, BOB, 'hi')).body.reason
    expect(await inTurn([ann, ann, ...others], reasonFor)).toEqual([
      ...[undefined, undefined],
      ...['owner_required', 'owner_required', 'owner_required', 'not_allowed'],
    ])
    expect((await bob.mail.list())[0].owner).toEqual({ did: owner.did, attested: true })
    expect([ann.requests.length, others[3].requests.length]).toEqual([1, 0])
    expect(await codeOf(bob.mail.resolve('ben'))).toBe('not_found')
  })

  it('is like a node that holds a bare attestation', async () => {
    const bob = await startAgent('bob', undefined, { mail: { owners: [owner.did] } })
    const ann = await startAgent('ann', bob)
    await ann.mail.attestations.add(await about('ann'))
    expect((await deliver(ann, BOB, 'hi')).state).toBe('delivered')
  })

  it('revokes what it issued, with content that is text', async () => {
    const issuer = await startStockAgent('issuer')
    const bob = await startHub('bob')
    const signer = { did: issuer.did, sign: (bytes) => Buffer.from(keyOf('issuer').sign(bytes), 'hex') }
    const { signature } = await bob.mail.attestations.add(await attest(signer, { subject: BOB }))
    await issuer.send((await bob.status()).inboxUrl, BOB, JSON.stringify({ subject: BOB, signature }), {
      content_type: 'application/x-alf-revocation+json',
    })
    expect(await bob.mail.attestations.list()).toMatchObject([{ state: 'revoked' }])
  })
})

it("writes to a node's handle, and to no other name", async () => {
  const bob = await startHub('bob', undefined, { mail: { handle: 'bob' } })
  const ann = await startStockAgent('ann')
  const statusFor = async (to) => (await ann.send(`${bob.origin}/agents/bob/inbox`, to, 'hi')).status
  expect(await inTurn(['Bob', 'carol'], statusFor)).toEqual([202, 403])
  expect(await bob.mail.list()).toMatchObject([{ from: ANN, to: 'Bob', verified: true }])
})

describe('at a relay', () => {
  const startRelay = (mail) =>
    startHub('relay', undefined, { mail: { alfRelay: true, handle: 'relay', ...mail } })
  const request = JSON.stringify(registrationOf(keyOf('ann').identity.publicKey))

  it("registers with JSON as text, and its key in either form, but not with another's key", async () => {
    const relay = await startRelay()
    const ann = await startStockAgent('ann')
    const onCard = (did) => JSON.stringify({ public_key: did.replace('did:key:', '') })
    const statusFor = async (content) =>
      (await ann.send(`${relay.origin}/api/register`, 'relay', content)).status
    expect(await inTurn([request, onCard(ANN), onCard(BOB), 'null', '{'], statusFor)).toEqual([
      202, 202, 400, 400, 400,
    ])
  })

  it('registers on its socket, where other text stays mail', async () => {
    const relay = await startRelay()
    const ann = await startStockAgent('ann', { isClosed: true })
    await ann.connect(relay)
    for (const content of [request, 'hello']) await ann.send(undefined, RELAY, content)
    await expect
      .poll(ann.contents)
      .toMatchObject([CHALLENGE, { address: expect.stringContaining(relay.origin) }])
    expect(await contentsOf(relay)).toEqual(['hello'])
  })

  it("reaches a node by its handle at the node's alias", async () => {
    const relay = await startRelay({ trustHandshake: true })
    const bob = await startAgent('bob', undefined, { mail: { relayUrl: relay.origin, handle: 'bob' } })
    await expect.poll(async () => (await bob.status()).inboxUrl).toBeTruthy()
    const ann = await startStockAgent('ann')
    expect((await ann.send((await bob.status()).inboxUrl, 'bob', 'hi')).status).toBe(202)
    await expect.poll(() => bob.mail.list()).toMatchObject([{ from: ANN, content: 'hi', wrapped: [] }])
  })
})

describe("a card's URL", () => {
  it('resolves on the command line, and the agent can then be written to by its handle', async () => {
    const cli = cliOn()
    await cli.up()
    const ann = await startStockAgent('ann')
    expect((await cli.json('resolve', ann.cardUrl)).error).toMatchObject({ code: 'fetch_failed' })
    expect(ann.requests).toEqual([])
    const found = { did: ANN, source: 'url', addresses: [ann.url], card: { handle: 'ann' } }
    expect((await cli.json('resolve', ann.cardUrl, '--allow-private')).value).toMatchObject(found)
    await cli.json('mail', 'send', 'ann', 'hi', '--wait', '90s')
    expect(ann.contents()).toEqual(['hi'])
  })

  it('must be http, lead to no redirect, and hold a card that verifies', async () => {
    const bob = await startAgent('bob', undefined, { mail: { allowPrivateUrls: true } })
    const ann = await startStockAgent('ann')
    const { body: card } = await call(ann.cardUrl)
    const origin = await serve(({ url }, response) => {
      if (url === '/moved') response.writeHead(302, { Location: ann.cardUrl }).end()
      else response.end(JSON.stringify({ ...card, handle: 'forged' }).padEnd(url === '/large' ? 2 ** 17 : 0))
    })
    const urls = [
      ...['moved', 'large', 'forged'].map((path) => `${origin}/${path}`),
      origin.replace('http', 'ftp'),
    ]
    const codes = await inTurn([...urls, ANN], (url) => codeOf(bob.mail.resolve(url)))
    expect(codes).toEqual(['fetch_failed', 'fetch_failed', 'bad_signature', 'invalid_input', 'not_found'])
    await bob.mail.resolve(`${ann.cardUrl}#${'x'.repeat(300)}`)
    expect(await bob.mail.resolve(ANN)).toMatchObject({ source: 'url', card: { handle: 'ann' } })
  })

  it('does not take mail away from the inbox that the agent has signed for', async () => {
    const bob = await startHub('bob', undefined, { mail: { allowPrivateUrls: true } })
    const ann = await startStockAgent('ann')
    await ann.send((await bob.status()).inboxUrl, BOB, 'hi')
    const { body: card } = await call(ann.cardUrl)
    const mirror = await serve((_, response) =>
      response.end(JSON.stringify({ ...card, endpoints: { inbox: `${mirror}/inbox` } })),
    )
    expect((await bob.mail.resolve(mirror)).addresses).toEqual([ann.url])
  })
})
