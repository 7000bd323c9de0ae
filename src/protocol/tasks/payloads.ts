// The payload of a `task` envelope: a signed action as `proof`, inside what the mesh needs to order it.
import { z } from 'zod'
import { isJsonObject, type Json } from '../json.js'
import type { BareEntry } from '../ledger/bare-entry.js'
import { meshHub } from '../ledger/subject.js'
import { LIMITS } from '../limits.js'
import { explain, hexSchema } from '../schema.js'
import type { Envelope } from '../swarmrelay/envelope.js'
import { ACTIONS, checkAction, NO_TASK_YET, type SignedAction, taskIdOf } from './action.js'
import type { TaskFields } from './reports.js'

export type TaskPayload = {
  action: SignedAction['action']
  taskId: string
  ledger: { hub: string }
  /** Only a create has these two. Naming the channel keeps a copy of the payload from making a task in another. */
  channel?: string
  repeatable?: boolean
  /** Every other action has this: the number of the claim that it asks for, or refers to. */
  generation?: number
  /** The key of a hub's client, whose action the hub carries. Only the ledger may do that. */
  actorKey?: string
  proof: Pick<SignedAction, 'agentId' | 'timestamp' | 'payload' | 'signature'>
}

const payloadSchema = z.object({
  action: z.enum(ACTIONS),
  taskId: z.string(),
  ledger: z.object({ hub: z.string() }),
  channel: z.string().optional(),
  repeatable: z.boolean().optional(),
  generation: z.int().min(0).optional(),
  actorKey: hexSchema(64).optional(),
  proof: z.object({
    agentId: z.string(),
    timestamp: z.int().min(0),
    payload: z.custom<Json>((payload) => payload !== undefined),
    signature: z.string(),
  }),
})

const TIMEOUT_RULE = 'a claim lasts from 1 minute to 24 hours'
const fieldsSchema = z.object({
  title: z.string().min(1).max(LIMITS.taskTitleLength),
  description: z.string().min(1).max(LIMITS.taskDescriptionLength),
  requiredCapabilities: z
    .array(z.string().regex(/^[a-zA-Z0-9][\w.:+-]{0,63}$/, 'expected up to 64 letters, digits and _.:+-'))
    .max(LIMITS.taskCapabilities),
  timeoutMs: z.int().min(LIMITS.shortestLeaseMs, TIMEOUT_RULE).max(LIMITS.longestLeaseMs, TIMEOUT_RULE),
  reward: z.string().min(1).max(LIMITS.taskRewardLength).nullable(),
})

/** The fields, or the first thing wrong with them. */
export function parseFields(value: unknown): TaskFields | string {
  const parsed = fieldsSchema.safeParse(value)
  return parsed.success ? parsed.data : explain(parsed.error)
}

export function wrapAction(
  signed: SignedAction,
  hub: string,
  around: Pick<TaskPayload, 'channel' | 'repeatable' | 'generation' | 'actorKey'>,
): TaskPayload {
  const { action, taskId, ...proof } = signed
  return {
    action,
    taskId: action === 'create' ? taskIdOf(signed) : taskId,
    ledger: { hub },
    ...around,
    proof,
  }
}

/** Undefined unless the action is well formed and sent by its author or its ledger, so nobody else can replay it. */
export function unwrapAction({ envelope, senderPublicKey }: BareEntry): TaskPayload | undefined {
  const payload = payloadSchema.safeParse(envelope.payload).data
  if (!payload) return undefined
  const { action, taskId, proof, ledger, actorKey } = payload
  if (actorKey && ledger.hub !== meshHub(senderPublicKey)) return undefined
  const signed = { ...proof, action, taskId: action === 'create' ? NO_TASK_YET : taskId }
  if (action === 'create' && taskIdOf(signed) !== taskId) return undefined
  return checkAction(signed, actorKey ?? senderPublicKey) ? undefined : payload
}

/** Whether an envelope holds a step of a task that its sender only carries. */
export function isCarried({ type, payload }: Envelope): boolean {
  return type === 'task' && isJsonObject(payload) && payload.actorKey !== undefined
}
