// Where agents' records and nodes lie in the DHT. A place is the first 32 bits of a Kademlia key, and the
// distance between two places is their exclusive or.
import { hash } from 'node:crypto'
import { base58 } from '@scure/base'

export const RECORD_NAMESPACE = 'agent'
/** How many nodes keep each record. */
export const DHT_COPIES = 5

export function placeOfRecord(did: string): number {
  return hash('sha256', `/${RECORD_NAMESPACE}/${did}`, 'buffer').readUInt32BE()
}

export function placeOfPeer(peerId: string): number {
  return hash('sha256', base58.decode(peerId), 'buffer').readUInt32BE()
}
