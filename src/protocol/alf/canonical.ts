import type { Json } from '../json.js'

const INDEX_KEY = /^(?:0|[1-9]\d{0,9})$/
const HIGHEST_INDEX = 2 ** 32 - 2
/** Base64 needs no escapes, so a long run of it is quoted without being copied. */
const LONG_TEXT = 4096
const NOT_BASE64 = /[^A-Za-z0-9+/=]/

/**
 * ALF's canonical JSON. It differs from SwarmRelay's, and from RFC 8785, in that names which are
 * array indexes come first, in numeric order. That is the order in which the engine lists them.
 */
export function canonicalAlf(value: Json): string {
  if (typeof value === 'string' && value.length > LONG_TEXT && !NOT_BASE64.test(value)) return `"${value}"`
  if (typeof value !== 'object' || value === null) return JSON.stringify(value)
  if (Array.isArray(value)) return `[${joined(value.map(canonicalAlf))}]`

  const names = Object.keys(value)
  const firstText = names.findIndex((name) => !INDEX_KEY.test(name) || Number(name) > HIGHEST_INDEX)
  const sorted = firstText === -1 ? names : names.slice(0, firstText).concat(names.slice(firstText).sort())
  const members: string[] = []
  for (const name of sorted) {
    const member = value[name]
    if (member !== undefined && name !== '__proto__')
      members.push(`${JSON.stringify(name)}:${canonicalAlf(member)}`)
  }
  return `{${joined(members)}}`
}

/** `join` would copy an attachment once for each level of nesting, whereas the engine puts off copying a sum. */
function joined(texts: string[]): string {
  return texts.length === 0 ? '' : texts.reduce((sum, text) => `${sum},${text}`)
}
