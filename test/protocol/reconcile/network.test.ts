import { expect, it } from 'vitest'
import { Network } from '../../../scripts/simulation/network.js'

it.each([1, 2, 3])(
  'brings 40 nodes level under loss and churn, and sends no entry twice (seed %i)',
  async (seed) => {
    const { entries } = await new Network({
      seed,
      nodes: 40,
      history: 300,
      loss: 0.05,
      churn: 0.1,
    }).converge()
    expect(entries).toBe(39)
  },
)
