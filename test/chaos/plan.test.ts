import { expect, it } from 'vitest'
import { FAULT_KINDS, planFaults } from '../../scripts/chaos/plan.js'
import { range } from '../support/fixtures.js'

const planOf = (seed, seconds = 60) =>
  planFaults({ seed, nodes: 5, seconds, slowdown: 1, faults: FAULT_KINDS })

it('makes the same faults from the same seed, and others from another', () => {
  expect(planOf(1)).toEqual(planOf(1))
  expect(planOf(1)).not.toEqual(planOf(2))
})

it('has every kind of fault in even the shortest run', () => {
  for (const seed of range(20))
    expect(new Set(planOf(seed, 1).map(({ kind }) => kind))).toEqual(new Set(FAULT_KINDS))
})
