// The JSON Schemas that clients are given. They are valid under 2020-12, which MCP assumes where there is no
// `$schema`, and use only the keywords of Gemini's function declarations, the narrowest dialect in use.
import { z } from 'zod'

export interface JsonSchema {
  type?: string
  description?: string
  anyOf?: JsonSchema[]
  enum?: string[]
  items?: JsonSchema
  properties?: Record<string, JsonSchema>
  required?: string[]
}

/** The keywords that hold no schema, and are published. The server enforces the others without saying so. */
const KEYWORDS = [
  'type',
  'description',
  'default',
  'enum',
  'required',
  'minimum',
  'maximum',
  'minLength',
  'maxLength',
  'minItems',
  'maxItems',
  'pattern',
]

export function jsonSchemaOf(schema: z.ZodObject, io: 'input' | 'output'): JsonSchema & { type: 'object' } {
  return { ...portable(z.toJSONSchema(schema, { io }) as JsonSchema), type: 'object' }
}

function portable(schema: JsonSchema): JsonSchema {
  const { type, description, anyOf, items, properties } = schema
  const branches = Array.isArray(type) ? type.map((each) => ({ ...schema, type: each })) : anyOf
  // Gemini takes no keyword beside `anyOf`, so the first branch carries the description.
  if (branches) {
    return {
      anyOf: branches.map((branch, index) =>
        portable({ ...branch, description: index === 0 ? description : undefined }),
      ),
    }
  }
  // Zod bounds every integer by the largest safe one, which tells a model nothing.
  const kept = Object.entries(schema).filter(
    ([keyword, value]) => KEYWORDS.includes(keyword) && Math.abs(value) !== Number.MAX_SAFE_INTEGER,
  )
  const members = properties && Object.entries(properties).map(([name, member]) => [name, portable(member)])
  return {
    ...Object.fromEntries(kept),
    ...(items && { items: portable(items) }),
    ...(members && { properties: Object.fromEntries(members) }),
  }
}
