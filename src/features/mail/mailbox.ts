// Holds ciphertext for the agents whose records name this node. Nobody can ask for it: it is handed
// over on a connection to its recipient, whose key Noise has proved.

import type { Finder } from '../../core/directory/finder.js'
import { env, type Timer } from '../../core/env.js'
import { isEncrypted } from '../../protocol/alf/encryption.js'
import { routeOf } from '../../protocol/alf/hops.js'
import { expiryOf, parseMessage } from '../../protocol/alf/message.js'
import { isAboutTime, isPassing, type MailRefusal, refuse } from '../../protocol/alf/refusal.js'
import { isRefusal } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { jittered } from '../../protocol/timing.js'
import { batchesOf } from './batch.js'
import { DeliveryScheduler } from './delivery-scheduler.js'
import type { PostOffice } from './post-office.js'
import { exchange, recordsOf } from './protocol-client.js'
import { Queue, type Waiting } from './queue.js'
import type { Load, MailboxQuota } from './quota.js'

const REPUBLISH_MS = 3_600_000
/** An agent that leaves may not have published its record. */
const AFTER_DISCONNECT_MS = 1000

type Held = Waiting & Load & { from: string }

export class Mailbox {
  readonly #office: PostOffice
  readonly #finder: Finder
  readonly #quota: MailboxQuota
  readonly #queue: Queue<Held>
  readonly #scheduler: DeliveryScheduler
  readonly #published = new Map<string, { version: number; at: number }>()
  #republishTimer: Timer | undefined

  constructor(office: PostOffice, finder: Finder, quota: MailboxQuota) {
    this.#office = office
    this.#finder = finder
    this.#quota = quota
    this.#queue = new Queue(office.store, 'carried', (item, sign) => quota.count(item, sign))
    this.#scheduler = new DeliveryScheduler((did) => this.#deliver(did), office.warn)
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

  /** Why this node is not that agent's mailbox, if it is not. */
  refusalFor(did: string): MailRefusal | undefined {
    const { directory, settings } = this.#office
    if (!settings.carry) return refuse('not_allowed', 'it holds no mail for others')
    if (!directory.isNamedBy(did)) return refuse('wrong_recipient', `it is no mailbox of ${did}`)
    return directory.admit(did) ? undefined : refuse('busy', 'it is the mailbox of too many agents')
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
    const refusal = this.#quota.refusalOf({ stop, depositor, bytes: Buffer.byteLength(wire) })
    if (refusal) return refusal

    await this.#queue.add(
      { key: `${stop} ${digest}`, stop, digest, expiresAt, depositor, from: message.from },
      wire,
    )
    return null
  }

  async dropExpired(now: number): Promise<void> {
    await Promise.all(this.#queue.expired(now).map((item) => this.#queue.remove(item)))
  }

  /** Publishes, soon, the records of those of its agents that are away, unless it did so in the last hour. */
  republish(): void {
    if (this.#office.stopping.aborted) return
    this.#republishTimer ??= env.setTimeout(
      async () => {
        const { directory, network, stopping } = this.#office
        for (const { record, text, seenAt } of directory.clients()) {
          const { did, version } = record
          const last = this.#published.get(did)
          const isRecent = last?.version === version && env.now() - last.at < REPUBLISH_MS
          const isGone = env.now() - seenAt > LIMITS.mailAgeMs
          if (
            isRecent ||
            isGone ||
            stopping.aborted ||
            network.peerCount === 0 ||
            this.#finder.isConnected(did)
          )
            continue
          if ((await network.records.publish(did, text)) > 0)
            this.#published.set(did, { version, at: env.now() })
        }
        for (const did of this.#published.keys()) if (!directory.get(did)) this.#published.delete(did)
        this.#republishTimer = undefined
      },
      jittered(AFTER_DISCONNECT_MS, env.random()),
    )
  }

  /** The senders' records go along, so that the recipient can acknowledge. */
  async #deliver(did: string): Promise<boolean> {
    for (const items of batchesOf(this.#queue.itemsFor(did))) {
      if (!this.#finder.isConnected(did)) return false
      const batch = await this.#queue.withWires(items)
      const records = recordsOf(
        this.#office,
        items.map(({ from }) => from),
      )
      const wires = batch.map(({ wire }) => wire)
      const answer = await exchange(this.#office, did, (ask) => ask({ op: 'deliver', records }, wires)).catch(
        () => undefined,
      )
      if (!answer) return true
      const done = batch.filter((_, index) => {
        const result = answer.header.results?.[index]
        return result === null || (result !== undefined && !isPassing(result) && !isAboutTime(result))
      })
      await Promise.all(done.map(({ item }) => this.#queue.remove(item)))
    }
    return this.#queue.has(did)
  }
}
