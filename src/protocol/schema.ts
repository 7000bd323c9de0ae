import { z } from 'zod'
import { LIMITS } from './limits.js'
import { urlIn } from './urls.js'

/** Exactly `digits` lowercase hex digits. */
export function hexSchema(digits: number): z.ZodString {
  return z.string().regex(new RegExp(`^[0-9a-f]{${digits}}$`), `expected ${digits} lowercase hex digits`)
}

export const agentIdSchema = z.string().regex(/^agent_[0-9a-f]{16}$/, 'expected agent_ and 16 hex digits')

const KINDS: Record<string, string> = {
  string: 'text',
  int: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'an array',
  object: 'an object',
}

/** Plain words for what a schema refuses, where it has no message of its own. Give it to `safeParse` as `error`. */
export function inPlainWords(issue: z.core.$ZodRawIssue): string {
  if (issue.input === undefined) return 'missing'
  switch (issue.code) {
    case 'invalid_type':
      return `expected ${KINDS[issue.expected] ?? 'another kind of value'}`
    case 'too_small':
      return `expected ${bounded(issue.origin, issue.inclusive ? 'at least' : 'more than', issue.minimum)}`
    case 'too_big':
      return `expected ${bounded(issue.origin, issue.inclusive ? 'at most' : 'less than', issue.maximum)}`
    case 'invalid_value':
      return `expected ${issue.values.join(' or ')}`
    default:
      return 'expected another value'
  }
}

function bounded(kind: string, relation: string, bound: number | bigint): string {
  const unit = { string: 'character', array: 'item' }[kind]
  return `${relation} ${bound}${unit ? ` ${unit}${bound === 1 ? '' : 's'}` : ''}`
}

/** The first thing wrong, as `path.to.member: problem`. */
export function explain(error: z.ZodError): string {
  const [issue] = error.issues
  return issue?.path.length ? `${issue.path.join('.')}: ${issue.message}` : `${issue?.message}`
}

/** A URL as its owner typed it, in its usual spelling. */
export function urlSchema(schemes: string[]): z.ZodType<string, string> {
  const expected = `expected a URL that starts with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}, with no password in it`
  return z
    .string()
    .max(LIMITS.urlLength)
    .refine((text) => urlIn(text, schemes), expected)
    .transform((text) => new URL(text).href)
}

export const originSchema = urlSchema(['http', 'https'])
  .refine(
    (href) => !URL.canParse(href) || href === `${new URL(href).origin}/`,
    'expected no path after the host',
  )
  .transform((href) => href.slice(0, -1))
