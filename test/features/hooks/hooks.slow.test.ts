import { createHmac } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { LIMITS } from '../../../src/protocol/limits.js'
import { cliOn } from '../../support/cli.js'
import { keyOf, range } from '../../support/fixtures.js'
import { fromEve, startReceiver } from '../../support/hooks.js'
import { ask, serve } from '../../support/http.js'
import { atAndPast, codeOf } from '../../support/limits.js'
import { startAgent } from '../../support/mail.js'
import { startNode } from '../../support/nodes.js'

const ALICE = keyOf('alice').identity
const secret = 's'.repeat(32)

describe('a wake hook', () => {
  it('gets a challenge, then signed hints with no content: the first at once, and the newest after the window', async () => {
    const [alice, { url, calls, hints }] = await Promise.all([startAgent('alice'), startReceiver()])
    const { hookId } = await alice.hooks.add(url, { secret, channels: ['#General'], coalesceSeconds: 5 })
    await alice.channels.post('general', { message: 'mine' })
    await alice.channels.import([fromEve('elsewhere', 'other'), fromEve('private words')])
    await expect.poll(hints).toHaveLength(1)
    const last = fromEve(`private words for ${ALICE.agentId}`)
    await alice.channels.import([...range(20).map((index) => fromEve(index)), last])
    await expect.poll(hints).toHaveLength(2)

    const common = {
      hub: `mesh:${ALICE.publicKey}`,
      hookId,
      agentId: ALICE.agentId,
      sentAt: expect.any(Number),
    }
    const { id: envelopeId, sender } = last.envelope
    expect(calls.map(({ hint }) => hint)).toEqual([
      { ...common, kind: 'verify', nonce: expect.stringMatching(/^[0-9a-f]{64}$/) },
      expect.objectContaining({ storedSeq: 2, mentioned: false }),
      {
        ...common,
        kind: 'wake',
        channel: 'general',
        storedSeq: 23,
        envelopeId,
        sender,
        type: 'intel',
        mentioned: true,
      },
    ])
    for (const { body, headers } of calls) {
      expect(headers).toMatchObject({
        'content-length': String(body.length),
        'user-agent': 'SwarmRelay-Hub/1.0',
        'x-oaf-hook': hookId,
        'x-oaf-signature': `hmac-sha256=${createHmac('sha256', secret).update(body).digest('hex')}`,
      })
    }
  })

  it('is tried once more after a 5xx, while one that never answers holds up nothing', async () => {
    const statuses = [503, 204]
    const alice = await startAgent('alice')
    const [dead, shaky] = [await startReceiver(() => undefined), await startReceiver(() => statuses.shift())]
    for (const { url } of [dead, shaky]) await alice.hooks.add(url)
    await alice.channels.import([fromEve('one')])
    await expect.poll(shaky.hints).toHaveLength(1)
    await alice.channels.post('general', { message: 'still here' })
    expect(await alice.metrics()).toContain('rookery_hook_hints_total{outcome="failed"} 0')
    await expect.poll(shaky.hints).toMatchObject([{ storedSeq: 1 }, { storedSeq: 1 }])
    await expect
      .poll(() => alice.hooks.list())
      .toMatchObject([{ failures: 1, lastError: 'no answer in 5 s' }, { failures: 0 }])
  })

  it('is disabled after failures in ten windows, however many channels fail in each, until it is renewed', async () => {
    let status = 404
    const [alice, { url, hints }] = await Promise.all([startAgent('alice'), startReceiver(() => status)])
    await alice.hooks.add(url)
    await alice.channels.import(range(10).map((index) => fromEve('x', `channel-${index}`)))
    await expect.poll(() => alice.metrics()).toContain('rookery_hook_hints_total{outcome="failed"} 10')
    expect(await alice.hooks.list()).toMatchObject([{ status: 'active', failures: 1 }])
    const { now } = Date
    const clock = vi.spyOn(Date, 'now')
    onTestFinished(() => clock.mockRestore())
    for (const index of range(9)) {
      clock.mockImplementation(() => now() + (index + 1) * 10_000)
      await alice.channels.import([fromEve('x', `later-${index}`)])
      await expect.poll(() => alice.hooks.list()).toMatchObject([{ failures: index + 2 }])
    }
    await expect
      .poll(() => alice.hooks.list())
      .toMatchObject([{ status: 'disabled', lastError: 'it answered 404' }])
    expect(await alice.doctor()).toContainEqual(expect.objectContaining({ check: 'hooks', level: 'problem' }))
    await alice.channels.import([fromEve('unheard', 'while-disabled')])
    status = 200
    expect(await alice.hooks.renew(url)).toMatchObject({ status: 'active', failures: 0 })
    await alice.channels.import([fromEve('heard')])
    await expect.poll(() => hints().slice(19)).toMatchObject([{ channel: 'general' }])
  })

  it('is added with a warning for each channel that is not joined', async () => {
    const [{ home }, { url }] = await Promise.all([
      startAgent('alice', undefined, { join: ['general'] }),
      startReceiver(),
    ])
    const flags = ['#General', '*', 'other'].flatMap((name) => ['--channel', name])
    expect(await cliOn(home).json('hook', 'add', url, ...flags)).toMatchObject({
      status: 0,
      err: [{ warning: { message: expect.stringContaining('#other is not joined') } }],
    })
  })

  it('is managed from the command line, which never shows or logs a secret that it was given', async () => {
    const [{ home }, { url, calls }] = await Promise.all([startAgent('alice'), startReceiver()])
    const cli = cliOn(home)
    writeFileSync(join(home, 'secret'), `\ufeff${secret}\r\n`)
    const added = await cli(
      'hook',
      'add',
      url,
      '--secret-file',
      join(home, 'secret'),
      '--mentions-only',
      '--coalesce',
      '1m',
    )
    const { out } = await cli.json('hook', 'list')
    expect(out).toMatchObject([{ url, mentionsOnly: true, coalesceSeconds: 60, channels: ['*'] }])
    expect(calls[0].headers['x-oaf-signature']).toContain(
      createHmac('sha256', secret).update(calls[0].body).digest('hex'),
    )
    expect(added.stdout + JSON.stringify(out) + readFileSync(join(home, 'node.log'))).not.toContain(secret)
    await cli('hook', 'remove', out[0].hookId.slice(0, 9))
    expect((await cli.json('hook', 'list')).out).toEqual([])
  })
})

it("reads a hook's longest answer and the console's longest form, and none that is longer", async () => {
  const node = await startNode({ join: ['general'] })
  const origin = await serve(async (request, response) =>
    response.end(JSON.stringify(await json(request)).padEnd(request.url.slice(1))),
  )
  const add = (n) => codeOf(node.hooks.add(`${origin}/${n}`))
  expect(await atAndPast(LIMITS.hookAnswerBytes, add)).toEqual(['taken', 'hook_unverified'])

  const { url } = await node.openConsole()
  const submit = async (n) => {
    const form = { channel: 'general', text: 'a', pad: 'x'.repeat(n - 'channel=general&text=a&pad='.length) }
    return (await ask(`${url}post`, { origin: new URL(url).origin, connection: 'keep-alive' }, form)).status
  }
  expect(await atAndPast(LIMITS.formBytes, submit)).toEqual([303, 413])
})
