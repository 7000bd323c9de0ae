// Users' JSON is held in the state as text, which is compact, and cannot be altered by whoever reads it.
import { RookeryError } from '../errors.js'
import { checkJson, type Json, type JsonLimits } from '../json.js'
import { LIMITS } from '../limits.js'

/** The size bounds the rest. */
const SHAPE: JsonLimits = {
  envelopeDepth: LIMITS.teamValueDepth,
  envelopeValues: LIMITS.teamValueBytes,
  containerEntries: LIMITS.teamValueBytes,
  memberNameLength: LIMITS.teamValueBytes,
}

export function isJsonText(text: string): boolean {
  try {
    return Buffer.byteLength(text) <= LIMITS.teamValueBytes && !checkJson(JSON.parse(text), SHAPE)
  } catch {
    return false
  }
}

/** A caller's value as it will be stored. It is checked before it leaves, since the socket would turn NaN into null. */
export function plainValue(value: unknown, what: string): Json {
  return JSON.parse(jsonTextOf(value, what))
}

/** @throws {RookeryError} `malformed`, `too_deep` or `too_large`, with `what` in its message. */
export function jsonTextOf(value: unknown, what: string): string {
  const refusal = checkJson(value, SHAPE)
  if (refusal) throw new RookeryError(refusal.reason, `${what}: ${refusal.message}`)
  const text = JSON.stringify(value)
  if (Buffer.byteLength(text) <= LIMITS.teamValueBytes) return text
  throw new RookeryError('too_large', `${what}: more than ${LIMITS.teamValueBytes} bytes of JSON`)
}
