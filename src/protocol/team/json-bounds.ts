// The bounds on users' JSON in the state. The library checks them in the caller's process, so this loads no schema.
import { RookeryError } from '../errors.js'
import { checkJson, type JsonLimits } from '../json.js'
import { LIMITS } from '../limits.js'

/** The size bounds the rest. */
export const SHAPE: JsonLimits = {
  envelopeDepth: LIMITS.teamValueDepth,
  envelopeValues: LIMITS.teamValueBytes,
  containerEntries: LIMITS.teamValueBytes,
  memberNameLength: LIMITS.teamValueBytes,
}

/** @throws {RookeryError} `malformed`, `too_deep` or `too_large`, with `what` in its message. */
export function jsonTextOf(value: unknown, what: string): string {
  const refusal = checkJson(value, SHAPE)
  if (refusal) throw new RookeryError(refusal.reason, `${what}: ${refusal.message}`)
  const text = JSON.stringify(value)
  if (Buffer.byteLength(text) <= LIMITS.teamValueBytes) return text
  throw new RookeryError('too_large', `${what}: more than ${LIMITS.teamValueBytes} bytes of JSON`)
}
