import { expect, it, onTestFinished, vi } from 'vitest'
import { Ingest } from '../../dist/core/channels/ingest.js'
import { range } from '../support/fixtures.js'
import { partition, simulation, sleep, startNode, statusOf, untilHolds } from '../support/simulated.js'

const NODES = 40
const HISTORY = 300
const ROUND_MS = 5000
const MOST_ROUNDS = 200

/** New entries are dated among the old, which is the worst case for sync by ranges. */
async function postInThePast(node) {
  node.machine.clock.errorMs = -simulation().scheduler.random.between(0, 3_600_000)
  await node.channels.post('general', 'hello')
  node.machine.clock.errorMs = 0
}

it('brings 40 nodes level under loss and churn, and sends no entry twice', async () => {
  const { internet, scheduler } = simulation()
  internet.conditions.gossipLoss = 1
  const nodes = [await startNode({ join: ['general'] })]
  for (const _ of range(HISTORY)) await postInThePast(nodes[0])
  while (nodes.length < NODES)
    nodes.push(await startNode({ join: ['general'], peers: scheduler.random.pick(nodes).addresses }))
  for (const node of nodes) await untilHolds(node, HISTORY)

  const take = vi.spyOn(Ingest.prototype, 'take')
  onTestFinished(() => take.mockRestore())
  internet.conditions.frameLoss = 0.05
  await Promise.all(nodes.map(postInThePast))
  const isLevel = async () =>
    (await Promise.all(nodes.map((node) => statusOf(node)))).every(({ count }) => count === HISTORY + NODES)
  for (let round = 0; !(await isLevel()); round++) {
    expect(round).toBeLessThan(MOST_ROUNDS)
    partition(...nodes.filter(() => scheduler.random.oneIn(10)))
    await sleep(ROUND_MS)
  }
  expect(take.mock.calls.flatMap(([entries]) => entries).length / NODES).toBe(NODES - 1)
})
