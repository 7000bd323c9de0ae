import { expect, it } from 'vitest'
import { DEFAULTS, simulateChaos } from '../../scripts/chaos/simulated/run.js'

it('keeps every promise through faults of every kind, and replays a seed exactly', async () => {
  const results = []
  for (const seed of [1, 2, 1])
    results.push(await simulateChaos({ ...DEFAULTS, nodes: 3, seconds: 40, seed }))
  const [first, other, again] = results
  expect(results.flatMap(({ violations }) => violations)).toEqual([])
  for (const work of ['posts', 'mails', 'group messages', 'ballots', 'claims'])
    expect(first.counts[work] + other.counts[work], work).toBeGreaterThan(0)
  expect(again).toEqual(first)
  expect(other.traceHash).not.toBe(first.traceHash)
})
