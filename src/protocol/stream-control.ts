// The ALF messages that open and end a stream. They are signed and not encrypted, as Noise carries them.
import { type MailRefusal, refuse } from './alf/refusal.js'
import { sealNew } from './alf/sealing.js'
import type { AlfMessage } from './alf/types.js'
import { verifyMessage } from './alf/verify-message.js'
import type { SigningKey } from './ed25519.js'
import { isJsonObject, type JsonObject } from './json.js'

const KINDS = ['open', 'accept', 'reject', 'close'] as const

export type ControlKind = (typeof KINDS)[number]

/** The two ends of a stream, as one of them sees it. */
export interface Ends {
  key: SigningKey
  network: string
  /** The DID whose key the Noise handshake proved. */
  peer: string
  /** The id of the message that opened it, which is the thread of all the others. */
  streamId?: string
}

export interface Control {
  kind: ControlKind
  id: string
  content: JsonObject
}

function contentTypeOf(kind: ControlKind): string {
  return `application/alf-stream-${kind}+json`
}

export function signControl(
  kind: ControlKind,
  content: JsonObject,
  { key, network, peer, streamId }: Ends,
  now: number,
): { id: string; wire: string } {
  const payload = { content, content_type: contentTypeOf(kind), thread_id: streamId, parent_id: streamId }
  return sealNew({ network, to: peer }, payload, 1, key, now)
}

/** Its age does not matter: only its author can present it, so nobody can replay it. */
export function verifyControl(wire: string, { key, network, peer, streamId }: Ends): Control | MailRefusal {
  const verdict = verifyMessage(wire, key, network)
  if (!verdict.valid) return refuse(verdict.reason, verdict.message)
  if (verdict.from !== peer) return refuse('bad_signature', 'its author is not the agent on this connection')
  const { content, content_type, thread_id } = (JSON.parse(wire) as AlfMessage).payload
  const kind = KINDS.find((each) => contentTypeOf(each) === content_type)
  if (!kind || !isJsonObject(content)) return refuse('malformed', 'it is not a stream control message')
  if (streamId !== undefined && thread_id !== streamId) return refuse('malformed', 'it is for another stream')
  return { kind, id: verdict.id, content }
}
