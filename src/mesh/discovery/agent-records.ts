// Agents' records in the DHT. The node's own table stands in for the DHT's datastore, so they last
// across restarts, and an older one never replaces a newer: the DHT itself takes whatever comes last.

import { setMaxListeners } from 'node:events'
import { NotFoundError } from '@libp2p/interface'
import type { KadDHT, KadDHTComponents } from '@libp2p/kad-dht'
import { Libp2pRecord } from '@libp2p/record'
import { base32 } from 'multiformats/bases/base32'
import type { RecordStore } from '../../core/network.js'
import { RECORD_NAMESPACE } from '../../protocol/alf/dht-places.js'
import { LIMITS } from '../../protocol/limits.js'

const KEY_PREFIX = `/${RECORD_NAMESPACE}/`
const DATASTORE_PREFIX = '/dht/record/'
/** With an empty table a query waits for a peer. One that has just connected needs only this long. */
const FIRST_PEER_MS = 500

type Datastore = KadDHTComponents['datastore']

function keyOf(did: string): Uint8Array {
  return Buffer.from(KEY_PREFIX + did)
}

export function withRecordStore(datastore: Datastore, recordStore: RecordStore): Datastore {
  const overrides: Pick<Datastore, 'get' | 'put'> = {
    get(key, options): ReturnType<Datastore['get']> {
      if (!key.toString().startsWith(DATASTORE_PREFIX)) return datastore.get(key, options)
      const recordKey = base32.baseDecode(key.toString().slice(DATASTORE_PREFIX.length))
      const text = recordStore.textOf(Buffer.from(recordKey).toString().slice(KEY_PREFIX.length))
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
    const { routingTable } = this.#dht as KadDHT & { routingTable: { size: number } }
    const over = new AbortController()
    setMaxListeners(0, over.signal)
    const timers = [
      setTimeout(() => over.abort(), LIMITS.recordQueryMs),
      setTimeout(() => routingTable.size === 0 && over.abort(), FIRST_PEER_MS),
    ]
    await run(over.signal).catch(() => {})
    for (const timer of timers) clearTimeout(timer)
  }
}
