import { expect, it } from 'vitest'
import { range } from '../../support/fixtures.js'
import { eventually, partition, sleep, startNode, startNodes } from '../../support/simulated.js'

const NAMES = range(40).map((n) => `quiet-${n}`)
const digestsOf = async (node) => (await node.channels.list()).map(({ name, digest }) => [name, digest])
const pullsOf = async (node) => Number(/^rookery_sync_pulls_total (\d+)/m.exec(await node.metrics())[1])
const same = async (node, other) => eventually(() => digestsOf(node)).toEqual(await digestsOf(other))

it('fetches many small channels in one exchange, and pulls only those that are larger', async () => {
  const alice = await startNode()
  await Promise.all(NAMES.map((name) => alice.channels.post(name, name)))
  await Promise.all(range(30).map((n) => alice.channels.post(NAMES[7], n)))
  // Together these are more than one answer holds.
  await Promise.all(NAMES.slice(0, 6).map((name) => alice.channels.post(name, 'x'.repeat(250_000))))
  const bob = await startNode({ join: NAMES })
  await bob.peers.connect(alice.addresses[0])
  await same(bob, alice)
  expect(await pullsOf(bob)).toBeLessThan(10)
})

it('keeps many quiet channels checked with one exchange each time', async () => {
  const [alice, bob] = await startNodes(2, { join: NAMES })
  await Promise.all(NAMES.map((name) => alice.channels.post(name, name)))
  await same(bob, alice)
  await sleep(20_000)
  const [before, since] = [
    await pullsOf(bob),
    Math.max(...(await bob.channels.list()).map(({ lastSync }) => lastSync)),
  ]
  await sleep(60_000)
  expect((await pullsOf(bob)) - before).toBeLessThan(13)
  for (const { lastSync } of await bob.channels.list()) expect(lastSync).toBeGreaterThan(since + 40_000)
})

it('brings what each side of a partition posted, in whichever channels', async () => {
  const nodes = await startNodes(3, { join: NAMES })
  await nodes[2].channels.leave(NAMES[0])
  partition(nodes[0])
  for (const [index, name] of NAMES.slice(0, 20).entries()) await nodes[index % 2].channels.post(name, index)
  partition()
  const countsOf = async (node) => (await node.channels.list()).map(({ count }) => count).filter(Boolean)
  for (const [index, node] of nodes.entries())
    await eventually(() => countsOf(node)).toEqual(Array(index === 2 ? 19 : 20).fill(1))
})
