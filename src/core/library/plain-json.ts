// A caller's value is checked before it leaves too, since the socket would turn NaN into null and a Date into text.
import { checkStrictJson } from '../../protocol/alf/strict-json.js'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { checkJson, type Json } from '../../protocol/json.js'

/** @throws {RookeryError} unless it is JSON within the limits of an envelope. */
export function asPayload(value: unknown, verb: 'post' | 'submit' = 'post'): Json {
  const refusal = checkJson(value)
  if (refusal) throw new RookeryError(refusal.reason, `Cannot ${verb} this: ${refusal.message}.`)
  return value as Json
}

/** @throws {RookeryError} unless it is JSON within the limits of an ALF message. */
export function demandStrictJson(value: unknown, verb: 'post' | 'send'): void {
  const json = checkStrictJson(value)
  if (isRefusal(json)) throw new RookeryError(json.reason, `Cannot ${verb} this: ${json.message}.`)
}
