// The configuration of the Kademlia DHT, in which nodes find channels' members and agents' records.
import { type KadDHT, type KadDHTComponents, kadDHT, passthroughMapper } from '@libp2p/kad-dht'
import type { RecordStore } from '../../core/network.js'
import { DHT_COPIES, RECORD_NAMESPACE } from '../../protocol/alf/dht-places.js'
import { patchDhtComponents } from '../patches/kad-dht.js'

export const DHT_PROTOCOL = '/rookery/kad/1.0.0'
const MINUTE_MS = 60_000

export function createDht(components: KadDHTComponents, recordStore: RecordStore): KadDHT {
  return kadDHT({
    protocol: DHT_PROTOCOL,
    // Without these two, tables stay empty on loopback and private networks.
    clientMode: false,
    peerInfoMapper: passthroughMapper,
    // With the defaults, 20 peers on each of 10 paths, a query asks everyone in a swarm of 100.
    kBucketSize: DHT_COPIES,
    alpha: 3,
    disjointPaths: 1,
    // The record store verifies what it is offered, and every record is read through it.
    validators: { [RECORD_NAMESPACE]: async (): Promise<void> => {} },
    // Every query waits for the first self-query, which itself waits for a peer.
    initialQuerySelfInterval: 0,
    // A provider record that outlives its peer's addresses (6 h) makes lookups of its key fail.
    reprovide: { validity: 60 * MINUTE_MS, interval: 15 * MINUTE_MS, threshold: 15 * MINUTE_MS },
  })(patchDhtComponents(components, recordStore))
}
