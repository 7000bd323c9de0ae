import type { PeerId } from '@libp2p/interface'
import { type KadDHT, type KadDHTComponents, kadDHT, passthroughMapper } from '@libp2p/kad-dht'
import type { RecordStore } from '../../core/network.js'
import { DHT_COPIES, RECORD_NAMESPACE } from '../../protocol/alf/dht-places.js'
import { withRecordStore } from './agent-records.js'

export const DHT_PROTOCOL = '/rookery/kad/1.0.0'
const MINUTE_MS = 60_000

export function createDht(components: KadDHTComponents, recordStore: RecordStore): KadDHT {
  // The DHT pings every peer that an answer mentions, which links each node to all the others.
  // With this ping, its table takes only peers that we have talked to, as Kademlia's does.
  const ping = {
    async ping(peer: PeerId): Promise<number> {
      if (components.connectionManager.getConnections(peer).length === 0) throw new Error('not connected')
      return 0
    },
  }

  return kadDHT({
    protocol: DHT_PROTOCOL,
    // Without these two, tables stay empty on loopback and private networks.
    clientMode: false,
    peerInfoMapper: passthroughMapper,
    // With the defaults, 20 peers on each of 10 paths, a query asks everyone in a swarm of 100.
    kBucketSize: DHT_COPIES,
    alpha: 3,
    disjointPaths: 1,
    // The record store verifies what it is offered, and nothing reaches a reader but through it.
    validators: { [RECORD_NAMESPACE]: async (): Promise<void> => {} },
    // Every query waits for the first self-query, which itself waits for a peer.
    initialQuerySelfInterval: 0,
    // A provider record that outlives its peer's addresses (6 h) makes lookups of its key fail.
    reprovide: { validity: 60 * MINUTE_MS, interval: 15 * MINUTE_MS, threshold: 15 * MINUTE_MS },
  })(
    Object.create(components, {
      ping: { value: ping },
      datastore: { value: withRecordStore(components.datastore, recordStore) },
    }),
  )
}
