// Finding agents through libp2p's DHT.
import { identify } from '@libp2p/identify'
import { kadDHT, passthroughMapper } from '@libp2p/kad-dht'
import { ping } from '@libp2p/ping'
import { multiaddr } from '@multiformats/multiaddr'
import { expect, it } from 'vitest'
import { signRecord } from '../../../src/protocol/alf/record.js'
import { keyOf } from '../../support/fixtures.js'
import { contentsOf, deliver, didOf, startAgent, startCaller, untilMailboxes } from '../../support/mail.js'
import { startDevnet, startNode } from '../../support/nodes.js'

const BOB = didOf('bob')

it('finds a stranger among 30 nodes by DID alone, also on a new port and while it is away', async () => {
  const network = await startDevnet({ size: 30 })
  const pairs = []
  for (const [index, node] of network.nodes.entries()) {
    const peers = (await node.peers.list()).map(({ peerId }) => peerId)
    const stranger = network.nodes.findLastIndex(
      ({ identity }, other) => other !== index && !peers.includes(identity.peerId),
    )
    if (stranger !== -1) pairs.push([node, stranger])
  }
  const [sender, index] = pairs[0]
  const { identity, addresses } = network.node(index)
  const { home } = await network.node(index).status()
  await expect.poll(() => sender.mail.resolve(identity.did).catch(() => {})).toMatchObject({ addresses })
  expect(await deliver(sender, identity.did, 'first')).toMatchObject({ state: 'delivered' })

  await network.stop(index)
  const newcomer = await startNode({ peers: sender.addresses })
  expect(await newcomer.mail.resolve(identity.did)).toMatchObject({ source: 'dht', addresses })

  const moved = await startNode({ home, listen: ['/ip4/127.0.0.1/tcp/0'] })
  expect(moved.addresses).not.toEqual(addresses)
  for (const node of [sender, newcomer]) {
    await expect.poll(() => node.mail.resolve(identity.did)).toMatchObject({ addresses: moved.addresses })
    expect(await deliver(node, identity.did, 'again')).toMatchObject({ state: 'delivered' })
  }
  expect(await contentsOf(moved)).toEqual(['first', 'again', 'again'])
}, 600_000)

it('lets no forged or older record replace the true one, by the DHT or a stream', async () => {
  const hub = await startAgent('hub')
  const bob = await startAgent('bob', hub)
  await untilMailboxes(bob, 1)
  const { record: older } = await bob.mail.resolve()
  await bob.mail.settings({ handle: 'Bob' })
  const { record } = await bob.mail.resolve()
  await bob.close()

  const { did, signature, ...fields } = { ...record, version: record.version + 1, addresses: [] }
  const byMallory = signRecord(fields, keyOf('mallory'))
  const texts = [older, { ...record, ...fields }, byMallory, { ...byMallory, did }].map((each) =>
    JSON.stringify(each),
  )
  const dht = kadDHT({
    protocol: '/rookery/kad/1.0.0',
    peerInfoMapper: passthroughMapper,
    initialQuerySelfInterval: 0,
    validators: { agent: async () => {} },
  })
  const mallory = await startCaller('mallory', { identify: identify(), ping: ping(), dht })
  await mallory.host.dial(multiaddr(hub.addresses[0]))
  for (const text of [...texts, 'junk']) {
    const answers = []
    for await (const event of mallory.host.services.dht.put(Buffer.from(`/agent/${BOB}`), Buffer.from(text)))
      if (event.name === 'PEER_RESPONSE') answers.push(event.messageName)
    expect(answers).toContain('PUT_VALUE')
  }
  await mallory.talk(hub, [{ op: 'records', records: texts }])
  await hub.close()

  const alice = await startAgent('alice', await startAgent('hub', undefined, { home: hub.dir }))
  expect((await alice.mail.resolve(BOB)).record).toEqual(record)
  expect((await alice.mail.resolve('@bob')).did).toBe(BOB)
})
