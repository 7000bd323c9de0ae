import { z } from 'zod'
import { waitMs } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import { LIMITS } from '../../protocol/limits.js'
import { leaseMsSchema, ownerSchema as owner } from '../../protocol/team/leases.js'
import { lockNameSchema } from '../../protocol/team/locks.js'
import type { Locks } from './locks.js'
import { folderOfPattern, lockName } from './paths.js'

/** For a lock that nobody renews by itself. */
const DEFAULT_TTL_MS = 300_000

const { operation } = operationsOn<Locks>()
const name = z
  .string()
  .trim()
  .min(1)
  .transform(lockName)
  .pipe(lockNameSchema)
  .refine((path) => !folderOfPattern(path), {
    error: ({ input }) =>
      `a lock takes a path and no pattern, so use ${JSON.stringify(folderOfPattern(String(input)))}`,
  })
const names = z
  .array(name)
  .min(1)
  .max(LIMITS.locksAtOnce)
  .transform((given) => [...new Set(given)])
const token = z.int().min(1).optional()

export const locksOperations = {
  'locks.acquire': operation(
    {
      names,
      owner,
      ttlMs: leaseMsSchema.default(DEFAULT_TTL_MS),
      reason: z.string().trim().max(LIMITS.lockReasonLength).optional(),
      waitMs,
    },
    ({ ttlMs: ms, waitMs = 0, ...wanted }, locks, { signal }) =>
      locks.acquire({ ...wanted, ms }, waitMs, signal),
  ),
  'locks.renew': operation(
    { names, owner, token, ttlMs: leaseMsSchema.optional() },
    ({ ttlMs, ...held }, locks) => locks.renew(held, ttlMs),
  ),
  'locks.release': operation({ names, owner, token }, (held, locks) => locks.release(held)),
  'locks.break': operation({ name, token: token.unwrap() }, ({ name, token }, locks) =>
    locks.break(name, token),
  ),
  'locks.list': operation({}, (_, locks) => locks.list()),
}
