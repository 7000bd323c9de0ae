import { z } from 'zod'

/** Exactly `digits` lowercase hex digits. */
export function hexSchema(digits: number): z.ZodString {
  return z.string().regex(new RegExp(`^[0-9a-f]{${digits}}$`), `expected ${digits} lowercase hex digits`)
}

export const agentIdSchema = z.string().regex(/^agent_[0-9a-f]{16}$/, 'expected agent_ and 16 hex digits')

/** The first thing wrong, as `path.to.member: problem`. */
export function explain(error: z.ZodError): string {
  const [issue] = error.issues
  return issue?.path.length ? `${issue.path.join('.')}: ${issue.message}` : `${issue?.message}`
}
