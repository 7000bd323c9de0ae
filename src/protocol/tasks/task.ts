// Builds a task's ledger state from the entry that creates it, and the task's public view from that state.

import type { BareEntry } from '../ledger/bare-entry.js'
import { LedgerState } from '../ledger/state.js'
import { meshHub } from '../ledger/subject.js'
import { parseFields, unwrapAction } from './payloads.js'
import type { Task } from './reports.js'
import { TaskRules } from './rules.js'

export type TaskState = LedgerState<TaskRules>

/** An empty ledger state for the task that a verified entry creates, or why it creates none. */
export function openTask(entry: BareEntry): TaskState | string {
  const { envelope, senderPublicKey } = entry
  const payload = unwrapAction(entry)
  if (payload?.action !== 'create') return 'not a create that its sender signed'
  const { taskId: id, ledger, proof, repeatable = false } = payload
  if (ledger.hub !== meshHub(senderPublicKey)) return 'the ledger must be the sender'
  if (payload.channel !== envelope.channel) return 'it was created in another channel'
  const fields = parseFields(proof.payload)
  if (typeof fields === 'string') return fields

  const terms = {
    id,
    channel: envelope.channel,
    creatorId: proof.agentId,
    createdAt: proof.timestamp,
    ...fields,
    ledger,
    repeatable,
  }
  const newRules = (): TaskRules => new TaskRules(terms)
  return new LedgerState({ kind: 'task', id, opening: entry, ledgerKey: senderPublicKey, newRules })
}

export function taskOf(state: TaskState): Task {
  const { terms, progress } = state.rules
  const report = state.report()
  const isSound = report.faults.length === 0
  const status = isSound ? progress.status : 'conflict'
  return { ...terms, ...progress, status, final: isSound && state.isSealed, ...report }
}
