// A rule says what one kind of operation does to a team's state. It reads no clock, and checks before it changes anything.
import { z } from 'zod'
import type { Json } from '../json.js'
import type { Header } from '../record/block.js'
import { isJsonText } from './json-text.js'
import type { Member } from './members.js'
import { refuse } from './refusals.js'

/** Counters go on from a multiple of this after a recovery, so that no number from the lost blocks is given again. */
export const EPOCH_SPAN = 1e12

export const jsonTextSchema = z.string().refine(isJsonText)

export interface Context {
  /** Who signed the request. */
  member: Member
  header: Header
}

export interface Rule<Input = never> {
  /** Only for its type. */
  input?: Input
  /** Gives a small result, or a refusal. The result is part of the state until the member's next request. */
  run(operation: unknown, context: Context): Json
}

export function rule<Schema extends z.ZodType>(
  schema: Schema,
  run: (input: z.output<Schema>, context: Context) => Json,
): Rule<z.input<Schema>> {
  return {
    run(operation, context): Json {
      const parsed = schema.safeParse(operation)
      return parsed.success ? run(parsed.data, context) : refuse('invalid_input')
    },
  }
}

export function adminRule<Schema extends z.ZodType>(
  schema: Schema,
  run: (input: z.output<Schema>, context: Context) => Json,
): Rule<z.input<Schema>> {
  return rule(schema, (input, context) => (context.member.admin ? run(input, context) : refuse('not_admin')))
}
