// Models often send an argument in another form than its schema asks for. A form that can mean only one
// thing is converted. Anything else is left as it is, for validation to refuse.
import { isRefusal } from '../protocol/errors.js'
import { isJsonObject, parseExactJson } from '../protocol/json.js'
import type { JsonSchema } from './json-schema.js'

/** Text that cannot be a list of several things, or JSON that is cut short. */
const ONE_WORD = /^[^\s,;|"'[\]{}]+$/

/** An optional argument that is null or blank counts as left out. */
export function coerceArguments(
  given: Record<string, unknown>,
  { properties = {}, required = [] }: JsonSchema,
): Record<string, unknown> {
  const entries = Object.entries(given).flatMap(([name, value]) => {
    if (!Object.hasOwn(properties, name)) return [[name, value]]
    const coerced = coerce(value, properties[name] as JsonSchema)
    const isBlank = coerced === null || (typeof coerced === 'string' && coerced.trim() === '')
    return isBlank && !required.includes(name) ? [] : [[name, coerced]]
  })
  return Object.fromEntries(entries)
}

function coerce(value: unknown, schema: JsonSchema): unknown {
  const branches = schema.anyOf ?? [schema]
  const match = branches.find((branch) => hasType(value, branch))
  if (!match) return typeof value === 'string' ? fromText(value, schema) : fromNumber(value, branches)
  if (typeof value === 'string')
    return match.enum?.find((choice) => choice === value.trim().toLowerCase()) ?? value
  // An argument that takes any JSON value is signed as it is.
  const items = schema.items
  return items && Array.isArray(value) ? value.map((item) => coerce(item, items)) : value
}

/** For an argument that takes no text. */
function fromText(text: string, schema: JsonSchema): unknown {
  const json = parseExactJson(Buffer.from(schema.type === 'boolean' ? text.toLowerCase() : text))
  if (!isRefusal(json) && (json.value === null || hasType(json.value, schema)))
    return coerce(json.value, schema)
  return schema.items?.type === 'string' && ONE_WORD.test(text) ? [text] : text
}

/** Only a whole number is taken as text, since 1.10 would come out as "1.1". */
function fromNumber(value: unknown, branches: JsonSchema[]): unknown {
  return Number.isSafeInteger(value) && branches.some(({ type }) => type === 'string') ? String(value) : value
}

function hasType(value: unknown, { type }: JsonSchema): boolean {
  if (type === 'null') return value === null
  if (type === 'array') return Array.isArray(value)
  if (type === 'object') return isJsonObject(value)
  return typeof value === (type === 'integer' ? 'number' : type)
}
