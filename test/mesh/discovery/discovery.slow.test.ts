import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join as joinPath } from 'node:path'
import { expect, it } from 'vitest'
import { run } from '../../support/cli.js'
import { range, scratch } from '../../support/fixtures.js'
import { startDevnet, startNode, untilHolds } from '../../support/nodes.js'

const join = ['general']
const peerCount = async (node) => (await node.status()).peers

it('finds the others through one address, and stays connected when that peer is killed', async () => {
  const network = await startDevnet({ size: 4, join, processes: true })
  await network.kill(0)
  await network.node(1).channels.post('general', 'still here')
  await untilHolds(network.node(3), 1)
})

it('brings two nodes with many channels together through a visitor that joins none', async () => {
  const many = [...join, ...range(20).map((index) => `quiet-${index}`)]
  const [ann, bob] = [await startNode({ join: many }), await startNode({ join: many })]
  await ann.channels.post('general', 'from the other side')
  await startNode({ peers: [ann.addresses[0], bob.addresses[0]] })
  await untilHolds(bob, 1)
})

it('warns of a peer that is away, and connects when it appears', async () => {
  const away = await startNode()
  await away.close()
  const warnings = []
  const node = await startNode({ peers: away.addresses, onWarning: (message) => warnings.push(message) })
  await expect.poll(() => warnings).toEqual([expect.stringContaining('nothing is listening there')])
  expect(await node.doctor()).toContainEqual(expect.objectContaining({ check: 'peers', level: 'problem' }))

  await startNode({ home: away.home })
  await expect.poll(() => peerCount(node)).toBe(1)
})

it('forgets a peer for good, in the settings too', async () => {
  const other = await startNode()
  const node = await startNode({ peers: other.addresses })
  await expect.poll(() => peerCount(other)).toBe(1)
  await other.close()
  await node.peers.forget(other.identity.agentId)
  await node.close()
  expect(JSON.parse(readFileSync(joinPath(node.home, 'config.json'), 'utf8')).peers).toEqual([])
  expect(await (await startNode({ home: node.home })).peers.list()).toEqual([])
})

const ISOLATED = ['--user', '--map-root-user', '--net']
const canIsolate = spawnSync('unshare', [...ISOLATED, 'ip', 'link', 'add', 'type', 'veth']).status === 0

// Multicast must not leave the test, so it runs in a network namespace of its own.
it.skipIf(!canIsolate)('finds a node on the local network by mDNS, given no address', async () => {
  const setUp = `
    ip link set lo up && ip link add veth0 type veth peer name veth1 && ip link set veth0 up && ip link set veth1 up &&
    ip address add 192.168.77.1/24 dev veth0 && ip route add default dev veth0 && exec "$0" --input-type=module`
  const input = `
    import { Rookery } from 'rookery'
    const [a, b] = await Promise.all(${JSON.stringify([scratch(), scratch()])}.map((home) => Rookery.start({ home, lan: true, join: ['general'] })))
    await a.channels.post('general', 'over the lan')
    const { value } = await b.channels.follow('general', { after: 0 }).next()
    console.log(JSON.stringify({ payload: value.envelope.payload, ...(await a.status()) }))
    await Promise.all([a.close(), b.close()])`
  const { stdout, stderr } = await run('unshare', [...ISOLATED, 'sh', '-c', setUp, process.execPath], {
    input,
  })
  expect(stderr).toBe('')
  expect(JSON.parse(stdout)).toMatchObject({
    payload: 'over the lan',
    localOnly: false,
    addresses: [expect.stringContaining('192.168.77.1'), expect.stringContaining('127.0.0.1')],
  })
})

it('dials a forgotten peer again when its owner asks', async () => {
  const [node, other] = [await startNode(), await startNode()]
  await node.peers.connect(other.addresses[0])
  await node.peers.forget(other.identity.did)
  expect(await node.peers.connect(other.addresses[0])).toMatchObject({ connected: true })
})
