import { describe, expect, it } from 'vitest'
import { claimOf, mayLeadTo } from '../../src/features/mail/http/addresses.js'
import { verifyCard } from '../../src/protocol/index.js'
import { cliOn } from '../support/cli.js'
import { call, startHub } from '../support/hub.js'
import { contentsOf, deliver, didOf, letter, startAgent, WAIT } from '../support/mail.js'
import { startWebAgent } from '../support/web-agent.js'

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

it('refuses over HTTP what it refuses on the mesh, with the status of each', async () => {
  const bob = await startHub('bob', undefined, { mail: { block: [didOf('eve')] } })
  const { inboxUrl } = await bob.status()
  const verdictOn = async (wire, url = inboxUrl) => {
    const { status, body } = await call(url, wire)
    return [status, body.reason]
  }
  expect(await verdictOn('{')).toEqual([400, 'malformed'])
  expect(await verdictOn(letter('web', 'bob', { level: 0 }))).toEqual([403, 'signature_required'])
  expect(await verdictOn(letter('eve', 'bob'))).toEqual([403, 'not_allowed'])
  expect(await verdictOn(letter('web', 'bob', { level: 1 }).replace('hello', 'jello'))).toEqual([
    403,
    'bad_signature',
  ])
  expect((await verdictOn(letter('web', 'carol')))[1]).toBe('wrong_recipient')
  expect((await verdictOn(letter('web', 'bob'), `${bob.origin}/agents/nobody/inbox`))[0]).toBe(404)
  expect((await verdictOn(letter('web', 'bob'), `${bob.origin}/api/register`))[0]).toBe(404)
  expect(await bob.mail.list()).toEqual([])
})

it('sends to a URL from the command line, retries what may pass, and remembers the URL', async () => {
  const cli = cliOn()
  await cli.up()
  const web = await startWebAgent('web', [503, 202, 403])
  const first = await cli.json('mail', 'send', web.did, 'one', '--url', web.url, '--wait', '90s')
  expect(first.value).toMatchObject({ state: 'delivered', transport: 'http' })
  expect(first.err).toMatchObject([{ warning: { message: expect.stringContaining('no URL') } }])
  const typo = await cli.json('mail', 'send', web.did, 'lost', '--url', `${web.url}x`, '--wait', '90s')
  expect(typo.error.message).toContain('404')
  const second = await cli.json('mail', 'send', web.did, 'two', '--wait', '90s')
  expect(second).toMatchObject({ status: 1, error: { message: expect.stringContaining('403, no') } })
  expect(web.inbox.map(({ payload }) => payload.content)).toEqual(['one'])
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

describe('a URL from a peer', () => {
  it.each([
    'file:///etc/passwd',
    'ftp://example.com/',
    'http://user:secret@example.com/',
    `http://example.com/${'x'.repeat(2048)}`,
    'example.com',
    7,
  ])('is ignored: %#', (url) => {
    expect(claimOf(url, { address: '8.8.8.8' })).toBeUndefined()
  })

  it("means the sender's machine where it says loopback", () => {
    for (const host of ['localhost', '127.0.0.1', '[::1]', '0x7f.1'])
      expect(claimOf(`http://${host}:7295/inbox`, { address: '10.0.0.5' }).url).toBe(
        'http://10.0.0.5:7295/inbox',
      )
  })

  it('leads only to a public address, or back to the sender', () => {
    const addresses = [
      '8.8.4.4',
      '10.0.0.5',
      '10.0.0.6',
      '127.0.0.1',
      '169.254.0.1',
      '::ffff:10.0.0.6',
      'fd00::1',
    ]
    const allowed = (address) => addresses.filter((each) => mayLeadTo({ address }, each))
    expect(allowed('10.0.0.5')).toEqual(['8.8.4.4', '10.0.0.5'])
    expect(allowed(undefined)).toEqual(['8.8.4.4'])
  })

  it('is not followed to loopback if it came through a proxy, until the owner allows that', async () => {
    const bob = await startHub('bob')
    const web = await startWebAgent('web')
    await fetch((await bob.status()).inboxUrl, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', 'X-Forwarded-For': '192.0.2.1' },
      body: letter('web', 'bob', { reply_to: web.url }),
    })
    const { id } = await bob.mail.reply('#1', 'pong')
    await expect.poll(async () => (await bob.mail.sent(id)).message).toContain('is not a public address')
    expect(web.inbox).toEqual([])

    await bob.mail.settings({ allowPrivateUrls: true })
    expect((await bob.mail.sent(id, WAIT)).state).toBe('delivered')
  })
})
