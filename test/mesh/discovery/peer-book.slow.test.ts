import { expect, it, onTestFinished, vi } from 'vitest'
import { cutOff, startNode } from '../../support/nodes.js'

const connectedTo = async (node) =>
  (await node.peers.list()).filter(({ connected }) => connected).map(({ peerId }) => peerId)

/** The second refuses the newcomer meanwhile, so no discovery can have brought those two together. */
async function meetOnlyTheFirst() {
  const first = await startNode()
  const second = await startNode({ peers: first.addresses })
  const earlier = await startNode()
  await earlier.close()
  await cutOff(second, earlier)
  // Mail would dial whomever it picked as a mailbox.
  const newcomer = await startNode({ home: earlier.home, peers: first.addresses, mail: { mailboxes: [] } })
  return { first, second, newcomer }
}

it('remembers those introductions across a restart', async () => {
  const { first, second, newcomer } = await meetOnlyTheFirst()
  await Promise.all([newcomer.close(), first.close()])
  await cutOff(second)
  const again = await startNode({ home: newcomer.home })
  await expect.poll(() => connectedTo(again)).toEqual([second.identity.peerId])
})

it('goes on redialling when the clock is set back', async () => {
  const away = await startNode()
  await away.close()
  const node = await startNode({ peers: away.addresses })
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 3_600_000, shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  await startNode({ home: away.home })
  await expect.poll(() => connectedTo(node)).toEqual([away.identity.peerId])
})

it('turns to the peers of a first peer that dies before discovery has found another', async () => {
  const { first, second, newcomer } = await meetOnlyTheFirst()
  await first.close()
  await cutOff(second)
  await expect.poll(() => connectedTo(newcomer)).toEqual([second.identity.peerId])
})

const DAY_MS = 24 * 3_600_000
const STEP_MS = 15 * 60_000

/** Starts a node, and gives it `runFor`, which fires its timer of a quarter of an hour as often as those days would. */
async function startTimedNode(options) {
  const timers = vi.spyOn(globalThis, 'setInterval')
  const node = await startNode(options)
  const [[step]] = timers.mock.calls.filter(([, ms]) => ms === STEP_MS)
  timers.mockRestore()
  async function runFor(days) {
    const isTried = ({ connected, lastError }) => connected || lastError
    await expect.poll(async () => (await node.peers.list()).every(isTried)).toBe(true)
    await Promise.all(Array.from({ length: (days * DAY_MS) / STEP_MS }, step))
  }
  return { node, runFor }
}

const knownTo = async (node) => (await node.peers.list()).map(({ peerId }) => peerId).sort()
const idsOf = (...nodes) => nodes.map(({ identity }) => identity.peerId).sort()

/** A peer's addresses are known once it is in the book. */
function untilRemembered(node, count) {
  const remembered = async () => (await node.peers.list()).filter(({ addresses }) => addresses.length > 0)
  return expect.poll(remembered).toHaveLength(count)
}

it('gives up on a peer after four weeks of its own running time, unless the owner named it', async () => {
  const [given, dialled] = [await startNode(), await startNode()]
  const first = await startNode({ peers: given.addresses })
  await first.peers.connect(dialled.addresses[0])
  const visitor = await startNode({ peers: first.addresses })
  await untilRemembered(first, 3)
  await Promise.all([first, given, dialled, visitor].map((node) => node.close()))

  const second = await startTimedNode({ home: first.home })
  await second.runFor(14)
  await second.node.close()
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 365 * DAY_MS, shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  const third = await startTimedNode({ home: first.home })
  await third.runFor(13)
  expect(await knownTo(third.node)).toEqual(idsOf(given, dialled, visitor))
  await third.runFor(1)
  expect(await knownTo(third.node)).toEqual(idsOf(given, dialled))
  await third.node.close()
  expect(await knownTo(await startNode({ home: first.home }))).toEqual(idsOf(given, dialled))
})

it('counts from nothing again once a peer has come back', async () => {
  const first = await startNode()
  const visitor = await startNode({ peers: first.addresses })
  await untilRemembered(first, 1)
  await Promise.all([first.close(), visitor.close()])
  const { node, runFor } = await startTimedNode({ home: first.home })
  await runFor(27)
  // Its new address shows when the book has heard of its return.
  const back = await startNode({
    home: visitor.home,
    listen: ['/ip4/127.0.0.1/tcp/0'],
    peers: node.addresses,
  })
  await expect.poll(async () => (await node.peers.list())[0].addresses).toContain(back.addresses[0])
  await runFor(28)
  await back.close()
  await expect.poll(() => connectedTo(node)).toEqual([])
  await runFor(27)
  expect(await knownTo(node)).toEqual(idsOf(visitor))
})

it('never gives up on a member of its team', async () => {
  const { node, runFor } = await startTimedNode()
  await node.team.create('acme', { as: 'alice' })
  const member = await startNode()
  await member.team.join((await node.team.invite()).ticket, { as: 'bob' })
  await untilRemembered(node, 1)
  await member.close()
  await expect.poll(() => connectedTo(node)).toEqual([])
  await runFor(29)
  expect(await knownTo(node)).toEqual(idsOf(member))
})
