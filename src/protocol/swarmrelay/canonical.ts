import type { Json } from '../json.js'

/**
 * SwarmRelay's canonical JSON, `swarmrelay-canonical-json-v1`: no whitespace, members sorted by
 * UTF-16 code unit, and everything else spelt as `JSON.stringify` spells it.
 */
export function canonicalJson(value: Json): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value)
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`

  // Stringifying a sorted object would be wrong: the engine moves integer-like names first.
  const members: string[] = []
  for (const name of Object.keys(value).sort()) {
    const member = value[name]
    if (member !== undefined) members.push(`${JSON.stringify(name)}:${canonicalJson(member)}`)
  }
  return `{${members.join(',')}}`
}
