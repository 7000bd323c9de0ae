// Tells from an envelope's shape alone which poll or task it is about. The store indexes entries by that.
import { isJsonObject } from '../json.js'
import { LIMITS } from '../limits.js'
import type { Envelope } from '../swarmrelay/envelope.js'
import { isSignableField } from '../swarmrelay/names.js'

export type Kind = 'poll' | 'task'

export interface Subject {
  kind: Kind
  id: string
}

export interface LedgerEntry extends Subject {
  role: 'opening' | 'request' | 'receipt'
}

export function ledgerEntryOf({ id, type, payload }: Envelope): LedgerEntry | undefined {
  if (!isJsonObject(payload)) return undefined
  const { pollId, taskId } = payload
  switch (type) {
    case 'poll':
      return payload.kind === 'open' ? about('poll', id, 'opening') : about('poll', pollId, 'request')
    case 'vote':
      return about('poll', pollId, 'request')
    case 'task':
      return about('task', taskId, payload.action === 'create' ? 'opening' : 'request')
    case 'receipt':
      return about('poll', pollId, 'receipt') ?? about('task', taskId, 'receipt')
    default:
      return undefined
  }
}

function about(kind: Kind, id: unknown, role: LedgerEntry['role']): LedgerEntry | undefined {
  const isId = typeof id === 'string' && id.length <= LIMITS.idLength && isSignableField(id)
  return isId ? { kind, id, role } : undefined
}

/** `ledger.hub`, for an agent that keeps the ledger. */
export function meshHub(publicKey: string): string {
  return `mesh:${publicKey}`
}

/** Undefined unless `hub` names an agent. */
export function ledgerKeyOf(hub: string): string | undefined {
  return /^mesh:([0-9a-f]{64})$/.exec(hub)?.[1]
}
