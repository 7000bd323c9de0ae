import { z } from 'zod'
import type { Link } from '../control/link.js'
import { cursor } from '../core/inputs.js'
import { asPayload } from '../core/library/plain-json.js'
import type { SendLimits } from '../features/budget/budget.js'
import { codeOf } from '../protocol/errors.js'
import { isJsonObject, type Json, type JsonObject } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import type { Holds } from './holds.js'

/** What lasts from one call of a client to the next. */
export interface Session {
  home: string
  sendLimits: SendLimits
  holds: Holds
  /** For each channel, the storedSeq up to which this client has seen it. */
  seen: Map<string, number>
}

export interface Call extends Session {
  link: Link
  signal: AbortSignal
  /** When the client asked, in epoch milliseconds. A second attempt keeps it. */
  startedAt: number
}

export interface Tool<
  Input extends z.ZodRawShape = z.ZodRawShape,
  Result = object | string,
  Context extends Call = Call,
> {
  description: string
  /**
   * `changes` alters only this node, and `creates` does so anew at each call. `sends` signs something for others, and counts
   * against the budget. `works` signs something too, but is a step of work or ends something, which no budget may stop.
   */
  effect: 'reads' | 'changes' | 'creates' | 'sends' | 'works'
  /** For a tool that `sends`: whether this call only takes something back, and so costs nothing. */
  isFree?(input: z.output<z.ZodObject<Input>>): boolean
  /** It ends or removes something, so a client may want to ask its user first. */
  isDestructive?: true
  input: Input
  /** A tool with none gives text. */
  output?: z.ZodRawShape
  run(input: z.output<z.ZodObject<Input>>, call: Context): Promise<Result>
}

export function tool<Input extends z.ZodRawShape, Output extends z.ZodRawShape>(
  definition: Tool<Input, z.output<z.ZodObject<Output>>> & { output: Output },
): Tool {
  return definition as Tool
}

export const agent = z.string().describe('A name, a DID, or the id of an agent that this node has met')
export const channel = z.string().describe('A channel name, such as "general"')
export const limit = z.int().min(1).max(LIMITS.toolPageItems).default(20)
export const offset = cursor.default(0).describe('The nextOffset of the last page')
export const more = z.boolean().describe('Whether another page follows')
/** The end of a result that is paged by `offset`. */
export const paged = { more, nextOffset: z.int() }

/** How long a tool waits for a ledger's answer. */
export const LEDGER_WAIT_MS = 10_000

/** Undefined if the request is sent and stands, and only its answer is late. */
export async function unlessPending<Result>(asking: Promise<Result>): Promise<Result | undefined> {
  try {
    return await asking
  } catch (error) {
    if (codeOf(error) !== 'timeout') throw error
    return undefined
  }
}

/** It is passed on untouched. A `z.record` would make a copy that lacks any member named `__proto__`. */
const jsonObject = z.unknown().refine(isJsonObject).meta({ type: 'object' }) as z.ZodType<JsonObject>

export const content = z.union([z.string().min(1), jsonObject], 'expected text, or a JSON object')

/** Some clients refuse a value or an array's items with no type, and some any `$ref`, so the types are spelt out. */
function typesOfJson(arrayDepth: number): object[] {
  const types = ['object', 'string', 'number', 'boolean', 'null'].map((type) => ({ type }))
  return arrayDepth === 0
    ? types
    : [...types, { type: 'array', items: { anyOf: typesOfJson(arrayDepth - 1) } }]
}

export const anyJson = z
  .unknown()
  .nonoptional('expected any JSON value')
  .meta({ anyOf: typesOfJson(2) }) as z.ZodType<Json>

export function payloadOf(given: z.output<typeof content>): JsonObject {
  return typeof given === 'string' ? { message: given } : (asPayload(given) as JsonObject)
}
