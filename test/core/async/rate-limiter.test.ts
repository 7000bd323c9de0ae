import fc from 'fast-check'
import { expect, it } from 'vitest'
import { RateLimiter } from '../../../src/core/async/rate-limiter.js'

it('never allows more than the rate in any window, and frees each within a minute of its due', () => {
  const rate = { most: 5, perMs: 600_000 }
  const property = fc.property(fc.array(fc.nat(200_000), { maxLength: 80, size: 'max' }), (pauses) => {
    const allowance = new RateLimiter(rate.perMs)
    const spent = []
    const within = (ms, now) => spent.filter((at) => at > now - ms).length
    let now = 1_790_000_000_000
    for (const pause of pauses) {
      now += pause
      const nextAt = allowance.nextAt(rate, now)
      expect(allowance.left(rate, nextAt)).toBeGreaterThan(0)
      if (nextAt > now) {
        expect(allowance.left(rate, nextAt - 1)).toBe(0)
        expect(within(rate.perMs + 60_000, now)).toBeGreaterThanOrEqual(rate.most)
        continue
      }
      allowance.spend(now)
      spent.push(now)
      expect(within(rate.perMs, now)).toBeLessThanOrEqual(rate.most)
    }
    expect(Object.keys(allowance.spending).length).toBeLessThanOrEqual(11)
  })
  fc.assert(property, { seed: 1 })
})

it('keeps a window for each key, and says how long to wait', () => {
  const [limiter, rate] = [new RateLimiter(60_000), { most: 2, perMs: 60_000 }]
  const takes = [
    [0, 'a'],
    [30_000, 'a'],
    [30_000, 'b'],
    [40_000, 'a'],
    [61_000, 'a'],
    [61_000, 'a'],
  ]
  expect(takes.map(([now, key]) => limiter.take(rate, now, key))).toEqual([0, 0, 0, 21_000, 0, 30_000])
})
