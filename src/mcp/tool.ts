import { z } from 'zod'
import type { Link } from '../control/link.js'
import type { SendLimits } from '../node/budget.js'
import { codeOf } from '../protocol/errors.js'
import type { JsonObject } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'

/** What lasts from one call of a client to the next. */
export interface Session {
  home: string
  sendLimits: SendLimits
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
  Output extends z.ZodRawShape = z.ZodRawShape,
> {
  description: string
  /**
   * `changes` alters only this node, and `creates` does so anew at each call. `sends` signs something
   * for others, and counts against the budget.
   */
  effect: 'reads' | 'changes' | 'creates' | 'sends'
  /** It ends or removes something, so a client may want to ask its user first. */
  isDestructive?: true
  input: Input
  output: Output
  run(input: z.output<z.ZodObject<Input>>, call: Call): Promise<z.output<z.ZodObject<Output>>>
}

export function tool<Input extends z.ZodRawShape, Output extends z.ZodRawShape>(
  definition: Tool<Input, Output>,
): Tool {
  return definition as Tool
}

export const agent = z.string().describe('A DID, or the id of an agent that this node has met')
export const channel = z.string().describe('A channel name, such as "general"')
export const limit = z.int().min(1).max(LIMITS.toolPageItems).default(20)
export const offset = z.int().min(0).default(0).describe('The nextOffset of the last page')
export const more = z.boolean().describe('Whether another page follows')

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

export const content = z.union(
  [z.string().min(1), z.record(z.string(), z.unknown())],
  'expected text, or a JSON object',
)

export function payloadOf(given: z.output<typeof content>): JsonObject {
  return typeof given === 'string' ? { message: given } : (given as JsonObject)
}
