// Sorts the messages of a batch into acknowledgements, mail to relay and mail to keep, and answers each.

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
import type { Admitted, Arrival, Ingress } from './ingress.js'
import type { Outbox } from './outbox.js'
import type { PostOffice } from './post-office.js'
import type { MailboxQuota } from './quota.js'

/** Other work gets a turn after this many messages. */
const STEP_MESSAGES = 32

/** `heldFor` is the agent at whose alias the message was left. */
type WebArrival = Arrival & { heldFor?: string }

interface Outcome {
  refusal: MailRefusal | null
  /** Set if its sender is owed an acknowledgement. */
  answered?: Received
}

export class Dispatcher {
  readonly #office: PostOffice
  readonly #ingress: Ingress
  readonly #outbox: Outbox
  readonly #quota: MailboxQuota

  constructor(office: PostOffice, ingress: Ingress, outbox: Outbox, quota: MailboxQuota) {
    this.#office = office
    this.#ingress = ingress
    this.#outbox = outbox
    this.#quota = quota
  }

  /** `peer` brought them: on the mesh, unless `web` is given. Resolves once all that was taken is on disk. */
  async take(peer: string, wires: (string | Received)[], web?: WebArrival): Promise<Batch> {
    const pending: Promise<Outcome>[] = []
    for (const [index, wire] of wires.entries()) {
      const received = typeof wire === 'string' ? parseMessage(wire) : wire
      const result = isRefusal(received)
        ? received
        : await this.#dispatch(received, peer, web).catch((error) => this.#failed(error))
      const refusal = isRefusal(result)
        ? Promise.resolve(result)
        : result.stored.then(
            () => null,
            (error) => this.#failed(error),
          )
      pending.push(
        refusal.then((refusal) => ({
          refusal,
          answered: isRefusal(received) ? undefined : this.#ifOwed(received, refusal, peer, web),
        })),
      )
      if (index % STEP_MESSAGES === STEP_MESSAGES - 1) await nextTurn()
    }
    const outcomes = await Promise.all(pending)
    return {
      header: { results: outcomes.map(({ refusal }) => refusal) },
      messages: await this.#acknowledge(outcomes, peer),
    }
  }

  async #dispatch(received: Received, peer: string, web?: WebArrival): Promise<Admitted | MailRefusal> {
    const { message } = received
    const { key, settings } = this.#office
    if (message.to !== key.identity.did) {
      if (web?.heldFor)
        return this.#relay(
          received,
          peer,
          hopsOf(received).length === 0 ? web.address : undefined,
          web.heldFor,
        )
      if (routeOf(message).includes(key.identity.did))
        return settings.carry ? this.#relay(received, peer) : refuse('route_refused', 'it relays no mail')
    }
    if (!isAcknowledgement(message))
      return this.#ingress.admit(received, web ?? { isTimely: this.#vouchesForTime(peer, message.from) })
    return { stored: this.#outbox.answered(message.from, answersIn(received, key)) }
  }

  /** A mail's sender and this agent's mailboxes each drop it when it expires by their own clock. */
  #vouchesForTime(peer: string, sender: string): boolean {
    const { directory, key } = this.#office
    const mailboxes = directory.get(key.identity.did)?.record.mailboxes ?? []
    return peer === sender || mailboxes.some(({ did }) => did === peer)
  }

  #relay(
    received: Received,
    depositor: string,
    senderAddress?: string,
    heldFor?: string,
  ): Admitted | MailRefusal {
    const { key, alfNetwork: network, settings } = this.#office
    const { message, digest } = received
    const header = checkHeader(received)
    if (isRefusal(header)) return header
    if (!header.isSigned) return refuse('signature_required', 'it relays only signed mail')
    const to = heldFor ?? message.to
    const stop = nextStopOf({ ...message, to }, key.identity.did)
    const passed =
      checkNetwork(message.network, network) ??
      checkExpiry(message, env.now()) ??
      withHop(received, key, settings.handle, env.now(), stop)
    if (isRefusal(passed)) return passed

    const wire = JSON.stringify(passed.message)
    const label = {
      key: digest,
      digest,
      stop,
      to,
      level: levelOf(message),
      // Counted from its arrival, so that a difference of clocks neither shortens nor lengthens its stay.
      expiresAt: Math.min(expiryOf(message, Infinity), env.now() + LIMITS.mailKeptMs),
    }
    const isHere = this.#outbox.queue.get(digest) !== undefined
    const refusal = isHere
      ? undefined
      : this.#quota.refusalOf({ stop, depositor, bytes: Buffer.byteLength(wire) })
    return refusal ?? { stored: this.#outbox.queue.add({ ...label, depositor, senderAddress }, wire) }
  }

  #failed(error: unknown): MailRefusal {
    if (!this.#office.stopping.aborted) this.#office.warn(`Cannot take mail: ${messageOf(error)}`)
    return refuse('busy', 'it cannot store mail just now')
  }

  /** Only a sender that is on the line, or has signed, is answered: else a forger could aim bounces at anyone. */
  #ifOwed(
    received: Received,
    refusal: MailRefusal | null,
    peer: string,
    web?: WebArrival,
  ): Received | undefined {
    const { message } = received
    const isForUs = message.to === this.#office.key.identity.did
    if (isAcknowledgement(message) || !keyOfDid(message.from)) return undefined
    if (refusal ? isPassing(refusal) : !isForUs) return undefined
    // An HTTP status is an answer already. On a socket, only a refusal needs saying.
    if (web && message.from === peer) return refusal && isSigned(received) ? received : undefined
    if (web && hopsOf(received).length === 0) return undefined
    if (message.from === peer) return received
    const isOnMesh = message.reply_to?.startsWith(MESH_SCHEME) || this.#office.directory.get(message.from)
    return isOnMesh && (refusal ? isSigned(received) : message.signature) ? received : undefined
  }

  /** The peer's own acknowledgement goes back on the stream. Those of others go through the outbox. */
  async #acknowledge(outcomes: Outcome[], peer: string): Promise<string[]> {
    const { key, alfNetwork: network, store } = this.#office
    const bySender = new Map<string, Answer[]>()
    for (const { answered, refusal } of outcomes) {
      if (!answered) continue
      const { from, id } = answered.message
      if (!bySender.has(from)) bySender.set(from, [])
      bySender.get(from)?.push({ id, digest: answered.digest, ...(refusal && { refusal }) })
    }
    const now = env.now()
    const sending = [...bySender].map(async ([to, answers]) => {
      const { wire, digest } = acknowledge(answers, to, network, key, now)
      if (to === peer) return [wire]
      const label = {
        key: digest,
        digest,
        stop: to,
        to,
        level: 2 as const,
        expiresAt: now + LIMITS.mailKeptMs,
      }
      // Without room it is not sent, and the sender's next try earns another.
      const hasRoom = this.#outbox.queue.size < LIMITS.outboxMessages / 2 && !store.quota.shortage()
      if (hasRoom) await this.#outbox.queue.add(label, wire)
      return []
    })
    return (await Promise.all(sending)).flat()
  }
}
