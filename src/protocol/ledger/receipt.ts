// The payload of a `receipt` envelope, less the `pollId` or `taskId` that says what it is about.
import { z } from 'zod'
import { sha256Hex } from '../hash.js'
import type { Json } from '../json.js'
import { hexSchema } from '../schema.js'
import { LEDGER_REFUSALS, type LedgerRefusal } from './reports.js'
import type { Subject } from './subject.js'

/** The opening is the first thing in a record, and needs no receipt. */
export const OPENING_POSITION = 1

/** A place in the record. One with no entry says that a deadline or a lease has run out. */
export type Acceptance = { entry: string | null; position: number; at: number }
export type Receipt = Acceptance | { entry: string; refused: LedgerRefusal }
/** `length` is the last position. */
export type Seal = { length: number; hash: string }
export type Answers = { receipts: Receipt[]; seal?: Seal }

const identity = hexSchema(64)
const answersSchema = z.object({
  receipts: z.array(
    z.union([
      z.object({ entry: identity.nullable(), position: z.int().gt(OPENING_POSITION), at: z.int().min(0) }),
      z.object({ entry: identity, refused: z.enum(Object.keys(LEDGER_REFUSALS) as LedgerRefusal[]) }),
    ]),
  ),
  seal: z.object({ length: z.int().min(OPENING_POSITION), hash: identity }).optional(),
})

export function parseAnswers(payload: Json): Answers | undefined {
  return answersSchema.safeParse(payload).data
}

export function receiptPayload({ kind, id }: Subject, answers: Answers): Json {
  return { [`${kind}Id`]: id, ...answers }
}

/** `record` is all that follows the opening, in order. */
export function sealOf(id: string, record: Acceptance[]): Seal {
  const lines = record.map(({ entry, position, at }) => `${position}|${entry ?? '-'}|${at}`)
  const hash = sha256Hex([`rookery-record-v1|${id}`, ...lines].join('\n'))
  return { length: OPENING_POSITION + record.length, hash }
}
