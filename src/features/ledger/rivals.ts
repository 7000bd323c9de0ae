// Which of several openings with one id stands. `self` is this node's public key.

import { byClaimedTime, type Filed } from '../../protocol/ledger/filed.js'
import type { Docket } from '../../protocol/ledger/state.js'
import { isMeshPoll } from '../../protocol/polls/poll.js'
import { isCarried } from '../../protocol/tasks/payloads.js'

/** Whether a new opening changes which dockets stand, or gives one of them a rival. */
export function displaces(newcomer: Docket | undefined, dockets: Docket[], self: string): boolean {
  if (!newcomer) return false
  return (
    unrivalled([...dockets, newcomer], self).includes(newcomer) ||
    dockets.some((docket) => rivalOf(docket, [newcomer]))
  )
}

/** The earliest opening in which a task's author says something else under the same id. */
export function rivalOf({ terms: { kind, opening } }: Docket, others: Docket[]): Filed | undefined {
  const isRival = ({ senderPublicKey, envelope }: Filed): boolean =>
    senderPublicKey === opening.senderPublicKey && envelope.checksum !== opening.envelope.checksum
  return kind === 'task'
    ? others
        .map(({ terms }) => terms.opening)
        .filter(isRival)
        .sort(byClaimedTime)[0]
    : undefined
}

/**
 * How good an opening's claim to its id is. A mesh poll owns its own, and so does a task that its creator
 * sent. Anyone can carry a copy of a client's task, so a node prefers only the one that it carried itself.
 */
function standingOf({ terms: { kind, opening } }: Docket, self: string): number {
  if (kind === 'poll') return Number(isMeshPoll(opening))
  return isCarried(opening.envelope) ? Number(opening.senderPublicKey === self) : 2
}

/** Those with the best claim to each id. An author's repeats yield to the first. */
export function unrivalled(dockets: Docket[], self: string): Docket[] {
  const best = new Map<string, number>()
  for (const docket of dockets)
    best.set(docket.terms.id, Math.max(best.get(docket.terms.id) ?? 0, standingOf(docket, self)))
  const firsts = new Map<string, Docket>()
  for (const docket of dockets.toSorted((a, b) => byClaimedTime(a.terms.opening, b.terms.opening))) {
    const { id, opening } = docket.terms
    const name = `${opening.senderPublicKey}|${id}`
    if (!firsts.has(name) && standingOf(docket, self) === best.get(id)) firsts.set(name, docket)
  }
  return [...firsts.values()]
}
