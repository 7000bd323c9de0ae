import type { Entry } from '../protocol/swarmrelay/envelope.js'
import type { Row } from './entry-table.js'

export function entryOf({ storedSeq, wire }: Row): Entry {
  const { envelope, senderPublicKey } = JSON.parse(wire)
  return { envelope, senderPublicKey, storedSeq }
}
