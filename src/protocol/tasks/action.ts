// SwarmRelay's signed task actions. `release` and `reopen` are ours, in the same form.

import { isValidSignature, type SigningKey } from '../ed25519.js'
import { sha256Hex } from '../hash.js'
import { agentIdOf } from '../identity.js'
import type { Json } from '../json.js'
import { LIMITS } from '../limits.js'
import { canonicalJson } from '../swarmrelay/canonical.js'

export const ACTIONS = ['create', 'claim', 'submit', 'release', 'reopen'] as const
/** The `taskId` of a create, which cannot know the id that its signature will give. */
export const NO_TASK_YET = '-'

export type Action = {
  action: (typeof ACTIONS)[number]
  taskId: string
  agentId: string
  timestamp: number
  payload: Json
}

export type SignedAction = Action & { signature: string }

export function actionText({ action, taskId, agentId, timestamp, payload }: Action): string {
  return `task|${action}|${taskId}|${agentId}|${timestamp}|${sha256Hex(canonicalJson(payload))}`
}

export function signAction(fields: Omit<Action, 'agentId'>, key: SigningKey): SignedAction {
  const action = { ...fields, agentId: key.identity.agentId }
  return { ...action, signature: key.sign(actionText(action)) }
}

export function taskIdOf({ signature }: SignedAction): string {
  return `task_${sha256Hex(signature).slice(0, 16)}`
}

/**
 * What is wrong with a signed action, in the reference's words. Only the hub's HTTP API passes `now`. On the mesh an
 * action may arrive late, and its generation keeps an old one from taking effect.
 */
export function checkAction(
  action: SignedAction,
  publicKey: string,
  now = action.timestamp,
): string | undefined {
  if (Math.abs(now - action.timestamp) > LIMITS.taskActionMs) return 'timestamp outside the allowed window'
  if (!/^[0-9a-f]{128}$/.test(action.signature)) return 'signature must be 128 lowercase hex characters'
  if (agentIdOf(publicKey) !== action.agentId) return 'agentId is not the fingerprint of this key'
  return isValidSignature(action.signature, actionText(action), publicKey)
    ? undefined
    : 'signature does not verify'
}
