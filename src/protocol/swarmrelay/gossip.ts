// A channel has two topics. On the stock one, a message is one entry. On the batch one, which only
// Rookery nodes join, it is a JSON array of entries.
import { isRefusal, type Refusal } from '../errors.js'
import { parseJson } from '../json.js'
import { LIMITS } from '../limits.js'
import { type CheckedEntry, checkEntry } from './entry.js'

export type TopicKind = 'stock' | 'batch'

export function topicOf(kind: TopicKind, channel: string): string {
  return kind === 'stock' ? `swarmrelay/1.0/${channel}` : `rookery/1.0/${channel}`
}

/** The entries in a gossip message, or one refusal for all of it. */
export function unpackGossip(kind: TopicKind, data: Uint8Array): (CheckedEntry | Refusal)[] {
  if (data.length > LIMITS.gossipMessageBytes) {
    return [{ reason: 'too_large', message: `a gossip message of ${data.length} bytes` }]
  }
  const json = parseJson(data)
  if (isRefusal(json)) return [json]
  if (kind === 'stock') return [checkEntry(json.value)]
  if (!Array.isArray(json.value)) return [{ reason: 'malformed', message: 'a batch that is not an array' }]
  if (json.value.length > LIMITS.gossipBatchEntries) {
    return [{ reason: 'too_large', message: `a batch of ${json.value.length} entries` }]
  }
  return json.value.map(checkEntry)
}

/** Packs entries, in order, into as few batch messages as the limits allow. */
export function* packBatches(wires: string[]): Generator<string> {
  let batch: string[] = []
  let bytes = 1
  for (const wire of wires) {
    const size = Buffer.byteLength(wire) + 1
    if (batch.length === LIMITS.gossipBatchEntries || bytes + size > LIMITS.gossipMessageBytes) {
      yield `[${batch.join(',')}]`
      batch = []
      bytes = 1
    }
    batch.push(wire)
    bytes += size
  }
  if (batch.length > 0) yield `[${batch.join(',')}]`
}
