import { z } from 'zod'
import { LIMITS } from '../limits.js'
import { hexSchema } from '../schema.js'
import { KEY_LENGTH, MARK_LENGTH } from './keys.js'

/** How many parts a range is split into. More parts cost bytes and save round trips. */
export const FAN_OUT = 16
/** A range in which the asker holds at most this many keys is fetched, and not split further. */
export const FEW_KEYS = 32

const key = hexSchema(KEY_LENGTH)
const bound = z
  .string()
  .max(KEY_LENGTH + 2)
  .regex(/^(?:[0-9a-f]{2})*$/)
const fingerprint = hexSchema(32)
/** The earliest timestamp that a node keeps. It is left out by one that keeps all. */
const floor = z.int().min(0).optional()
const range = z.object({ lower: bound, upper: bound })

/** A range to send, less the keys that the asker has, which it names by their marks. */
const gap = range.extend({ have: z.array(hexSchema(MARK_LENGTH)).max(FEW_KEYS) })

/** A range's keys if they are few, and otherwise its parts, each as `[upper, count, fingerprint]`. */
const description = z.union([
  z.object({ keys: z.array(key).max(FAN_OUT) }),
  z.object({
    parts: z
      .array(z.tuple([bound, z.int().min(0), fingerprint]))
      .min(1)
      .max(FAN_OUT),
  }),
])

export type Gap = z.infer<typeof gap>
export type Description = z.infer<typeof description>

/** The first frame of a sync. `returning` marks one that was prompted by the other side's. */
export const helloSchema = z.object({
  channel: z.string(),
  digest: fingerprint,
  returning: z.boolean(),
  floor,
})

/** `digest` is null from a node that is not in the channel. If it differs, all above the higher floor is described unasked. */
export const welcomeSchema = z.object({
  digest: fingerprint.nullable(),
  floor,
  description: description.optional(),
})

/** Null ends the sync. */
export const requestSchema = z.union([
  z.null(),
  z.object({ describe: z.array(range).max(LIMITS.syncRanges) }),
  z.object({ fetch: z.array(gap).max(LIMITS.syncRanges) }),
])

export const describedSchema = z.object({ descriptions: z.array(description).max(LIMITS.syncRanges) })

/** `resume` is where the next batch starts, or null if the gaps were sent in full. */
export const fetchedSchema = z.object({
  entries: z.array(z.unknown()).max(LIMITS.syncBatchEntries),
  resume: bound.nullable(),
})

export type Request = NonNullable<z.infer<typeof requestSchema>>
