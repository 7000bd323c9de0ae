// Mends: libp2p reports a failed dial in words that a user cannot act on, and often with no code.
// Leans on: the text of its error messages.
import { messageOf } from '../../protocol/errors.js'
import { MISMATCHES } from '../closed-swarm.js'

const CAUSES: [fragment: string, cause: string][] = [
  ['does not match expected remote identity', 'a node with another peer id is there'],
  ['dial self', 'that is this node'],
  ['NO_RESERVATION', 'it has no slot at that relay'],
  ['CONNECTION_FAILED', 'that relay could not reach it'],
  ['PERMISSION_DENIED', 'that relay has no room for another circuit'],
  ['could not negotiate /libp2p/circuit', 'the node on the way is not a relay'],
  ['ECONNREFUSED', 'nothing is listening there'],
]

/** Why a dial failed, in words that follow "Cannot reach ADDRESS:". */
export function explainDial(error: unknown): string {
  if (error instanceof AggregateError && error.errors.length > 0) return explainDial(error.errors[0])
  const message = messageOf(error)
  return CAUSES.find(([fragment]) => message.includes(fragment))?.[1] ?? message
}

export function isKeyMismatch(cause: string): boolean {
  return Object.values<string>(MISMATCHES).includes(cause)
}
