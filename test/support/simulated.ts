// Nodes in the simulator, for tests of logic. Each test gets a simulation of its own, whose seed is the test's name.
// Time passes only while the test awaits a node, `sleep` or `eventually`.
import { expect, onTestFinished } from 'vitest'
import { env } from '../../dist/core/env.js'
import { SigningKey } from '../../dist/protocol/ed25519.js'
import { Simulation } from '../../scripts/simulator/simulation.js'
import { seedOf } from './fixtures.js'

const TIMEOUT_MS = 600_000

let current: Simulation | undefined

export function simulation() {
  if (current) return current
  current = new Simulation(expect.getState().currentTestName)
  onTestFinished(() => {
    current.close()
    current = undefined
  })
  return current
}

/** The true time of day in the simulation. */
export const now = () => simulation() && env.now()
export const sleep = (ms) => simulation().sleep(ms)

/**
 * Takes the options of `Rookery.start`. The `home` of a node that has stopped starts that machine again. With a
 * `name`, a new node has the key that `keyOf(name)` gives. The node's `machine` can crash it and set its clock.
 */
export async function startNode({ home, name, ...options } = {}) {
  const machine = simulation().machines.find((each) => each.home === home) ?? simulation().addMachine()
  if (name) machine.key ??= new SigningKey(seedOf(name))
  return Object.assign(await machine.start(options), { machine })
}

/** Each is given the first one's address, and all have met when this resolves. */
export async function startNodes(count, options = { join: ['general'] }) {
  const nodes = [await startNode(options)]
  while (nodes.length < count) nodes.push(await startNode({ ...options, peers: nodes[0].addresses }))
  for (const [index, node] of nodes.entries())
    for (const earlier of nodes.slice(1, index)) await node.peers.connect(earlier.addresses[0])
  return nodes
}

/** Separates these nodes from the others. With none, it heals the network. */
export const partition = (...nodes) => simulation().partition(nodes.map(({ machine }) => machine))

/** As `expect.poll`, in simulated time: `await eventually(() => node.status()).toMatchObject({ peers: 1 })`. */
export function eventually(look, words = []) {
  async function assert(...expected) {
    const deadline = simulation().scheduler.time + TIMEOUT_MS
    for (let pauseMs = 10; ; pauseMs = Math.min(1.5 * pauseMs, 1000)) {
      try {
        const assertion = words.slice(0, -1).reduce((chain, word) => chain[word], expect(await look()))
        return assertion[words.at(-1)](...expected)
      } catch (error) {
        if (simulation().scheduler.time > deadline) throw error
      }
      await sleep(Math.ceil(pauseMs))
    }
  }
  return new Proxy(assert, { get: (_, word) => eventually(look, [...words, word]) })
}

export async function statusOf(node, channel = 'general') {
  return (await node.channels.list()).find(({ name }) => name === channel)
}

export function untilHolds(node, count, channel = 'general') {
  return eventually(async () => (await statusOf(node, channel)).count).toBe(count)
}

/** Resolves once the nodes hold the same entries of a channel. */
export function converged(nodes, channel = 'general') {
  const digests = () => Promise.all(nodes.map(async (node) => (await statusOf(node, channel)).digest))
  return eventually(async () => new Set(await digests()).size).toBe(1)
}
