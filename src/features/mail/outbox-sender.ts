// Empties the outbox. For each agent it tries an open link, then HTTP and WebSocket, then a dial, and
// then the agent's mailboxes.

import type { Finder } from '../../core/directory/finder.js'
import { env } from '../../core/env.js'
import { answersIn } from '../../protocol/alf/acknowledgement.js'
import { parseMessage } from '../../protocol/alf/message.js'
import { isAboutTime, isPassing } from '../../protocol/alf/refusal.js'
import type { AgentRecord } from '../../protocol/alf/types.js'
import { isRefusal } from '../../protocol/errors.js'
import { type Batch, batchesOf, type Header } from './batch.js'
import { DeliveryScheduler } from './delivery-scheduler.js'
import type { Egress } from './egress.js'
import type { WebAddresses } from './http/addresses.js'
import type { HttpTransport } from './http/transport.js'
import type { Outbox, Outgoing } from './outbox.js'
import type { PostOffice } from './post-office.js'
import { type Ask, exchange, recordsOf } from './protocol-client.js'

/** New mail for an agent that did not answer a moment ago goes straight to its mailboxes. */
const REDIAL_MS = 2000

interface Parts {
  outbox: Outbox
  finder: Finder
  egress: Egress
  addresses: WebAddresses
  http: HttpTransport
  toSelf(messages: string[]): Promise<Batch>
}

export class OutboxSender {
  readonly #office: PostOffice
  readonly #outbox: Outbox
  readonly #finder: Finder
  readonly #egress: Egress
  readonly #addresses: WebAddresses
  readonly #http: HttpTransport
  readonly #toSelf: (messages: string[]) => Promise<Batch>
  readonly #scheduler: DeliveryScheduler
  readonly #tried = new WeakSet<Outgoing>()
  readonly #missedAt = new Map<string, number>()

  constructor(office: PostOffice, { outbox, finder, egress, addresses, http, toSelf }: Parts) {
    this.#office = office
    this.#outbox = outbox
    this.#finder = finder
    this.#egress = egress
    this.#addresses = addresses
    this.#http = http
    this.#toSelf = toSelf
    this.#scheduler = new DeliveryScheduler((stop, isRetry) => this.#round(stop, isRetry), office.warn)
    outbox.queue.onAdded(({ stop }) => this.#scheduler.wake(stop))
    outbox.canReseal = async (item): Promise<boolean> => {
      const isOutdated = await egress.isOutdated(item)
      if (isOutdated) this.retryNow([item.stop])
      return isOutdated
    }
  }

  /** For an agent that has connected, or has a new record. By default, for all. */
  retryNow(stops: string[] = this.#outbox.queue.stops()): void {
    for (const stop of stops) if (this.#outbox.queue.has(stop)) this.#scheduler.retryNow(stop)
  }

  untilIdle(): Promise<void> {
    return this.#scheduler.untilIdle()
  }

  stop(): void {
    this.#scheduler.stop()
  }

  async #round(stop: string, isRetry: boolean): Promise<boolean> {
    const { queue } = this.#outbox
    const isDue = (item: Outgoing): boolean =>
      item.expiresAt >= env.now() && (isRetry || !this.#tried.has(item))
    const items = queue.itemsFor(stop).filter(isDue)
    for (const item of items) this.#tried.add(item)
    if (items.length > 0) await this.#deliver(stop, items, isRetry)
    if (!queue.has(stop)) this.#missedAt.delete(stop)
    return queue.has(stop)
  }

  async #deliver(stop: string, items: Outgoing[], isRetry: boolean): Promise<void> {
    const isWorthDialling = isRetry || env.now() - (this.#missedAt.get(stop) ?? 0) > REDIAL_MS
    let isDirect = stop === this.#office.key.identity.did || this.#finder.isConnected(stop)
    const isOnWeb = !isDirect && this.#http.knows(stop)
    if (isOnWeb && (await this.#sendOverHttp(stop, items))) return
    if (!isDirect && isWorthDialling) {
      isDirect = await this.#finder.reach(stop)
      if (!isDirect) this.#missedAt.set(stop, env.now())
    }
    if (isDirect) await this.#finder.recordOf(stop)

    for (const batch of batchesOf(items)) {
      isDirect &&= await this.#deliverDirectly(stop, batch)
      if (!isDirect) await this.#deposit(stop, batch)
    }
  }

  async #sendOverHttp(stop: string, items: Outgoing[]): Promise<boolean> {
    if (items.some(({ own }) => own)) await this.#addresses.refreshCard(stop)
    for (const batch of batchesOf(items)) {
      if (!(await this.#http.send(stop, await this.#conforming(batch)))) return false
    }
    return true
  }

  /** Resolves to false if the agent could not be talked to. */
  async #deliverDirectly(stop: string, items: Outgoing[]): Promise<boolean> {
    const { key } = this.#office
    const header = this.#headerFor('deliver', stop)
    const batch = await this.#outbox.queue.withWires(await this.#conforming(items))
    if (batch.length === 0) return true
    const wires = batch.map(({ wire }) => wire)
    const answer = await (stop === key.identity.did
      ? this.#toSelf(wires)
      : exchange(this.#office, stop, (ask) => ask(header, wires)).catch(() => undefined))
    // The newer record that came with a stale answer has hurried the next round.
    if (!answer || answer.header.stale) return answer !== undefined

    for (const received of answer.messages.map(parseMessage)) {
      if (!isRefusal(received)) await this.#outbox.answered(received.message.from, answersIn(received, key))
    }
    const settling = batch.map(({ item }, index) => {
      const result = answer.header.results?.[index]
      if (result === undefined) return undefined
      if (result === null) return item.own && item.to === stop ? undefined : this.#outbox.taken(item)
      const cause = { reason: result.reason, message: `${stop} refused it: ${result.message}` }
      return isPassing(result) || isAboutTime(result)
        ? this.#outbox.noteObstacle([item], cause)
        : this.#outbox.refused(item, cause)
    })
    await Promise.all(settling)
    return true
  }

  /** Every mailbox gets a copy, so that losing one delays nothing. */
  async #deposit(stop: string, items: Outgoing[]): Promise<void> {
    const record = this.#office.directory.get(stop)?.record
    if (!record && this.#http.knows(stop)) return
    if (!record) {
      return this.#outbox.noteObstacle(items, {
        reason: 'not_found',
        message: `No record of ${stop} has been found.`,
      })
    }
    const header = this.#headerFor('hold', stop)
    const conforming = await this.#conforming(items)
    const sealed = conforming.filter(({ level }) => level === 2)
    const open = conforming.filter(({ level }) => level < 2)
    this.#outbox.noteObstacle(open, {
      reason: 'unreachable',
      message: `${stop} is away, and mailboxes hold only level 2 mail.`,
    })
    this.#outbox.noteObstacle(sealed, {
      reason: 'unreachable',
      message: `${stop} is away, and none of its mailboxes answers.`,
    })
    const others =
      sealed.length > 0 ? record.mailboxes.filter(({ did }) => did !== this.#office.key.identity.did) : []
    const held = await Promise.all(others.map((mailbox) => this.#depositAt(mailbox, header, sealed)))
    await Promise.all([...new Set(held.flat())].map((item) => this.#outbox.taken(item)))
  }

  /** Resolves to those that the mailbox has on disk. */
  async #depositAt(
    { did, addresses }: AgentRecord['mailboxes'][number],
    header: Header,
    items: Outgoing[],
  ): Promise<Outgoing[]> {
    const note = (refused: Outgoing[], message: string): void =>
      this.#outbox.noteObstacle(refused, {
        reason: 'unreachable',
        message: `${header.to} is away, and its mailbox ${did} says: ${message}`,
      })

    const talk = async (ask: Ask): Promise<Outgoing[]> => {
      const { wanted, refusal } = (await ask({ ...header, digests: items.map(({ digest }) => digest) }))
        .header
      if (refusal) note(items, refusal.message)
      if (!wanted) return []
      const had = items.filter((_, index) => !wanted.includes(index))
      const batch = await this.#outbox.queue.withWires(items.filter((_, index) => wanted.includes(index)))
      const { results = [] } = (
        await ask(
          {},
          batch.map(({ wire }) => wire),
        )
      ).header
      for (const [index, { item }] of batch.entries()) {
        const result = results[index]
        if (result === null) had.push(item)
        else if (result) note([item], result.message)
      }
      return had
    }
    return (await this.#finder.reach(did, addresses)) ? exchange(this.#office, did, talk).catch(() => []) : []
  }

  #headerFor(op: Header['op'], stop: string): Header {
    const { directory, key } = this.#office
    return {
      op,
      to: stop,
      version: directory.get(stop)?.record.version,
      records: recordsOf(this.#office, [key.identity.did, ...(op === 'hold' ? [stop] : [])]),
    }
  }

  /** Those that are still to be sent, once each meets its recipient's policies. */
  async #conforming(items: Outgoing[]): Promise<Outgoing[]> {
    const relayed = items.filter(({ own, to, stop }) => own && to !== stop).map(({ to }) => to)
    for (const to of new Set(relayed)) await this.#finder.recordOf(to)
    for (const item of items) await this.#egress.conform(item)
    return items.filter(({ key }) => this.#outbox.queue.get(key))
  }
}
