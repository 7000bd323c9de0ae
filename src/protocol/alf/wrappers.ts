import { isJsonObject, type Json } from '../json.js'
import { LIMITS } from '../limits.js'
import { checkPayloadForm, messageText, payloadText } from './message.js'
import { isSignedBy } from './signature.js'
import type { AlfMessage, AlfPayload } from './types.js'

export interface Wrapped {
  /** The wrapper's own hint: `forward`, `fanout` or `error`. */
  hint: string | null
  message: AlfMessage
  /** Its `from` wrote this payload. */
  isAuthorVerified: boolean
  /** Its id, recipient and meta are its author's too, and not only the wrapper's word. */
  isHeaderVerified: boolean
}

/** The shape decides, and not the hint. One whose payload cannot be read is only content. */
function messageIn(content: Json): AlfMessage | undefined {
  if (!isJsonObject(content) || !['version', 'from', 'to', 'signature'].every((name) => name in content))
    return undefined
  return typeof content.from === 'string' && !checkPayloadForm(content.payload)
    ? (content as AlfMessage)
    : undefined
}

/** The messages inside a payload, outermost first. */
export function unwrap(outermost: AlfPayload): Wrapped[] {
  const found: Wrapped[] = []
  for (let payload = outermost; found.length < LIMITS.mailWrappers; ) {
    const message = messageIn(payload.content)
    if (!message) break
    const { from } = message
    found.push({
      hint: typeof payload.meta?.wrapper === 'string' ? payload.meta.wrapper : null,
      message,
      isAuthorVerified: isSignedBy(from, payloadText(message.payload), message.payload.signature),
      isHeaderVerified: isSignedBy(from, messageText(message), message.signature),
    })
    payload = message.payload
  }
  return found
}

/** A message, with its payload in the clear, as the content of a wrapper. An unsigned one is marked as such. */
export function asContent({ transit, signature, ...message }: AlfMessage): Json {
  return { ...message, signature: signature ?? null }
}
