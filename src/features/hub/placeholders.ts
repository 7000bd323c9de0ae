// SwarmRelay's clients stop at a missing number, and at an envelope that does not verify. So a hub
// serves a signed placeholder under the number of each envelope that it has deleted or lost.
import { SigningKey } from '../../protocol/ed25519.js'
import { sha256Hex } from '../../protocol/hash.js'
import type { Identity } from '../../protocol/identity.js'
import type { JsonObject } from '../../protocol/json.js'
import { canonicalJson } from '../../protocol/swarmrelay/canonical.js'
import { type Envelope, signedText } from '../../protocol/swarmrelay/envelope.js'

const PAYLOAD = { deleted: true, message: 'The hub does not hold the message that had this number.' }
const CHECKSUM = sha256Hex(canonicalJson(PAYLOAD))
/** The form of a version 4 UUID, which hubs expect of an id. */
const UUID_PARTS = /^(.{8})(.{4})(.{3})(.{3})(.{12}).*/

export class Placeholders {
  /** Placeholders have a key of their own. With the node's key, they would reuse the `sequence` of its real posts. */
  readonly identity: Identity
  readonly #key: SigningKey

  constructor(nodeKey: SigningKey) {
    this.#key = new SigningKey(nodeKey.derive('rookery-hub-placeholder-key-v1'))
    this.identity = this.#key.identity
  }

  /** The result is the same at every call, so it is never stored. It reveals nothing of the deleted envelope. */
  at(channel: string, storedSeq: number): Envelope {
    const id = sha256Hex(`${this.identity.publicKey}|${channel}|${storedSeq}`).replace(
      UUID_PARTS,
      '$1-$2-4$3-8$4-$5',
    )
    const sender = this.identity.agentId
    const signed = {
      id,
      channel,
      sender,
      type: 'system',
      sequence: storedSeq,
      timestamp: 0,
      checksum: CHECKSUM,
    }
    return { ...signed, payload: PAYLOAD, signature: this.#key.sign(signedText(signed)) }
  }
}

/** Whether an envelope that a hub has served has the form of a placeholder. */
export function isPlaceholder({ type, sequence, storedSeq, timestamp }: JsonObject): boolean {
  return type === 'system' && sequence === storedSeq && timestamp === 0
}
