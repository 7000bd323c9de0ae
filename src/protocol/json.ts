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

/** A string, with the colon that makes it a member's name; a number; or a bracket. */
const TOKEN = /("[^"]*")(\s*:)?|-?\d[\d.eE+-]*|[[\]{}]/g
const QUOTED_LENGTH = 40

/** An array or object that is open at the point which the scan has reached. */
interface Container {
  name?: string
  names?: Set<string>
}

interface Exactness {
  /** Only the member at this path is checked. */
  path?: string[]
  /** For JSON that another program has parsed and written again, which may have rounded any larger integer. */
  onlySafeIntegers?: boolean
}

/**
 * For what a user is about to sign. It refuses what parsing would change: a number that a double cannot hold,
 * such as a 64-bit id, and a name that one object has twice.
 */
export function parseExactJson(bytes: Uint8Array, exactness: Exactness = {}): { value: unknown } | Refusal {
  const json = parseJson(bytes)
  const message = 'value' in json && firstLoss(decodeText(bytes), exactness)
  return message ? { reason: 'malformed', message } : json
}

/** `text` is valid JSON. */
function firstLoss(text: string, { path = [], onlySafeIntegers = false }: Exactness): string | undefined {
  const open: Container[] = []
  const isChecked = (): boolean => path.every((name, depth) => !open[depth] || open[depth].name === name)
  // With its escapes masked, a string ends at the next quote, and every token keeps its place.
  for (const { 0: token, 1: string, 2: colon, index } of text.replace(/\\./g, '__').matchAll(TOKEN)) {
    if (token === '{' || token === '[') open.push({})
    else if (token === '}' || token === ']') open.pop()
    else if (!string) {
      if (isRounded(token, onlySafeIntegers) && isChecked())
        return `${token.slice(0, QUOTED_LENGTH)} would be rounded; write it as a string`
    } else if (colon) {
      const object = open.at(-1) as Container
      const name: string = JSON.parse(text.slice(index, index + string.length))
      object.name = name
      object.names ??= new Set()
      if (object.names.has(name) && isChecked())
        return `an object has the name ${JSON.stringify(name.slice(0, QUOTED_LENGTH))} twice; give it once`
      object.names.add(name)
    }
  }
  return undefined
}

/** A fraction is understood to be approximate, unless it would become zero or infinite. */
function isRounded(literal: string, onlySafeIntegers: boolean): boolean {
  const number = Number(literal)
  if (number === 0) return /^[^eE]*[1-9]/.test(literal)
  if (/[.eE]/.test(literal)) return !Number.isFinite(number)
  return onlySafeIntegers ? !Number.isSafeInteger(number) : String(number) !== literal
}

export type JsonLimits = Record<
  'envelopeDepth' | 'envelopeValues' | 'containerEntries' | 'memberNameLength',
  number
>

/**
 * Checks that `root`, at depth 0, is plain JSON within limits, which are by default those of an envelope. An undefined
 * member counts as absent, as it does for `JSON.stringify`.
 */
export function checkJson(root: unknown, limits: JsonLimits = LIMITS): Refusal | undefined {
  let values = 0

  function visit(value: unknown, depth: number): Refusal | undefined {
    if (depth > limits.envelopeDepth) {
      return { reason: 'too_deep', message: `nested more than ${limits.envelopeDepth} levels deep` }
    }
    if (++values > limits.envelopeValues) return tooLarge(`${limits.envelopeValues} JSON values`)
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return undefined
    if (typeof value === 'number') return Number.isFinite(value) ? undefined : notJson(String(value))
    if (typeof value !== 'object') return notJson(typeof value)

    const children = Array.isArray(value) ? value : membersOf(value, limits)
    if (!Array.isArray(children)) return children
    if (children.length > limits.containerEntries) {
      return tooLarge(`${limits.containerEntries} entries in one array or object`)
    }
    for (const child of children) {
      const refusal = visit(child, depth + 1)
      if (refusal) return refusal
    }
    return undefined
  }

  return visit(root, 0)
}

function membersOf(object: object, limits: JsonLimits): unknown[] | Refusal {
  const kind = Object.prototype.toString.call(object)
  if (kind !== '[object Object]') return notJson(kind.slice('[object '.length, -1))
  if (Object.keys(object).some((name) => name.length > limits.memberNameLength)) {
    return tooLarge(`${limits.memberNameLength} characters in a member name`)
  }
  return Object.values(object).filter((member) => member !== undefined)
}

function tooLarge(limit: string): Refusal {
  return { reason: 'too_large', message: `more than ${limit}` }
}

function notJson(what: string): Refusal {
  return { reason: 'malformed', message: `${what} is not a JSON value` }
}
