import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { HintScheduler } from '../../../dist/features/hooks/hint-scheduler.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { keyOf, range } from '../../support/fixtures.js'
import { fromEve, startReceiver } from '../../support/hooks.js'
import { freePort, serve } from '../../support/http.js'
import { deliver, startAgent } from '../../support/mail.js'
import { now, simulation, sleep } from '../../support/simulated.js'

const ALICE = keyOf('alice').identity

describe('a wake hook', () => {
  it('survives a restart, with the hint that it was owed, and can be woken by mail', async () => {
    const [alice, { url, hints }] = await Promise.all([startAgent('alice'), startReceiver()])
    await alice.hooks.add(url, { coalesceSeconds: 300, mail: true })
    await alice.channels.import([fromEve('one')])
    await expect.poll(hints).toHaveLength(1)
    await alice.channels.import([fromEve('two')])
    await alice.close()
    const again = await startAgent('alice', undefined, { home: alice.home })
    await expect.poll(hints).toMatchObject([{ storedSeq: 1 }, { storedSeq: 2 }])
    await deliver(await startAgent('bob', again), ALICE.did, 'hello')
    await expect.poll(() => hints()[2]).toMatchObject({ kind: 'mail', cursor: 1 })
  })

  it('keeps the hint that it was owed when it is added again', async () => {
    const [alice, { url, hints }] = await Promise.all([startAgent('alice'), startReceiver()])
    await alice.hooks.add(url, { coalesceSeconds: 300 })
    await alice.channels.import([fromEve('one')])
    await expect.poll(hints).toHaveLength(1)
    await alice.channels.import([fromEve('two')])
    await alice.hooks.add(url)
    await expect.poll(hints).toMatchObject([{ storedSeq: 1 }, { storedSeq: 2 }])
  })

  it('is not kept unless its URL itself echoes the challenge', async () => {
    const [alice, willing] = await Promise.all([startAgent('alice'), startReceiver()])
    for (const [url, cause] of [
      [await serve((_, response) => response.end('{"nonce":"0"}')), 'something else'],
      [await serve((_, response) => response.end('x'.repeat(20_000))), 'more than'],
      [await serve((_, response) => response.writeHead(307, { location: willing.url }).end()), '307'],
      [`http://127.0.0.1:${await freePort()}`, 'ECONNREFUSED'],
    ]) {
      await expect(alice.hooks.add(url)).rejects.toMatchObject({
        code: 'hook_unverified',
        message: expect.stringContaining(cause),
      })
    }
    expect([await alice.hooks.list(), willing.calls]).toEqual([[], []])
  })
})

function schedulerOf(windowMs, deliver) {
  simulation()
  const scheduler = new HintScheduler({ windowMs, deliver, onOutcome() {} })
  onTestFinished(() => scheduler.stop())
  return scheduler
}

describe('the schedule of hints', () => {
  it('sends the first at once, and the newest after the window', async () => {
    const start = now()
    const sent = []
    const scheduler = schedulerOf(10_000, async (hint) => void sent.push([hint, now() - start]))
    for (const hint of ['first', 'older', 'newest']) {
      scheduler.offer('general', hint)
      await sleep(1)
    }
    await sleep(60_000)
    expect(sent).toEqual([
      ['first', 0],
      ['newest', 10_000],
    ])
  })

  it.each([
    [true, 2],
    [false, 1],
  ])('tries a hint once more only if its failure may pass: %s', async (isWorthRetrying, calls) => {
    const deliver = vi.fn(async () => ({ message: 'it failed', isWorthRetrying }))
    schedulerOf(10_000, deliver).offer('general', 'hint')
    await sleep(60_000)
    expect(deliver).toHaveBeenCalledTimes(calls)
  })

  it('calls a hook so often in an hour, and then with the newest hint that waited', async () => {
    const hints = []
    const scheduler = schedulerOf(0, async (hint) => void hints.push(hint))
    await sleep(59_999)
    for (const index of range(LIMITS.hookCallsPerHour)) scheduler.offer(`topic ${index}`, 'early')
    for (const hint of ['older', 'newest']) scheduler.offer('late', hint)
    await sleep(3_600_000)
    expect(hints).toHaveLength(LIMITS.hookCallsPerHour)
    await sleep(2)
    expect(hints.slice(LIMITS.hookCallsPerHour)).toEqual(['newest'])
  })
})
