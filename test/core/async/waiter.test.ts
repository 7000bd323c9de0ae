import { expect, it } from 'vitest'
import { Waiter } from '../../../dist/core/async/waiter.js'
import { now, simulation, sleep } from '../../support/simulated.js'

it('misses no change that comes while it looks', async () => {
  const waiter = new Waiter()
  let looks = 0
  const look = async () => {
    if (++looks < 3) waiter.notify()
    return looks
  }
  expect(await waiter.until(look, (count) => count === 3)).toBe(3)
})

it('looks once more when its time is up, and is woken by no other key', async () => {
  const [waiter, start, looks] = [new Waiter(), now(), []]
  const waiting = waiter.until(
    () => looks.push(now() - start),
    () => false,
    { ms: 500, key: 'mine' },
  )
  for (const key of ['other', undefined, 'mine']) await sleep(100).then(() => waiter.notify(key))
  await simulation().scheduler.drive(waiting)
  expect(looks).toEqual([0, 300, 500])
})

it("rejects with its signal's reason", async () => {
  const stop = new AbortController()
  const waiting = new Waiter().until(() => false, Boolean, { signal: stop.signal })
  stop.abort(new Error('enough'))
  await expect(waiting).rejects.toThrow('enough')
})
