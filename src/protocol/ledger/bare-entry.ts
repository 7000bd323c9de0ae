import { entryIdentity } from '../swarmrelay/entry.js'
import type { SignedEntry } from '../swarmrelay/envelope.js'

/** A verified entry without its unsigned members, which may differ from node to node. */
export interface BareEntry extends SignedEntry {
  identity: string
}

export function bareEntry(entry: SignedEntry & { identity?: string }): BareEntry {
  const { id, channel, sender, type, sequence, timestamp, payload, checksum, signature } = entry.envelope
  return {
    envelope: { id, channel, sender, type, sequence, timestamp, payload, checksum, signature },
    senderPublicKey: entry.senderPublicKey,
    identity: entry.identity ?? entryIdentity(entry.envelope),
  }
}

export function withoutIdentity({ envelope, senderPublicKey }: BareEntry): SignedEntry {
  return { envelope, senderPublicKey }
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b)
}

/** An order on which all nodes agree. It follows the authors' clocks, so it proves nothing. */
export function byClaimedTime(a: BareEntry, b: BareEntry): number {
  return (
    a.envelope.timestamp - b.envelope.timestamp ||
    a.envelope.sequence - b.envelope.sequence ||
    compareText(a.identity, b.identity)
  )
}
