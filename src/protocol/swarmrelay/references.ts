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
export function mentions(envelope: Envelope, { agentId, did }: Identity): boolean {
  return new RegExp(`\\b(?:${agentId}|${did})\\b`).test(textOf(envelope))
}

/** Scripts that put no space between words may touch a name. */
const LETTER = String.raw`[\p{Script=Latin}\p{M}\d]`
/** The start of an e-mail address, or of a URL. */
const BEFORE_NO_MENTION = String.raw`${LETTER}[_+]?|://[^\s"]{0,200}/`
/** The rest of a longer name, a domain, a scoped package, or an address such as `@name@host`. */
const AFTER_NO_MENTION = `(?:[-_]*|[./@])${LETTER}`

/** Whether the payload holds `@name`, in any letter case. `name` has only letters, digits, dashes and underscores. */
export function mentionsName(envelope: Envelope, name: string | undefined): boolean {
  if (name === undefined) return false
  const pattern = `(?=@${name})(?<!${BEFORE_NO_MENTION})@${name}(?!${AFTER_NO_MENTION})`
  return new RegExp(pattern, 'iu').test(textOf(envelope))
}

function textOf({ payload, encrypted }: Envelope): string {
  // The `n` of an escaped line break is no part of the word after it.
  return encrypted ? '' : JSON.stringify(payload).replace(/\\(?:u....|.)/g, ' ')
}
