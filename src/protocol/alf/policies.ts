// What a card's policies ask of mail to its agent, and promise of mail from it.
import type { Card, Level, Policy } from './types.js'

const DEFAULT_DIFFICULTY = 20

export interface Demands {
  level: Level
  /** 0 if no stamp is needed. */
  stampBits: number
  owner: boolean
}

function required(card: Card | undefined, side: 'send' | 'receive', type: string): Policy | undefined {
  return card?.policies?.find((policy) => policy.type === type && policy[side] === 'required')
}

/** A policy of another type is left to custom steps, and to the recipient's verdict. */
export function demandsOf(card: Card | undefined): Demands {
  const pow = required(card, 'receive', 'pow')
  const signedLevel = required(card, 'receive', 'signing') ? 1 : 0
  return {
    level: required(card, 'receive', 'encryption') ? 2 : signedLevel,
    stampBits: pow ? Math.max(0, Math.ceil(pow.difficulty ?? DEFAULT_DIFFICULTY)) : 0,
    owner: required(card, 'receive', 'owner_attestation') !== undefined,
  }
}

/** The types of policy that the sender promises to meet, and this message does not. It may be a forgery. */
export function brokenPromises(
  card: Card | undefined,
  met: Record<'signing' | 'encryption' | 'owner_attestation' | 'pow', boolean>,
): string[] {
  return Object.entries(met).flatMap(([type, isMet]) => (!isMet && required(card, 'send', type) ? type : []))
}
