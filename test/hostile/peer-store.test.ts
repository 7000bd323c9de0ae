// What libp2p and the DHT keep on the word of strangers.
import '../../src/mesh/with-resolvers.js'
import { peerIdFromString } from '@libp2p/peer-id'
import { multiaddr } from '@multiformats/multiaddr'
import { CID } from 'multiformats/cid'
import { create as createDigest } from 'multiformats/hashes/digest'
import { expect, it, onTestFinished } from 'vitest'
import { protectorFor } from '../../src/mesh/closed-swarm.js'
import { createHost } from '../../src/mesh/host.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { keyOf, range, seedOf } from '../support/fixtures.js'
import { StockPeer } from '../support/stock-peer.js'
import { DHT, field, framed, GOSSIP, startStranger, untilEnded } from './stranger.js'

const ADD_PROVIDER = Buffer.of(8, 2)
const NOWHERE = multiaddr('/ip4/127.0.0.1/tcp/1')
const cidOf = (name) => CID.createV1(0x55, createDigest(0x12, seedOf(`${name}`)))
const peerOf = (name) => peerIdFromString(keyOf(`${name}`).identity.peerId)

async function startHost() {
  const host = await createHost({
    ...{
      key: keyOf('bob'),
      listen: ['/ip4/127.0.0.1/tcp/0'],
      announce: [],
      protector: protectorFor(undefined),
    },
    ...{ isCutOff: () => false, isUndiallable: () => false, onGossip: () => {} },
  })
  await host.start()
  onTestFinished(() => host.stop())
  const { providers } = host.services.dht
  const meet = () => startStranger({ addresses: host.getMultiaddrs() })
  return {
    host,
    meet,
    providers,
    isProvided: async (name) => (await providers.getProviders(cidOf(name))).length > 0,
  }
}

it('keeps so many peers, all that are connected among them, and no provider of which it has no address', async () => {
  const { host, meet, providers, isProvided } = await startHost()
  const stranger = await meet()
  await stranger.open(DHT)
  await providers.addProvider(cidOf('a'), peerOf(0))
  const hearOf = (index) => host.peerStore.merge(peerOf(index), { multiaddrs: [NOWHERE] })
  // Besides itself and the stranger.
  for (const index of range(LIMITS.storedPeers - 2)) await hearOf(index)
  expect([await host.peerStore.has(peerOf(0)), await isProvided('a')]).toEqual([true, true])
  await hearOf('more')
  expect([await host.peerStore.has(peerOf(0)), await isProvided('a')]).toEqual([false, false])
  expect(await host.peerStore.has(stranger.host.peerId)).toBe(true)
})

it('drops the oldest announcement of the peer that has made the most', async () => {
  const { providers, isProvided } = await startHost()
  const flooder = peerOf('flooder')
  await providers.addProvider(cidOf('honest'), peerOf('honest'))
  for (const index of range(LIMITS.providerRecords)) await providers.addProvider(cidOf(index), flooder)
  expect(await Promise.all(['honest', 0, 1].map(isProvided))).toEqual([true, false, true])
})

it('keeps no address and no key that is too long', async () => {
  const { host, meet, providers } = await startHost()
  const stranger = await meet()
  const { peerId } = stranger.host
  const addressOf = (bytes) => multiaddr(`/dns4/${'x'.repeat(bytes - 14)}.invalid/tcp/1`)
  const addresses = [LIMITS.addressBytes, LIMITS.addressBytes + 1].map((bytes) =>
    field(2, addressOf(bytes).bytes),
  )
  const long = CID.createV1(0x55, createDigest(0, Buffer.alloc(1000)))
  const stream = await stranger.open(DHT)
  for (const { bytes } of [cidOf('a'), long])
    stream.send(
      framed(
        Buffer.concat([
          ADD_PROVIDER,
          field(2, bytes),
          field(9, field(1, peerId.toMultihash().bytes), ...addresses),
        ]),
      ),
    )
  await untilEnded(stream)
  expect(
    [await providers.getProviders(cidOf('a')), await providers.getProviders(long)].map(
      ({ length }) => length,
    ),
  ).toEqual([1, 0])
  expect((await host.peerStore.get(peerId)).addresses.map(({ multiaddr }) => multiaddr.bytes.length)).toEqual(
    [LIMITS.addressBytes],
  )
})

it('opens gossip to a newcomer while another peer leaves that unanswered, and keeps no score of one that has left', async () => {
  const { host, meet } = await startHost()
  const { pubsub } = host.services
  const [staller, newcomer] = [await meet(), await meet()]
  staller.connection.muxer.removeEventListener('stream', staller.connection.onIncomingStream)
  for (const _ of range(30)) await staller.open(GOSSIP)
  await newcomer.host.handle(GOSSIP, () => {})
  await newcomer.open(GOSSIP)
  await expect.poll(() => [...pubsub.streamsOutbound.keys()]).toEqual([`${newcomer.host.peerId}`])
  await newcomer.host.stop()
  await expect.poll(() => Object.keys(pubsub.dumpPeerScoreStats())).toEqual([`${staller.host.peerId}`])
})

it('caches no message of a topic that it has not joined', async () => {
  const { host } = await startHost()
  const { pubsub } = host.services
  const heard = []
  pubsub.topicValidators.set('joined', (_, { topic }) => heard.push(topic) && 'accept')
  const peer = await StockPeer.start('other', () => {})
  onTestFinished(() => peer.stop())
  await peer.dial(host.getMultiaddrs()[0])
  await expect.poll(() => peer.node.services.pubsub.streamsOutbound.size).toBe(1)
  for (const topic of ['other', 'joined']) {
    peer.node.services.pubsub.topics.set(topic, new Set([`${host.peerId}`]))
    await peer.publish('hello', topic)
  }
  await expect.poll(() => heard).toEqual(['joined'])
  expect([...pubsub.mcache.msgs.values()].map(({ message }) => message.topic)).toEqual(['joined'])
})
