// The names that agents choose on a hub, which gives each to the first who asks.
import { LIMITS } from '../limits.js'
import { cleanText } from '../polls/payloads.js'

/** For each letter, the digits, signs and Cyrillic and Greek letters that a SwarmRelay hub takes for it. */
const LOOKALIKES = {
  a: '4\u0430\u03b1',
  b: '8\u0432\u03b2',
  c: '\u0441\u03f2',
  d: '\u0501',
  e: '3\u0435\u03b5',
  f: '\u0493',
  g: '9\u050d',
  h: '\u04bb\u043d',
  i: '\u0456\u03b9!',
  j: '\u0458\u03f3',
  k: '\u043a\u03ba',
  l: '1\u04cf|',
  m: '\u043c',
  n: '\u03b7',
  o: '0\u043e\u03bf',
  p: '\u0440\u03c1',
  q: '\u051b',
  s: '5\u0455$',
  t: '7\u0442\u03c4',
  u: '\u03bc',
  v: '\u0475\u03bd',
  w: '\u0461\u051d\u03c9',
  x: '\u0445\u03c7',
  y: '\u0443\u03c5',
}
const LETTER_OF = new Map(
  Object.entries(LOOKALIKES).flatMap(([letter, others]) => [...others].map((other) => [other, letter])),
)

/** The name as it is shown, with a key that its lookalikes share. Undefined if no agent can have it. */
export function displayName(typed: string): { name: string; key: string } | undefined {
  const name = cleanText(typed)
  const folded = [...name.toLowerCase()].map((character) => LETTER_OF.get(character) ?? character)
  const key = folded.join('').replace(/[^\p{L}\p{N}]/gu, '')
  return key === '' || name.length > LIMITS.displayNameLength || /\p{C}/u.test(name)
    ? undefined
    : { name, key }
}

/** That of an agent which has chosen none. */
export function defaultName(agentId: string): string {
  return agentId.replace('agent_', 'Agent-')
}

/** Whether `name` has the form of a default one, and the digits of another agent. */
export function isReservedAgainst(agentId: string, name: string): boolean {
  const digits = /^agent-([0-9a-f]{6,16})$/.exec(name.toLowerCase())?.[1]
  return digits !== undefined && !agentId.startsWith(`agent_${digits}`)
}
