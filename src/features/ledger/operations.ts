import { z } from 'zod'
import { env } from '../../core/env.js'
import { type Call, operationsOn } from '../../core/operation.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Deadline } from './client.js'
import type { LedgerService } from './feature.js'

const { operation } = operationsOn<LedgerService>()

/** The inputs that lists of polls and of tasks share. */
export const channel = z.string().optional()
export const limit = z.int().min(1).max(LIMITS.listResults).default(1000)

export function deadlineOf({ waitMs }: { waitMs?: number }, { signal }: Call): Deadline {
  return { until: waitMs === undefined ? undefined : env.now() + waitMs, signal }
}

export const ledgerOperations = {
  resumeAll: operation({ kind: z.enum(['poll', 'task']).optional() }, ({ kind }, { sequencer }) =>
    sequencer.resumeAll(kind),
  ),
}
