// Publishes agents' records in the DHT, and looks them up.
import { setMaxListeners } from 'node:events'
import type { KadDHT } from '@libp2p/kad-dht'
import type { RecordStore } from '../../core/network.js'
import { LIMITS } from '../../protocol/limits.js'
import { RECORD_KEY_PREFIX, routingTableSize } from '../patches/kad-dht.js'

/** A query waits while the routing table is empty. A peer that has just connected enters the table within this time. */
const FIRST_PEER_MS = 500

function keyOf(did: string): Uint8Array {
  return Buffer.from(RECORD_KEY_PREFIX + did)
}

export class AgentRecords {
  readonly #dht: KadDHT
  readonly #recordStore: RecordStore

  constructor(dht: KadDHT, recordStore: RecordStore) {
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

  /** Asks the nodes nearest to a DID, and offers the record store what they have. Resolves to whether any had a record. */
  async lookUp(did: string): Promise<boolean> {
    let isFound = false
    await this.#query(async (signal) => {
      for await (const event of this.#dht.get(keyOf(did), { signal })) {
        // What follows is the DHT's own choice among the records, and its attempt to spread that.
        if (event.name === 'PATH_ENDED') return
        if (event.name !== 'PEER_RESPONSE' || !event.record) continue
        this.#recordStore.offer(Buffer.from(event.record.value).toString())
        isFound = true
      }
    })
    return isFound
  }

  async #query(run: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const over = new AbortController()
    setMaxListeners(0, over.signal)
    const timers = [
      setTimeout(() => over.abort(), LIMITS.recordQueryMs),
      setTimeout(() => routingTableSize(this.#dht) === 0 && over.abort(), FIRST_PEER_MS),
    ]
    await run(over.signal).catch(() => {})
    for (const timer of timers) clearTimeout(timer)
  }
}
