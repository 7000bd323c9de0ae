import type { Refusal } from './errors.js'
import { LIMITS } from './limits.js'

export type Json = null | boolean | number | string | Json[] | JsonObject
export type JsonObject = { [name: string]: Json }

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Whether they are equal but for the order of members. It goes no deeper than `known` does. */
export function sameJson(known: unknown, other: unknown): boolean {
  if (typeof known !== 'object' || known === null || typeof other !== 'object' || other === null)
    return known === other
  const members = Object.entries(known)
  return (
    Array.isArray(known) === Array.isArray(other) &&
    members.length === Object.keys(other).length &&
    members.every(
      ([name, member]) => Object.hasOwn(other, name) && sameJson(member, (other as JsonObject)[name]),
    )
  )
}

/** Drops a byte-order mark, and throws on bytes that are not UTF-8. */
const utf8 = new TextDecoder('utf-8', { fatal: true })

/** @throws {SyntaxError} with the cause, if `bytes` are not UTF-8. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes)
  } catch {
    throw new SyntaxError('not UTF-8 text; save the file as UTF-8')
  }
}

/** Parses UTF-8 JSON from a peer or a file. */
export function parseJson(bytes: Uint8Array): { value: unknown } | Refusal {
  try {
    return { value: JSON.parse(decodeText(bytes)) }
  } catch (error) {
    return { reason: 'malformed', message: `not JSON: ${(error as SyntaxError).message}` }
  }
}

/** Undefined unless it is JSON, for a caller that has no use for the cause. */
export function jsonIn(bytes: Uint8Array): unknown {
  const json = parseJson(bytes)
  return 'value' in json ? json.value : undefined
}

/** For what a user is about to sign: refuses an integer that parsing would round, such as a 64-bit id. */
export function parseExactJson(bytes: Uint8Array): { value: unknown } | Refusal {
  const json = parseJson(bytes)
  if (!('value' in json)) return json
  const outsideStrings = decodeText(bytes)
    .replace(/\\./g, '')
    .replace(/"[^"]*"/g, '')
  const rounded = outsideStrings
    .match(/(?<![\d.])\d{16,}(?![\d.eE])/g)
    ?.find((digits) => String(Number(digits)) !== digits)
  return rounded
    ? { reason: 'malformed', message: `${rounded.slice(0, 40)} would be rounded; write it as a string` }
    : json
}

/**
 * Checks that `root`, at depth 0, is plain JSON within the limits of an envelope. An undefined
 * member counts as absent, as it does for `JSON.stringify`.
 */
export function checkJson(root: unknown): Refusal | undefined {
  let values = 0

  function visit(value: unknown, depth: number): Refusal | undefined {
    if (depth > LIMITS.envelopeDepth) {
      return { reason: 'too_deep', message: `nested more than ${LIMITS.envelopeDepth} levels deep` }
    }
    if (++values > LIMITS.envelopeValues) return tooLarge(`${LIMITS.envelopeValues} JSON values`)
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return undefined
    if (typeof value === 'number') return Number.isFinite(value) ? undefined : notJson(String(value))
    if (typeof value !== 'object') return notJson(typeof value)

    const children = Array.isArray(value) ? value : membersOf(value)
    if (!Array.isArray(children)) return children
    if (children.length > LIMITS.containerEntries) {
      return tooLarge(`${LIMITS.containerEntries} entries in one array or object`)
    }
    for (const child of children) {
      const refusal = visit(child, depth + 1)
      if (refusal) return refusal
    }
    return undefined
  }

  return visit(root, 0)
}

function membersOf(object: object): unknown[] | Refusal {
  const kind = Object.prototype.toString.call(object)
  if (kind !== '[object Object]') return notJson(kind.slice('[object '.length, -1))
  if (Object.keys(object).some((name) => name.length > LIMITS.memberNameLength)) {
    return tooLarge(`${LIMITS.memberNameLength} characters in a member name`)
  }
  return Object.values(object).filter((member) => member !== undefined)
}

function tooLarge(limit: string): Refusal {
  return { reason: 'too_large', message: `more than ${limit}` }
}

function notJson(what: string): Refusal {
  return { reason: 'malformed', message: `${what} is not a JSON value` }
}
