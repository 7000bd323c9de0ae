import { expect, it } from 'vitest'
import { range } from '../../support/fixtures.js'
import { inTurn } from '../../support/limits.js'
import { converged, startNode } from '../../support/simulated.js'

const patiently = { waitMs: 120_000 }
const job = { title: 'Index the archive', description: 'All of it' }

it('grants one of twenty simultaneous claims, and tells the others why not', async () => {
  const creator = await startNode({ join: ['general'] })
  const racers = await inTurn(range(20), () => startNode({ peers: creator.addresses, join: ['general'] }))
  const nodes = [creator, ...racers]
  const { id } = await creator.tasks.create('general', job)
  await converged(nodes)
  const results = await Promise.allSettled(racers.map((node) => node.tasks.claim(id, patiently)))
  const winner = racers[results.findIndex(({ status }) => status === 'fulfilled')]
  expect(results.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(19).fill('already_claimed'))

  await winner.tasks.submit(id, { pages: 7 }, patiently)
  await converged(nodes)
  const expected = await creator.tasks.show(id)
  expect(expected).toMatchObject({
    claimedBy: winner.identity.agentId,
    resultPayload: { pages: 7 },
    final: true,
  })
  expect(expected.refused.length).toBeGreaterThan(1)
  for (const node of racers) expect(await node.tasks.show(id)).toEqual(expected)
})
