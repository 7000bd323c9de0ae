import { expect, it } from 'vitest'
import { env } from '../../dist/core/env.js'
import { Process } from '../../scripts/simulator/scheduler.js'
import { Simulation } from '../../scripts/simulator/simulation.js'
import { payloadsOf } from '../support/fixtures.js'
import { codeOf } from '../support/limits.js'
import {
  converged,
  eventually,
  now,
  partition,
  simulation,
  sleep,
  startNode,
  startNodes,
  statusOf,
  untilHolds,
} from '../support/simulated.js'

async function traceOf(seed) {
  const world = new Simulation(seed)
  try {
    const [one, two] = [world.addMachine(), world.addMachine()]
    const alice = await one.start({ join: ['general'] })
    const bob = await two.start({ join: ['general'], peers: alice.addresses })
    await alice.channels.post('general', 'hello')
    await bob.mail.send(alice.identity.did, 'hello', { waitMs: 60_000 })
    two.cutPower()
    await two.start()
    await world.sleep(60_000)
    return world.scheduler.traceHash
  } finally {
    world.close()
  }
}

it('replays a run exactly from its seed, and gives another run for another seed', async () => {
  const [first, other, again] = [await traceOf(1), await traceOf(2), await traceOf(1)]
  expect(again).toBe(first)
  expect(other).not.toBe(first)
})

it("leaves keys to the system's generator once it is closed", () => {
  const draw = (seed) => {
    const world = new Simulation(seed)
    const inside = env.randomBytes(32).toString('hex')
    world.close()
    return { inside, after: env.randomBytes(32).toString('hex') }
  }
  const [first, second] = [draw(1), draw(1)]
  expect(second.inside).toBe(first.inside)
  expect(second.after).not.toBe(first.after)
})

it('lets nothing cross a partition, and syncs what gossip lost once it heals', async () => {
  const nodes = await startNodes(3)
  simulation().internet.conditions.gossipLoss = 1
  partition(nodes[2])
  await nodes[0].channels.post('general', 'hello')
  await untilHolds(nodes[1], 1)
  await sleep(300_000)
  expect((await statusOf(nodes[2])).count).toBe(0)
  partition()
  await converged(nodes)
})

it('keeps what was acknowledged through a power cut, and fails the calls that were under way', async () => {
  const node = await startNode()
  await node.channels.post('general', 'kept')
  const waiting = codeOf(node.inbox.read({ waitMs: 60_000 }))
  node.machine.cutPower()
  expect(await waiting).toBe('not_running')
  const again = await startNode({ home: node.home })
  expect(payloadsOf(await again.channels.read('general'))).toEqual(['kept'])
})

it('forgets writes that were not flushed, and no others', async () => {
  const { disk } = simulation().addMachine()
  const { db } = disk.open()
  const write = (key, sync) => {
    const batch = db.batch()
    batch.put(key, 'value')
    return simulation().scheduler.drive(batch.write({ sync }))
  }
  await write('01', false)
  await write('02', true)
  let lost = 0
  while (lost === 0) {
    await write('03', false)
    lost = disk.cutPower()
    if (lost === 0) await simulation().scheduler.drive(db.clear({ gte: '03' }).then(() => write('02', true)))
  }
  expect(['01', '02', '03'].map((key) => db.get(key))).toEqual(['value', 'value', undefined])
})

it('gives each machine a clock of its own, and runs nothing on one that is paused', async () => {
  const [fast, paused] = await startNodes(2)
  fast.machine.clock.errorMs = 3_600_000
  paused.machine.pause()
  const before = now()
  expect((await fast.channels.post('general', 'hello')).envelope.timestamp - before).toBe(3_600_000)

  let isAnswered = false
  const asking = paused.status().then(() => (isAnswered = true))
  await sleep(10_000)
  expect(isAnswered).toBe(false)
  paused.machine.resume()
  await asking
  await eventually(() => statusOf(paused)).toMatchObject({ count: 1 })
})

it('runs what a paused process has missed before what is due as it resumes', async () => {
  const { scheduler } = simulation()
  const process = new Process('paused', { errorMs: 0 })
  const order = []
  scheduler.pause(process)
  scheduler.schedule(scheduler.outside, 100, () => scheduler.resume(process))
  for (const ms of [10, 20, 100]) scheduler.schedule(process, ms, () => order.push(ms))
  await sleep(200)
  expect(order).toEqual([10, 20, 100])
})
