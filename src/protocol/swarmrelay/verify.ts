import { isRefusal, type Refusal } from '../errors.js'
import { proveEntry } from './entry.js'

export type Verdict = { valid: true } | ({ valid: false } & Refusal)

/** Judges `{ envelope, senderPublicKey }` exactly as a node does before storing it. It never throws. */
export function verifyEntry(entry: unknown): Verdict {
  const result = proveEntry(entry)
  return isRefusal(result) ? { valid: false, ...result } : { valid: true }
}
