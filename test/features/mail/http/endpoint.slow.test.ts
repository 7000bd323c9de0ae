// Mail to and from agents that speak HTTP.
import { expect, it } from 'vitest'
import { cliOn } from '../../../support/cli.js'
import { call, startHub } from '../../../support/hub.js'
import { didOf, letter, WAIT } from '../../../support/mail.js'
import { startWebAgent } from '../../../support/web-agent.js'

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

it('follows no URL to loopback if it came through a proxy, until the owner allows that', async () => {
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
