// Sorts the messages of a batch into acknowledgements, mail to relay and mail to keep, and answers each.

import type { Core } from '../../core/core.js'
import { env, nextTurn } from '../../core/env.js'
import { type Answer, acknowledge, answersIn, isAcknowledgement } from '../../protocol/alf/acknowledgement.js'
import { keyOfDid } from '../../protocol/alf/did.js'
import { hopsOf, nextStopOf, routeOf, withHop } from '../../protocol/alf/hops.js'
import {
  checkExpiry,
  expiryOf,
  MESH_SCHEME,
  parseMessage,
  type Received,
} from '../../protocol/alf/message.js'
import { isPassing, type MailRefusal, refuse } from '../../protocol/alf/refusal.js'
import { checkHeader, checkNetwork, isSigned, levelOf } from '../../protocol/alf/sealing.js'
import { isRefusal, messageOf } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Batch } from './batch.js'
import type { Admitted, Arrival } from './ingress.js'
import type { MailParts } from './parts.js'

/** Other work gets a turn after this many messages. */
const STEP_MESSAGES = 32

/** `heldFor` is the agent at whose alias the message was left. */
type WebArrival = Arrival & { heldFor?: string }

interface Outcome {
  refusal: MailRefusal | null
  /** Undefined if the message could not be parsed. */
  received?: Received
}

type Parts = Pick<Core, 'key' | 'store' | 'directory' | 'alfNetwork' | 'warn'> &
  Pick<MailParts, 'stopping' | 'settings' | 'ingress' | 'outbox' | 'quota'>

export class Dispatcher {
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** `peer` sent these over the mesh, or over HTTP if `web` is given. Resolves once the accepted ones are on disk. */
  async take(peer: string, wires: (string | Received)[], web?: WebArrival): Promise<Batch> {
    const pending: Promise<Outcome>[] = []
    for (const [index, wire] of wires.entries()) {
      const received = typeof wire === 'string' ? parseMessage(wire) : wire
      if (isRefusal(received)) pending.push(Promise.resolve({ refusal: received }))
      else {
        const result = await this.#dispatch(received, peer, web).catch((error) => this.#failed(error))
        pending.push(this.#outcomeOf(received, result))
      }
      if (index % STEP_MESSAGES === STEP_MESSAGES - 1) await nextTurn()
    }
    const outcomes = await Promise.all(pending)
    const header = { results: outcomes.map(({ refusal }) => refusal) }
    return { header, messages: await this.#acknowledge(outcomes, peer, web) }
  }

  async #outcomeOf(received: Received, result: Admitted | MailRefusal): Promise<Outcome> {
    if (isRefusal(result)) return { received, refusal: result }
    try {
      await result.stored
      return { received, refusal: null }
    } catch (error) {
      return { received, refusal: this.#failed(error) }
    }
  }

  async #dispatch(received: Received, peer: string, web?: WebArrival): Promise<Admitted | MailRefusal> {
    const { message } = received
    const { key, settings, ingress, outbox } = this.#parts
    if (message.to !== key.identity.did) {
      if (web?.heldFor) return this.#relay(received, peer, web)
      const { carry } = settings.current
      if (routeOf(message).includes(key.identity.did))
        return carry ? this.#relay(received, peer) : refuse('route_refused', 'it relays no mail')
    }
    if (isAcknowledgement(message)) return { stored: outbox.answered(message.from, answersIn(received, key)) }
    return ingress.admit(received, web ?? { isTimely: this.#vouchesForTime(peer, message.from) })
  }

  /** Whether this peer is trusted to have dropped expired mail. Its sender and this agent's mailboxes are. */
  #vouchesForTime(peer: string, sender: string): boolean {
    const { directory, key } = this.#parts
    const mailboxes = directory.get(key.identity.did)?.record.mailboxes ?? []
    return peer === sender || mailboxes.some(({ did }) => did === peer)
  }

  #relay(received: Received, depositor: string, web?: WebArrival): Admitted | MailRefusal {
    const { key, alfNetwork: network, settings, outbox, quota } = this.#parts
    const { message, digest } = received
    const header = checkHeader(received)
    if (isRefusal(header)) return header
    if (!header.isSigned) return refuse('signature_required', 'it relays only signed mail')
    const to = web?.heldFor ?? message.to
    const stop = nextStopOf({ ...message, to }, key.identity.did)
    const passed =
      checkNetwork(message.network, network) ??
      checkExpiry(message, env.now()) ??
      withHop(received, key, settings.current.handle, env.now(), stop)
    if (isRefusal(passed)) return passed

    const wire = JSON.stringify(passed.message)
    // Its stay is counted from its arrival, so that a difference of clocks neither shortens nor lengthens it.
    const expiresAt = Math.min(expiryOf(message, Infinity), env.now() + LIMITS.mailKeptMs)
    const senderAddress = web && hopsOf(received).length === 0 ? web.address : undefined
    const label = { key: digest, digest, stop, to, level: levelOf(message), expiresAt }
    const bytes = Buffer.byteLength(wire)
    const refusal = outbox.queue.get(digest) ? undefined : quota.refusalOf({ stop, depositor, bytes })
    return refusal ?? { stored: outbox.queue.add({ ...label, depositor, senderAddress }, wire) }
  }

  #failed(error: unknown): MailRefusal {
    if (!this.#parts.stopping.aborted) this.#parts.warn(`Cannot take mail: ${messageOf(error)}`)
    return refuse('busy', 'it cannot store mail just now')
  }

  /** Only a sender that is connected, or has signed, is answered. Otherwise a forger could aim bounces at anyone. */
  #isAnswerOwed(received: Received, refusal: MailRefusal | null, peer: string, web?: WebArrival): boolean {
    const { message } = received
    const isForUs = message.to === this.#parts.key.identity.did
    if (isAcknowledgement(message) || !keyOfDid(message.from)) return false
    if (refusal ? isPassing(refusal) : !isForUs) return false
    // An HTTP status is an answer already. On a socket, only a refusal needs saying.
    if (web && message.from === peer) return refusal !== null && isSigned(received)
    if (web && hopsOf(received).length === 0) return false
    if (message.from === peer) return true
    const isOnMesh = message.reply_to?.startsWith(MESH_SCHEME) || this.#parts.directory.get(message.from)
    return Boolean(isOnMesh && (refusal ? isSigned(received) : message.signature))
  }

  /** The peer's own acknowledgement goes back on the stream. Those of others go through the outbox. */
  async #acknowledge(outcomes: Outcome[], peer: string, web?: WebArrival): Promise<string[]> {
    const { key, alfNetwork: network, store, outbox } = this.#parts
    const bySender = new Map<string, Answer[]>()
    for (const { received, refusal } of outcomes) {
      if (!received || !this.#isAnswerOwed(received, refusal, peer, web)) continue
      const { from, id } = received.message
      if (!bySender.has(from)) bySender.set(from, [])
      bySender.get(from)?.push({ id, digest: received.digest, ...(refusal && { refusal }) })
    }
    const now = env.now()
    const sending = [...bySender].map(async ([to, answers]) => {
      const { wire, digest } = acknowledge(answers, to, network, key, now)
      if (to === peer) return [wire]
      const expiresAt = now + LIMITS.mailKeptMs
      // If there is no room, it is dropped. The sender then tries again, and is acknowledged then.
      const hasRoom = outbox.queue.size < LIMITS.outboxMessages / 2 && !store.quota.shortage()
      if (hasRoom) await outbox.queue.add({ key: digest, digest, stop: to, to, level: 2, expiresAt }, wire)
      return []
    })
    return (await Promise.all(sending)).flat()
  }
}
