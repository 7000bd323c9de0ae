import { z } from 'zod'
import { cursor, json } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import { valueKeySchema } from '../../protocol/team/values.js'
import { timeoutMs } from '../team/operations.js'
import type { SharedValues } from './shared-values.js'

const { operation } = operationsOn<SharedValues>()
/** A key has one spelling, whether its accents were typed as one character or as two. */
const prefix = z.string().normalize().default('')
const key = z.string().normalize().pipe(valueKeySchema)
const ifVersion = cursor.optional()

export const kvOperations = {
  'kv.put': operation({ key, value: json, ifVersion, timeoutMs }, (input, values) =>
    values.put(input.key, input.value, input.ifVersion, input),
  ),
  'kv.delete': operation({ key, ifVersion, timeoutMs }, (input, values) =>
    values.delete(input.key, input.ifVersion, input),
  ),
  'kv.get': operation(
    { key, stale: z.boolean().default(false), timeoutMs },
    ({ key, stale, timeoutMs }, values, { signal }) => values.get(key, stale, { timeoutMs, signal }),
  ),
  'kv.page': operation(
    { prefix, afterKey: z.string().default(''), limit: cursor.optional() },
    (input, values) => values.list(input.prefix, input.afterKey, input.limit ?? Infinity),
  ),
  'kv.version': operation({}, (_, values) => values.version),
  'kv.changes': operation({ prefix, after: cursor, knownUpTo: cursor }, (input, values, { signal }) =>
    values.changesAfter(input.prefix, input.after, input.knownUpTo, signal),
  ),
}
