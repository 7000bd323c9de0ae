// How two ends of a WebSocket name themselves. The signed text names no server, so a frame can be
// replayed to another: the handshake is a hint, and only a challenge proves who holds a socket.
import { z } from 'zod'
import { env } from '../../core/env.js'
import type { SigningKey } from '../ed25519.js'
import { isRefusal } from '../errors.js'
import type { JsonObject } from '../json.js'
import { LIMITS } from '../limits.js'
import { newMessageId, type Received } from './message.js'
import { isSigned, openPayload, sealNew } from './sealing.js'
import { isSignedBy, signText } from './signature.js'

export const CLOSE = {
  goingAway: 1001,
  restarting: 1012,
  tryLater: 1013,
  unauthenticated: 4001,
  notAMessage: 4003,
  noRoute: 4004,
} as const

const authSchema = z.object({
  type: z.literal('auth'),
  did: z.string(),
  nonce: z.hex().length(64),
  timestamp: z.int(),
  signature: z.string().catch(''),
})

export type Auth = z.infer<typeof authSchema>

function textOf(did: string, { nonce, timestamp }: Pick<Auth, 'nonce' | 'timestamp'>): string {
  return `${did}${nonce}${timestamp}`
}

export function authFrame(
  key: SigningKey,
  timestamp: number,
  nonce = env.randomBytes(32).toString('hex'),
): Auth {
  const { did } = key.identity
  return { type: 'auth', did, nonce, signature: signText(key, textOf(did, { nonce, timestamp })), timestamp }
}

/** The server's side. It remembers each nonce for as long as its frame is fresh. */
export class Greeter {
  readonly #key: SigningKey
  readonly #seenAt = new Map<string, number>()

  constructor(key: SigningKey) {
    this.#key = key
  }

  /** `did` is the client's, if it signed. An open server also lets in a client that did not. */
  answer(frame: unknown, isOpen: boolean, now: number): { reply: JsonObject; did?: string } {
    const auth = authSchema.safeParse(frame).data
    const error = auth ? this.#faultOf(auth, now) : 'Malformed auth frame'
    if (error && !isOpen) return { reply: { type: 'auth_result', success: false, error } }
    const { did } = this.#key.identity
    const proof = auth && { nonce: auth.nonce, signature: signText(this.#key, textOf(did, auth)) }
    return {
      reply: { type: 'auth_result', success: true, server_did: did, ...proof },
      did: error ? undefined : auth?.did,
    }
  }

  #faultOf(auth: Auth, now: number): string | undefined {
    if (Math.abs(now - auth.timestamp) > LIMITS.handshakeMs) return 'Timestamp out of range'
    if (!isSignedBy(auth.did, textOf(auth.did, auth), auth.signature)) return 'Invalid signature'
    for (const [nonce, at] of this.#seenAt) {
      if (now - at <= 2 * LIMITS.handshakeMs) break
      this.#seenAt.delete(nonce)
    }
    if (this.#seenAt.has(auth.nonce)) return 'Nonce already used'
    this.#seenAt.set(auth.nonce, now)
    return undefined
  }
}

/** The client's side: the DID that the server's reply proves, if it proves one. */
export function serverIn(
  { success, server_did, nonce, signature }: JsonObject,
  auth: Auth,
): string | undefined {
  const isAnswer = success === true && typeof server_did === 'string' && nonce === auth.nonce
  return isAnswer && isSignedBy(server_did, textOf(server_did, auth), signature) ? server_did : undefined
}

/** Its text is for an agent that does not answer by itself. It starts a thread, which that agent's reply names. */
export function challenge(
  key: SigningKey,
  to: string,
  network: string,
  now: number,
): { id: string; wire: string } {
  const content = 'Mail is waiting. A signed reply to this message, on this socket, collects it for good.'
  const id = newMessageId()
  return sealNew({ network, to, id, meta: { rookery: 'challenge' } }, { content, thread_id: id }, 1, key, now)
}

export function isChallenge({ message }: Received): boolean {
  return message.meta?.rookery === 'challenge'
}

/** With `takesRelayed`, the server may push other agents' messages as they are. */
export function meetChallenge(
  { message }: Received,
  takesRelayed: boolean,
  key: SigningKey,
  now: number,
): string {
  const { network, id: parent_id, from: to } = message
  return sealNew({ network, to }, { content: { takesRelayed }, parent_id }, 1, key, now).wire
}

/**
 * Undefined unless this is a signed reply to the challenge, for this key. A stock agent puts a row id
 * of its own in `parent_id`, so the thread counts too.
 */
export function proofIn(
  received: Received,
  challengeId: string,
  key: SigningKey,
): { takesRelayed: boolean } | undefined {
  const opened = openPayload(received.message, key)
  if (isRefusal(opened) || !isSigned(received)) return undefined
  const { to, payload } = opened.message
  if (to !== key.identity.did || ![payload.parent_id, payload.thread_id].includes(challengeId))
    return undefined
  return { takesRelayed: (payload.content as JsonObject).takesRelayed === true }
}
