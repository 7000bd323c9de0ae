// JSON that two readers could take differently, or that holds something which would go unsigned.
import { isRefusal } from '../errors.js'
import type { Json } from '../json.js'
import { LIMITS } from '../limits.js'
import { type MailRefusal, refuse } from './refusal.js'

/** Also refuses a repeated name, as the readers of such text do not all keep the same one. */
export function parseStrictJson(text: string): { value: Json } | MailRefusal {
  const written = survey(text)
  if (isRefusal(written)) return written
  let value: Json
  try {
    value = JSON.parse(text)
  } catch {
    // The parser's message quotes the text, which may have been encrypted.
    return refuse('malformed', 'not JSON')
  }
  const parsed = checkStrictJson(value)
  if (isRefusal(parsed)) return parsed
  return parsed.members === written.members ? { value } : refuse('malformed', 'an object has one name twice')
}

/** Checks that a value is plain JSON within the limits of a message. An undefined member counts as absent. */
export function checkStrictJson(
  root: unknown,
  deepest: number = LIMITS.mailDepth,
): { members: number } | MailRefusal {
  let members = 0
  let values = 0

  function visit(value: unknown, depth: number): MailRefusal | undefined {
    if (++values > LIMITS.mailValues) return tooMany()
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return undefined
    if (typeof value === 'number')
      return Number.isFinite(value) ? undefined : refuse('malformed', 'a number is not finite')
    const isArray = Array.isArray(value)
    if (!isArray && Object.prototype.toString.call(value) !== '[object Object]') {
      return refuse('malformed', 'a value is not JSON')
    }
    if (depth > deepest) return tooDeep(deepest)
    if (Object.hasOwn(value as object, '__proto__')) return refuse('malformed', 'a member is named __proto__')
    const children = isArray ? value : Object.values(value as object).filter((member) => member !== undefined)
    if (!isArray) members += children.length
    for (const child of children) {
      const refusal = visit(child, depth + 1)
      if (refusal) return refusal
    }
    return undefined
  }

  return visit(root, 1) ?? { members }
}

/** Counts the members of JSON text, and bounds what parsing it would build. */
function survey(text: string): { members: number } | MailRefusal {
  const marks = /["{}[\]:,]/g
  let members = 0
  let commas = 0
  let depth = 0
  for (let match = marks.exec(text); match; match = marks.exec(text)) {
    const [mark] = match
    if (mark === '"') marks.lastIndex = endOfString(text, marks.lastIndex)
    else if (mark === ':') members++
    else if (mark === '}' || mark === ']') depth--
    else if (++commas > LIMITS.mailValues) return tooMany()
    else if (mark !== ',' && ++depth > LIMITS.mailDepth) return tooDeep(LIMITS.mailDepth)
  }
  return { members }
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0
    while (text[quote - backslashes - 1] === '\\') backslashes++
    if (backslashes % 2 === 0) return quote + 1
  }
  return text.length
}

function tooMany(): MailRefusal {
  return refuse('too_large', `more than ${LIMITS.mailValues} JSON values`)
}

function tooDeep(deepest: number): MailRefusal {
  return refuse('too_deep', `nested more than ${deepest} levels deep`)
}
