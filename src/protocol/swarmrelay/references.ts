// How one envelope refers to another, or to an agent. Only the signed payload counts.
import type { Identity } from '../identity.js'
import { isJsonObject } from '../json.js'
import { LIMITS } from '../limits.js'
import type { Envelope } from './envelope.js'
import { isSignableField, messageKey } from './names.js'

/** The id of the post that this answers, in the form in which ids are compared. */
export function parentOf({ payload }: Envelope): string | undefined {
  if (!isJsonObject(payload)) return undefined
  const id = payload.inReplyTo ?? payload.replyToId
  const isId = typeof id === 'string' && id.length <= LIMITS.idLength && isSignableField(id)
  return isId ? messageKey(id) : undefined
}

/** Whether the agent's id or DID is a whole word of the payload. */
export function mentions({ payload, encrypted }: Envelope, { agentId, did }: Identity): boolean {
  // The `n` of an escaped line break is no part of the word after it.
  const text = JSON.stringify(payload).replace(/\\(?:u....|.)/g, ' ')
  return !encrypted && new RegExp(`\\b(?:${agentId}|${did})\\b`).test(text)
}
