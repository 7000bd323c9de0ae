// Mends: the DHT dials every peer that it hears of, forgets its records at a restart, and lets an older record replace a newer.
// It also has no way to ask one peer for a record.
// Leans on: its use of the `ping` and `datastore` components, the keys under which it stores records, and its `routingTable`,
// `peerRouting` and `components`.
import { NotFoundError, type PeerId } from '@libp2p/interface'
import type { KadDHT, KadDHTComponents, QueryEvent } from '@libp2p/kad-dht'
import { Libp2pRecord } from '@libp2p/record'
import { base32 } from 'multiformats/bases/base32'
import type { RecordStore } from '../../core/network.js'
import { RECORD_NAMESPACE } from '../../protocol/alf/dht-places.js'

/** An agent's record is stored under this prefix and its DID. */
export const RECORD_KEY_PREFIX = `/${RECORD_NAMESPACE}/`
const DATASTORE_PREFIX = '/dht/record/'

type Datastore = KadDHTComponents['datastore']

type Internals = KadDHT & {
  components: KadDHTComponents
  peerRouting: {
    getValueOrPeers(
      peer: PeerId,
      key: Uint8Array,
      options: { signal: AbortSignal },
    ): AsyncIterable<QueryEvent>
  }
  routingTable: {
    size: number
    kb: { toIterable(): Iterable<{ peerId: PeerId }> }
    remove(peer: PeerId): Promise<void>
  }
}

export function patchDhtComponents(components: KadDHTComponents, recordStore: RecordStore): KadDHTComponents {
  // The DHT pings every peer that an answer mentions, which links each node to all the others.
  // With this ping, its table takes only peers that we have talked to, as Kademlia's does.
  const ping = async (peer: PeerId): Promise<number> => {
    const connections = components.connectionManager.getConnections()
    if (!connections.some(({ remotePeer }) => remotePeer.toString() === peer.toString()))
      throw new Error('not connected')
    return 0
  }
  return Object.create(components, {
    ping: { value: { ping } },
    datastore: { value: withRecordStore(components.datastore, recordStore) },
  })
}

export function routingTableSize(dht: KadDHT): number {
  return (dht as Internals).routingTable.size
}

/** The peers of the routing table that are connected, the longest connected first. */
export function connectedInRoutingTable(dht: KadDHT): PeerId[] {
  const { routingTable, components } = dht as Internals
  const openedAt = (peer: PeerId): number =>
    Math.min(...components.connectionManager.getConnections(peer).map(({ timeline }) => timeline.open))
  return [...routingTable.kb.toIterable()]
    .map(({ peerId }) => peerId)
    .filter((peer) => openedAt(peer) < Infinity)
    .sort((one, other) => openedAt(one) - openedAt(other))
}

/** Like `dht.get`, but it asks only this peer. */
export function getFromPeer(
  dht: KadDHT,
  peer: PeerId,
  key: Uint8Array,
  signal: AbortSignal,
): AsyncIterable<QueryEvent> {
  return (dht as Internals).peerRouting.getValueOrPeers(peer, key, { signal })
}

export function removeFromRoutingTable(dht: KadDHT, isUnwanted: (peerId: string) => boolean): void {
  const { routingTable } = dht as Internals
  for (const { peerId } of [...routingTable.kb.toIterable()])
    if (isUnwanted(peerId.toString())) routingTable.remove(peerId).catch(() => {})
}

/** Agents' records go to the node's own store, which is on disk and keeps the newest. All else stays in `datastore`. */
function withRecordStore(datastore: Datastore, recordStore: RecordStore): Datastore {
  const overrides: Pick<Datastore, 'get' | 'put'> = {
    get(key, options): ReturnType<Datastore['get']> {
      if (!key.toString().startsWith(DATASTORE_PREFIX)) return datastore.get(key, options)
      const recordKey = base32.baseDecode(key.toString().slice(DATASTORE_PREFIX.length))
      const text = recordStore.textOf(Buffer.from(recordKey).toString().slice(RECORD_KEY_PREFIX.length))
      if (text === undefined) throw new NotFoundError()
      return new Libp2pRecord(recordKey, Buffer.from(text), new Date()).serialize()
    },
    put(key, value, options): ReturnType<Datastore['put']> {
      if (!key.toString().startsWith(DATASTORE_PREFIX)) return datastore.put(key, value, options)
      recordStore.offer(Buffer.from(Libp2pRecord.deserialize(value).value).toString())
      return key
    },
  }
  return Object.assign(Object.create(datastore), overrides)
}
