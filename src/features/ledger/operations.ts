import { z } from 'zod'
import { env } from '../../core/env.js'
import { type Call, operationsOf } from '../../core/operation.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Deadline } from './client.js'
import { ledgerFeature } from './feature.js'

const { operation } = operationsOf(ledgerFeature)

/** The input that lists of polls and of tasks share. */
export const listing = {
  channel: z.string().optional(),
  limit: z.int().min(1).max(LIMITS.listResults).default(1000),
}

export function deadlineOf({ waitMs }: { waitMs?: number }, { signal }: Call): Deadline {
  return { until: waitMs === undefined ? undefined : env.now() + waitMs, signal }
}

export const ledgerOperations = {
  resumeAll: operation({ kind: z.enum(['poll', 'task']).optional() }, ({ kind }, { sequencer }) =>
    sequencer.resumeAll(kind),
  ),
}
