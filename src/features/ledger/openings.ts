// Chooses among several openings that have the same id. `self` is this node's public key.

import { type BareEntry, byClaimedTime } from '../../protocol/ledger/bare-entry.js'
import type { LedgerState } from '../../protocol/ledger/state.js'
import { isMeshPoll } from '../../protocol/polls/poll.js'
import { isCarried } from '../../protocol/tasks/payloads.js'

/** Whether a new opening would be preferred to the known ones, or conflicts with one of them. */
export function displaces(newcomer: LedgerState | undefined, states: LedgerState[], self: string): boolean {
  if (!newcomer) return false
  return (
    preferred([...states, newcomer], self).includes(newcomer) ||
    states.some((state) => conflictOf(state, [newcomer]))
  )
}

/** The earliest opening in which a task's author says something else under the same id. */
export function conflictOf(
  { terms: { kind, opening } }: LedgerState,
  others: LedgerState[],
): BareEntry | undefined {
  const conflicts = ({ senderPublicKey, envelope }: BareEntry): boolean =>
    senderPublicKey === opening.senderPublicKey && envelope.checksum !== opening.envelope.checksum
  return kind === 'task'
    ? others
        .map(({ terms }) => terms.opening)
        .filter(conflicts)
        .sort(byClaimedTime)[0]
    : undefined
}

/**
 * An opening's priority among those with its id. A mesh poll's id follows from its payload, and a task's from its
 * creator's signature. Anyone can forward a copy of a hub client's task, so a node prefers only the copy that it
 * forwarded itself.
 */
function priorityOf({ terms: { kind, opening } }: LedgerState, self: string): number {
  if (kind === 'poll') return Number(isMeshPoll(opening))
  return isCarried(opening.envelope) ? Number(opening.senderPublicKey === self) : 2
}

/** The openings with the highest priority for each id. If an author has repeated one, the earliest is kept. */
export function preferred(states: LedgerState[], self: string): LedgerState[] {
  const best = new Map<string, number>()
  for (const state of states)
    best.set(state.terms.id, Math.max(best.get(state.terms.id) ?? 0, priorityOf(state, self)))
  const firsts = new Map<string, LedgerState>()
  for (const state of states.toSorted((a, b) => byClaimedTime(a.terms.opening, b.terms.opening))) {
    const { id, opening } = state.terms
    const name = `${opening.senderPublicKey}|${id}`
    if (!firsts.has(name) && priorityOf(state, self) === best.get(id)) firsts.set(name, state)
  }
  return [...firsts.values()]
}
