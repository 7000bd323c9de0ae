// Mends: libp2p keeps in memory every peer that it has met or heard of, and the DHT keeps whatever a peer
// says that it provides. Neither has a bound.
// Leans on: both writing through `put` and `delete` of one datastore, under the keys below.
import type { KadDHTComponents } from '@libp2p/kad-dht'
import { peerIdFromString } from '@libp2p/peer-id'
import { LIMITS } from '../../protocol/limits.js'

const PEER_PREFIX = '/peers/'
const PROVIDER_PREFIX = '/dht/provider/'
/** A SHA-256 hash in base32, and a peer id. */
const PROVIDER_KEY = /^\/dht\/provider\/\w{55}\/(\w+)$/

type Datastore = KadDHTComponents['datastore']
type Key = Parameters<Datastore['put']>[0]

export class BoundedPeerStore {
  readonly #components: KadDHTComponents
  readonly #delete: Datastore['delete']
  /** Datastore keys by their text. The least recently written comes first. */
  readonly #peers = new Map<string, Key>()
  /** The keys of each peer's provider records, in the same order. */
  readonly #provided = new Map<string, Map<string, Key>>()
  readonly #self: string
  #providedCount = 0

  constructor(components: KadDHTComponents) {
    const { datastore, peerId } = components
    const put = datastore.put.bind(datastore)
    this.#components = components
    this.#self = PEER_PREFIX + peerId.toCID()
    this.#delete = datastore.delete.bind(datastore)
    datastore.put = (key, value, options): ReturnType<Datastore['put']> => {
      if (key.toString().startsWith(PEER_PREFIX)) this.#addPeer(copyOf(key))
      if (key.toString().startsWith(PROVIDER_PREFIX)) this.#addProvided(copyOf(key))
      // The value is copied, since it is a slice that would keep a pool of 8 KiB alive.
      return put(key, new Uint8Array(value), options)
    }
    datastore.delete = (key, options): ReturnType<Datastore['delete']> => {
      if (key.toString().startsWith(PEER_PREFIX)) this.#dropPeer(key.toString())
      if (key.toString().startsWith(PROVIDER_PREFIX)) this.#dropProvided(providerOf(key), key)
      return this.#delete(key, options)
    }
  }

  #addPeer(key: Key): void {
    this.#peers.delete(key.toString())
    this.#peers.set(key.toString(), key)
    if (this.#peers.size <= LIMITS.storedPeers) return
    const connections = this.#components.connectionManager.getConnections()
    const kept = new Set([
      this.#self,
      ...connections.map(({ remotePeer }) => PEER_PREFIX + remotePeer.toCID()),
    ])
    // Several are dropped at once, as finding out who is connected costs more than dropping does.
    const stalest = [...this.#peers.keys()]
      .filter((peer) => !kept.has(peer))
      .slice(0, LIMITS.storedPeers / 16)
    for (const peer of stalest) this.#dropPeer(peer)
  }

  /** Its provider records go too: a provider that has no addresses would make every lookup of its keys fail. */
  #dropPeer(peer: string): void {
    const key = this.#peers.get(peer)
    if (key) void this.#delete(key)
    this.#peers.delete(peer)
    for (const provided of this.#provided.get(peer)?.values() ?? []) this.#dropProvided(peer, provided)
  }

  #addProvided(key: Key): void {
    const peer = providerOf(key)
    if (peer === this.#self) return
    const keys = this.#provided.get(peer) ?? new Map<string, Key>()
    if (!keys.delete(key.toString())) this.#providedCount++
    this.#provided.set(peer, keys.set(key.toString(), key))
    if (this.#providedCount <= LIMITS.providerRecords) return
    const [fullest, its] = [...this.#provided].reduce((a, b) => (b[1].size > a[1].size ? b : a))
    this.#dropProvided(fullest, its.values().next().value as Key)
  }

  #dropProvided(peer: string, key: Key): void {
    const keys = this.#provided.get(peer)
    if (!keys?.delete(key.toString())) return
    this.#providedCount--
    if (keys.size === 0) this.#provided.delete(peer)
    void this.#delete(key)
  }
}

/** A key's bytes are a slice of a pool too, so they are copied. */
function copyOf(key: Key): Key {
  return new (key.constructor as new (bytes: Uint8Array) => Key)(new Uint8Array(key.uint8Array()))
}

/** @throws unless the record is under a key that a channel could have. */
function providerOf(key: Key): string {
  const [, peerId] = PROVIDER_KEY.exec(key.toString()) ?? []
  if (!peerId) throw new Error('not the key of a channel')
  return PEER_PREFIX + peerIdFromString(peerId).toCID()
}
