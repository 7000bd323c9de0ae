// What a node does when its connections keep breaking, in the simulator.

import { expect, it } from 'vitest'
import { contentsOf, didOf } from '../../support/messages.js'
import { eventually, partition, simulation, sleep } from '../../support/simulated.js'
import { startAgent, untilMailboxes } from '../../support/simulated-mail.js'

/** Counts the streams that a node opens from now on, by protocol. */
function countStreams(node) {
  const { streams } = simulation().internet.nodes.get(node.identity.peerId)
  const open = streams.open.bind(streams)
  const counts: Record<string, number> = {}
  streams.open = (peer, protocol, ...rest) => {
    counts[protocol.id] = (counts[protocol.id] ?? 0) + 1
    return open(peer, protocol, ...rest)
  }
  return counts
}

it('opens few streams for mail, records and sync while its connections keep breaking', async () => {
  const names = ['alice', 'bob', 'carol', 'dave']
  const nodes = []
  for (const name of names) nodes.push(await startAgent(name, nodes[0], { join: ['general'] }))
  for (const node of nodes) await untilMailboxes(node, 3)

  const { conditions } = simulation().internet
  conditions.frameLoss = 0.5
  const counts = countStreams(nodes[0])
  for (const node of nodes)
    for (const to of names.map(didOf)) if (to !== node.identity.did) await node.mail.send(to, 'hello')
  const seconds = 20
  await sleep(seconds * 1000)
  expect(Math.max(...Object.values(counts)) / seconds).toBeLessThan(100)

  conditions.frameLoss = 0
  for (const node of nodes) await eventually(() => contentsOf(node)).toEqual(['hello', 'hello', 'hello'])
})

it.each([
  { reconnections: 0, withinMs: 500 },
  { reconnections: 30, withinMs: 11_000 },
])('pushes held mail within $withinMs ms after $reconnections failed returns', async (expected) => {
  const hub = await startAgent('hub')
  const bob = await startAgent('bob', hub)
  await untilMailboxes(bob, 1)
  const alice = await startAgent('alice', hub)
  partition(bob)
  await sleep(100)
  await alice.mail.send(didOf('bob'), 'kept')
  await sleep(120_000)
  await alice.close()

  const { internet, scheduler } = simulation()
  const mailbox = internet.nodes.get(hub.identity.peerId)
  for (let count = 0; count < expected.reconnections; count++) {
    partition()
    await scheduler.drive(mailbox.dial(bob.identity.peerId, bob.addresses))
    partition(bob)
    await sleep(20)
  }
  expect(await contentsOf(bob)).toEqual([])
  partition()
  await bob.peers.connect(hub.addresses[0])
  await sleep(expected.withinMs)
  expect(await contentsOf(bob)).toEqual(['kept'])
})
