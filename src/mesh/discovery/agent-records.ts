// Publishes agents' records in the DHT, and looks them up.
import { setMaxListeners } from 'node:events'
import type { KadDHT, QueryEvent } from '@libp2p/kad-dht'
import type { RecordStore } from '../../core/network.js'
import { DHT_COPIES } from '../../protocol/alf/dht-places.js'
import { LIMITS } from '../../protocol/limits.js'
import {
  connectedInRoutingTable,
  getFromPeer,
  RECORD_KEY_PREFIX,
  routingTableSize,
} from '../patches/kad-dht.js'

/** A query waits while the routing table is empty. It gives up after this long, or the longer time if a peer is connected and may yet enter it. */
const NO_PEER_MS = 500
const FIRST_PEER_MS = 3000

function keyOf(did: string): Uint8Array {
  return Buffer.from(RECORD_KEY_PREFIX + did)
}

export class AgentRecords {
  readonly #dht: KadDHT
  readonly #recordStore: RecordStore
  readonly #hasPeer: () => boolean

  constructor(dht: KadDHT, recordStore: RecordStore, hasPeer: () => boolean) {
    this.#hasPeer = hasPeer
    this.#dht = dht
    this.#recordStore = recordStore
  }

  /** Resolves to how many nodes took it. */
  async publish(did: string, text: string): Promise<number> {
    let taken = 0
    await this.#query(async (signal) => {
      for await (const event of this.#dht.put(keyOf(did), Buffer.from(text), { signal })) {
        if (event.name === 'PEER_RESPONSE' && event.messageName === 'PUT_VALUE') taken++
      }
    })
    return taken
  }

  /**
   * Asks the nodes nearest to a DID, and offers the record store what they have. Resolves to whether any had a record.
   * A new record takes some seconds to reach them, but its agent's first peers have it at once, and agents often share
   * their first peers. So if the nearest have none, this node asks its own first peers.
   */
  async lookUp(did: string): Promise<boolean> {
    const key = keyOf(did)
    const asked = new Set<string>()
    let isFound = false
    const read = async (events: AsyncIterable<QueryEvent>): Promise<void> => {
      for await (const event of events) {
        // What follows is the DHT's own choice among the records, and its attempt to spread that.
        if (event.name === 'PATH_ENDED') return
        if (event.name === 'DIAL_PEER') asked.add(event.peer.toString())
        if (event.name !== 'PEER_RESPONSE' || !event.record) continue
        this.#recordStore.offer(Buffer.from(event.record.value).toString())
        isFound = true
      }
    }
    await this.#query(async (signal) => {
      await read(this.#dht.get(key, { signal }))
      if (isFound) return
      const firstPeers = connectedInRoutingTable(this.#dht).slice(0, DHT_COPIES)
      const unasked = firstPeers.filter((peer) => !asked.has(peer.toString()))
      await Promise.all(unasked.map((peer) => read(getFromPeer(this.#dht, peer, key, signal))))
    })
    return isFound
  }

  async #query(run: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const over = new AbortController()
    setMaxListeners(0, over.signal)
    const timers = [
      setTimeout(() => over.abort(), LIMITS.recordQueryMs),
      setTimeout(() => routingTableSize(this.#dht) === 0 && !this.#hasPeer() && over.abort(), NO_PEER_MS),
      setTimeout(() => routingTableSize(this.#dht) === 0 && over.abort(), FIRST_PEER_MS),
    ]
    await run(over.signal).catch(() => {})
    for (const timer of timers) clearTimeout(timer)
  }
}
