// Holds encrypted mail for agents that are away, if their records name this node as a mailbox. There is no request
// to fetch it. It is delivered when its recipient connects, since the connection proves that agent's key.

import { jittered } from '../../core/async/retry.js'
import type { Core } from '../../core/core.js'
import { env, type Timer } from '../../core/env.js'
import { isEncrypted } from '../../protocol/alf/encryption.js'
import { routeOf } from '../../protocol/alf/hops.js'
import { expiryOf, parseMessage } from '../../protocol/alf/message.js'
import { type MailRefusal, refuse } from '../../protocol/alf/refusal.js'
import { isRefusal } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { batchesOf, recordsOf } from './batch.js'
import { DeliveryScheduler } from './delivery-scheduler.js'
import { isRetryable } from './outbox.js'
import type { MailParts } from './parts.js'
import { Queue, type Waiting, wiresOf } from './queue.js'
import type { Load } from './quota.js'

const REPUBLISH_MS = 3_600_000
/** An agent that leaves may not have published its record. */
const AFTER_DISCONNECT_MS = 1000

type Held = Waiting & Load & { from: string }

type Parts = Pick<Core, 'store' | 'network' | 'directory' | 'finder' | 'warn'> &
  Pick<MailParts, 'stopping' | 'settings' | 'client' | 'quota'>

export class Mailbox {
  readonly #parts: Parts
  readonly #queue: Queue<Held>
  readonly #scheduler: DeliveryScheduler
  readonly #published = new Map<string, { version: number; at: number }>()
  #republishTimer: Timer | undefined

  constructor(parts: Parts) {
    this.#parts = parts
    this.#queue = new Queue(parts.store, 'carried', (item, sign) => parts.quota.count(item, sign))
    this.#scheduler = new DeliveryScheduler((did) => this.#deliver(did), parts.warn)
    this.#queue.onAdded(({ stop }) => this.#scheduler.wake(stop))
  }

  load(): Promise<void> {
    return this.#queue.load()
  }

  stop(): void {
    this.#scheduler.stop()
    env.clearTimer(this.#republishTimer)
  }

  peerConnected(did: string): void {
    if (this.#queue.has(did)) this.#scheduler.retryNow(did)
  }

  /** A refusal, unless this node is the mailbox of that agent. */
  refusalFor(did: string): MailRefusal | undefined {
    const { directory, settings } = this.#parts
    if (!settings.current.carry) return refuse('not_allowed', 'it holds no mail for others')
    if (!directory.isNamedBy(did)) return refuse('wrong_recipient', `it is no mailbox of ${did}`)
    return directory.admit(did) ? undefined : refuse('busy', 'it is the mailbox of too many agents')
  }

  countHeldFor(isMeant: (did: string) => boolean): number {
    const stops = this.#queue.stops().filter(isMeant)
    return stops.reduce((sum, stop) => sum + this.#queue.itemsFor(stop).length, 0)
  }

  holds(stop: string, digest: string): boolean {
    return this.#queue.isFlushed(`${stop} ${digest}`)
  }

  /** Resolves to null once the message is on disk. */
  async hold(stop: string, wire: string, depositor: string): Promise<MailRefusal | null> {
    const received = parseMessage(wire)
    if (isRefusal(received)) return received
    const { message, digest } = received
    const route = routeOf(message)
    if (message.to !== stop && !route.includes(stop))
      return refuse('wrong_recipient', `the message is not for ${stop}`)
    if (message.from !== depositor && !route.includes(depositor)) {
      return refuse('not_allowed', 'only its sender or a relay on its route can leave a message')
    }
    if (!isEncrypted(message.payload)) return refuse('encryption_required', 'a mailbox holds only ciphertext')
    const expiresAt = Math.min(expiryOf(message, LIMITS.mailKeptMs), env.now() + LIMITS.mailKeptMs)
    if (expiresAt < env.now()) return refuse('expired', 'it is past its ttl')
    const refusal = this.#parts.quota.refusalOf({ stop, depositor, bytes: Buffer.byteLength(wire) })
    if (refusal) return refusal

    const label = { key: `${stop} ${digest}`, stop, digest, expiresAt, depositor, from: message.from }
    await this.#queue.add(label, wire)
    return null
  }

  async dropExpired(now: number): Promise<void> {
    await Promise.all(this.#queue.expired(now).map((item) => this.#queue.remove(item)))
  }

  /** Soon publishes the records of its clients that are away, except those that it published in the last hour. */
  republish(): void {
    if (this.#parts.stopping.aborted) return
    this.#republishTimer ??= env.setTimeout(() => void this.#publishAll(), jittered(AFTER_DISCONNECT_MS))
  }

  async #publishAll(): Promise<void> {
    const { directory, network, finder, stopping } = this.#parts
    for (const { record, text, seenAt } of directory.clients()) {
      if (stopping.aborted || network.peerCount === 0) break
      const { did, version } = record
      const last = this.#published.get(did)
      const isRecent = last?.version === version && env.now() - last.at < REPUBLISH_MS
      const isGone = env.now() - seenAt > LIMITS.mailAgeMs
      if (isRecent || isGone || finder.isConnected(did)) continue
      if ((await network.records.publish(did, text)) > 0) this.#published.set(did, { version, at: env.now() })
    }
    for (const did of this.#published.keys()) if (!directory.get(did)) this.#published.delete(did)
    this.#republishTimer = undefined
  }

  /** The senders' records go along, so that the recipient can acknowledge. */
  async #deliver(did: string): Promise<boolean> {
    const { directory, finder, client } = this.#parts
    for (const items of batchesOf(this.#queue.itemsFor(did))) {
      if (!finder.isConnected(did)) return false
      const batch = await this.#queue.withWires(items)
      const senders = items.map(({ from }) => from)
      const answer = await client.ask(
        did,
        { op: 'deliver', records: recordsOf(directory, senders) },
        wiresOf(batch),
      )
      if (!answer) return true
      const done = batch.filter((_, index) => {
        const result = answer.header.results?.[index]
        return result === null || (result !== undefined && !isRetryable(result))
      })
      await Promise.all(done.map(({ item }) => this.#queue.remove(item)))
    }
    return this.#queue.has(did)
  }
}
