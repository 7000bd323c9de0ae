// Empties the outbox. For each agent it tries an open link, then HTTP and WebSocket, then a dial, and
// then the agent's mailboxes.

import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { answersIn } from '../../protocol/alf/acknowledgement.js'
import { parseMessage } from '../../protocol/alf/message.js'
import type { AgentRecord } from '../../protocol/alf/types.js'
import { isRefusal } from '../../protocol/errors.js'
import { batchesOf, type Header, recordsOf } from './batch.js'
import { DeliveryScheduler } from './delivery-scheduler.js'
import type { Outgoing } from './outbox.js'
import type { MailParts } from './parts.js'
import type { Ask } from './protocol-client.js'
import { wiresOf } from './queue.js'

/** New mail for an agent that did not answer a moment ago goes straight to its mailboxes. */
const REDIAL_MS = 2000

type Parts = Pick<Core, 'key' | 'directory' | 'finder' | 'warn'> &
  Pick<MailParts, 'client' | 'outbox' | 'egress' | 'dispatcher' | 'addresses' | 'http'>

export class OutboxSender {
  readonly scheduler: DeliveryScheduler
  readonly #parts: Parts
  readonly #tried = new WeakSet<Outgoing>()
  readonly #missedAt = new Map<string, number>()

  constructor(parts: Parts) {
    this.#parts = parts
    const { outbox, egress, warn } = parts
    this.scheduler = new DeliveryScheduler((stop, isRetry) => this.#round(stop, isRetry), warn)
    outbox.queue.onAdded(({ stop }) => this.scheduler.wake(stop))
    outbox.canReseal = async (item): Promise<boolean> => {
      const isOutdated = await egress.isOutdated(item)
      if (isOutdated) this.retryNow([item.stop])
      return isOutdated
    }
  }

  /** Retries the mail to these agents at once, as when one has connected. By default, it retries all mail. */
  retryNow(stops: string[] = this.#parts.outbox.queue.stops()): void {
    for (const stop of stops) if (this.#parts.outbox.queue.has(stop)) this.scheduler.retryNow(stop)
  }

  async #round(stop: string, isRetry: boolean): Promise<boolean> {
    const { queue } = this.#parts.outbox
    const isDue = (item: Outgoing): boolean =>
      item.expiresAt >= env.now() && (isRetry || !this.#tried.has(item))
    const items = queue.itemsFor(stop).filter(isDue)
    for (const item of items) this.#tried.add(item)
    if (items.length > 0) await this.#deliver(stop, items, isRetry)
    if (!queue.has(stop)) this.#missedAt.delete(stop)
    return queue.has(stop)
  }

  async #deliver(stop: string, items: Outgoing[], isRetry: boolean): Promise<void> {
    const { key, finder, http } = this.#parts
    const isWorthDialling = isRetry || env.now() - (this.#missedAt.get(stop) ?? 0) > REDIAL_MS
    let isDirect = stop === key.identity.did || finder.isConnected(stop)
    if (!isDirect && http.knows(stop) && (await this.#sendOverHttp(stop, items))) return
    if (!isDirect && isWorthDialling) {
      isDirect = await finder.reach(stop)
      if (!isDirect) this.#missedAt.set(stop, env.now())
    }
    if (isDirect) await finder.recordOf(stop)

    for (const batch of batchesOf(items)) {
      isDirect &&= await this.#deliverDirectly(stop, batch)
      if (!isDirect) await this.#deposit(stop, batch)
    }
  }

  async #sendOverHttp(stop: string, items: Outgoing[]): Promise<boolean> {
    if (items.some(({ own }) => own)) await this.#parts.addresses.refreshCard(stop)
    for (const batch of batchesOf(items)) {
      if (!(await this.#parts.http.send(stop, await this.#conforming(batch)))) return false
    }
    return true
  }

  /** Resolves to false if the agent could not be talked to. */
  async #deliverDirectly(stop: string, items: Outgoing[]): Promise<boolean> {
    const { key, outbox, dispatcher, client } = this.#parts
    const header = this.#headerFor('deliver', stop)
    const ready = await this.#conforming(items)
    const toSelf = stop === key.identity.did ? await outbox.queue.withWires(ready) : undefined
    const batch = toSelf ?? (await outbox.queue.withLines(ready))
    if (batch.length === 0) return true
    const answer = await (toSelf
      ? dispatcher.take(stop, wiresOf(toSelf))
      : client.ask(stop, header, wiresOf(batch)))
    // A stale answer comes with the recipient's newer record, which has already scheduled another round.
    if (!answer || answer.header.stale) return answer !== undefined

    for (const received of answer.messages.map(parseMessage)) {
      if (!isRefusal(received)) await outbox.answered(received.message.from, answersIn(received, key))
    }
    const settling = batch.map(({ item }, index) => {
      const result = answer.header.results?.[index]
      if (result === undefined) return undefined
      if (result === null) return item.own && item.to === stop ? undefined : outbox.taken(item)
      return outbox.refused(item, stop, result)
    })
    await Promise.all(settling)
    return true
  }

  /** Every mailbox gets a copy, so that losing one delays nothing. */
  async #deposit(stop: string, items: Outgoing[]): Promise<void> {
    const { key, directory, outbox, http } = this.#parts
    const record = directory.get(stop)?.record
    if (!record && http.knows(stop)) return
    if (!record) return outbox.noteObstacle(items, 'not_found', `No record of ${stop} has been found.`)
    const header = this.#headerFor('hold', stop)
    const conforming = await this.#conforming(items)
    const sealed = conforming.filter(({ level }) => level >= 2)
    const open = conforming.filter(({ level }) => level < 2)
    this.#noteAway(stop, open, 'mailboxes hold only encrypted mail.')
    this.#noteAway(stop, sealed, 'none of its mailboxes answers.')
    if (sealed.length === 0) return
    const others = record.mailboxes.filter(({ did }) => did !== key.identity.did)
    const held = await Promise.all(others.map((mailbox) => this.#depositAt(mailbox, header, sealed)))
    await Promise.all([...new Set(held.flat())].map((item) => outbox.taken(item)))
  }

  /** Resolves to the items that the mailbox has on disk. */
  async #depositAt(
    { did, addresses }: AgentRecord['mailboxes'][number],
    header: Header,
    items: Outgoing[],
  ): Promise<Outgoing[]> {
    const { finder, client, outbox } = this.#parts
    const note = (refused: Outgoing[], message: string): void =>
      this.#noteAway(header.to as string, refused, `its mailbox ${did} says: ${message}`)

    const talk = async (ask: Ask): Promise<Outgoing[]> => {
      const digests = items.map(({ digest }) => digest)
      const { wanted, refusal } = (await ask({ ...header, digests })).header
      if (refusal) note(items, refusal.message)
      if (!wanted) return []
      const had = items.filter((_, index) => !wanted.includes(index))
      const batch = await outbox.queue.withLines(items.filter((_, index) => wanted.includes(index)))
      const { results = [] } = (await ask({}, wiresOf(batch))).header
      for (const [index, { item }] of batch.entries()) {
        const result = results[index]
        if (result === null) had.push(item)
        else if (result) note([item], result.message)
      }
      return had
    }
    return (await finder.reach(did, addresses)) ? client.exchange(did, talk).catch(() => []) : []
  }

  #noteAway(stop: string, items: Outgoing[], why: string): void {
    this.#parts.outbox.noteObstacle(items, 'unreachable', `${stop} is away, and ${why}`)
  }

  #headerFor(op: Header['op'], stop: string): Header {
    const { directory, key } = this.#parts
    return {
      op,
      to: stop,
      version: directory.get(stop)?.record.version,
      records: recordsOf(directory, [key.identity.did, ...(op === 'hold' ? [stop] : [])]),
    }
  }

  /** Makes each item meet its recipient's policies, and returns those that can go now. */
  async #conforming(items: Outgoing[]): Promise<Outgoing[]> {
    const relayed = items.filter(({ own, to, stop }) => own && to !== stop).map(({ to }) => to)
    for (const to of new Set(relayed)) await this.#parts.finder.recordOf(to)
    const mayGo = await Promise.all(items.map((item) => this.#parts.egress.secrecy.prepare(item)))
    const ready = items.filter((_, index) => mayGo[index])
    for (const item of ready) await this.#parts.egress.conform(item)
    return ready.filter(({ key }) => this.#parts.outbox.queue.get(key))
  }
}
