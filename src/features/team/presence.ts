// Who is online, how far each member's copy has come, and the way to the leader. None of it is in the record.
import { Waiter } from '../../core/async/waiter.js'
import { env, randomBelow } from '../../core/env.js'
import type { Network } from '../../core/network.js'
import { LIMITS } from '../../protocol/limits.js'
import { hashOf, keyOfSeat } from '../../protocol/record/block.js'
import { RULES_VERSION } from '../../protocol/team/rules.js'
import type { Links } from './links.js'
import type { Message, StatusMessage } from './messages.js'
import type { Copy } from './record/copy.js'
import type { SeatDriver } from './record/seat.js'

export const STATUS_MS = 3000
/** A member that has been silent for this long is offline. */
const SILENCE_MS = 10_000

/** What is known of another member. Times are by the steady clock. */
export interface Contact {
  text: string
  addresses: string[]
  store?: string
  rules?: number
  /** Its last status, until its link closes, and when that came. */
  status?: StatusMessage
  heardAt: number
  /** How many blocks it was then behind this copy. */
  lag?: number
  /** When a member that has a link to it last heard from it. */
  reportedAt: number
}

export interface Route {
  leader: string
  /** The leader itself, or a member that is linked to it. */
  via: string
  term: number
  /** About the time that the leader would now put in a block. */
  time: number
  /** The newest position that `via` has reported. */
  position: number
}

interface Parts {
  self: string
  copy: Copy
  links: Links
  seat: SeatDriver
  network: Network
}

export class Presence {
  /** Notified when a status comes, a link opens or closes, the seat changes, and every few seconds. */
  readonly changes = new Waiter()
  /** This member's line of status text. */
  text: string
  readonly #parts: Parts
  readonly #contacts = new Map<string, Contact>()
  /** In epoch milliseconds. It is saved when a member goes offline, and not before, so that an idle team writes nothing. */
  readonly #lastSeen: Record<string, number>
  #online = new Set<string>()
  /** The members that last said that they lead. */
  readonly #leaders = new Set<string>()
  #announced = { about: '', status: '' }

  constructor(parts: Parts) {
    this.#parts = parts
    this.text = parts.copy.storage.fact('statusText') ?? ''
    this.#lastSeen = parts.copy.storage.fact('lastSeen') ?? {}
  }

  /** A leader with a link of its own comes before hearsay. One that has been deposed soon finds that out, and says so. */
  get route(): Route | undefined {
    const { self, copy, seat } = this.#parts
    if (seat.isLeader)
      return { leader: self, via: self, term: seat.raft.term, time: copy.time, position: copy.head.position }
    const newestOf = (keys: Iterable<string>): Route | undefined =>
      [...keys].flatMap((via) => this.#routeVia(via) ?? []).sort((a, b) => b.term - a.term)[0]
    return newestOf(this.#leaders) ?? newestOf(this.#contacts.keys())
  }

  contactOf(key: string): Contact | undefined {
    return this.#contacts.get(key)
  }

  /** Undefined unless the member is online, and linked to this one both ways. */
  statusOf(key: string): StatusMessage | undefined {
    const contact = this.#contacts.get(key)
    const isFresh = contact && env.monotonic() - contact.heardAt < SILENCE_MS && this.#parts.links.isUp(key)
    return isFresh ? contact.status : undefined
  }

  statuses(): [key: string, status: StatusMessage][] {
    return [...this.#contacts.keys()].flatMap((key): [string, StatusMessage][] => {
      const status = this.statusOf(key)
      return status ? [[key, status]] : []
    })
  }

  isOnline(key: string): boolean {
    const reportedAt = this.#contacts.get(key)?.reportedAt ?? -Infinity
    return (
      key === this.#parts.self || Boolean(this.statusOf(key)) || env.monotonic() - reportedAt < SILENCE_MS
    )
  }

  /** In epoch milliseconds. Null if this node has never heard of it. */
  lastSeenOf(key: string): number | null {
    return key === this.#parts.self ? env.now() : (this.#lastSeen[key] ?? null)
  }

  setText(text: string): void {
    this.text = text
    this.#parts.copy.storage.setFact('statusText', text)
    this.update()
  }

  learnAddresses(key: string, addresses: string[]): void {
    const contact = this.#contact(key)
    const isNews = addresses.join() !== contact.addresses.join()
    contact.addresses = addresses
    if (isNews) this.#parts.links.retry(key)
  }

  /** Forgets the members that are no longer in the team. */
  keepOnly(keys: string[]): void {
    for (const key of [...this.#contacts.keys(), ...Object.keys(this.#lastSeen)].filter(
      (each) => !keys.includes(each),
    )) {
      this.#contacts.delete(key)
      this.#leaders.delete(key)
      delete this.#lastSeen[key]
    }
    this.#askAfterAbsent()
  }

  /** Called every `STATUS_MS`. */
  tick(): void {
    this.#parts.links.sendToAll(this.#status())
    this.#askAfterAbsent()
    this.update()
  }

  /** Tells the others of whatever has changed here. */
  update(): void {
    const { links, copy } = this.#parts
    const [about, status] = [this.#about(), this.#status()]
    const announced = {
      about: JSON.stringify(about),
      status: [status.origin, status.leader?.key, status.leader?.term, copy.rules.members.changes].join(),
    }
    if (announced.about !== this.#announced.about) links.sendToAll(about)
    if (announced.status !== this.#announced.status) links.sendToAll(status)
    this.#announced = announced
    const online = new Set([...this.#contacts.keys()].filter((key) => this.isOnline(key)))
    if ([...this.#online].some((key) => !online.has(key))) this.save()
    this.#online = online
    this.changes.notify()
  }

  save(): void {
    this.#parts.copy.storage.setFact('lastSeen', this.#lastSeen)
  }

  onUp(key: string): void {
    const { links } = this.#parts
    links.send(key, this.#about())
    links.send(key, this.#status())
    this.#askAfterAbsent(key)
    this.update()
  }

  onDown(key: string): void {
    const contact = this.#contacts.get(key)
    if (contact) Object.assign(contact, { status: undefined, reportedAt: -Infinity })
    this.update()
  }

  receive(key: string, message: Extract<Message, { type: 'about' | 'status' | 'whereIs' | 'seen' }>): void {
    const { copy, links } = this.#parts
    const contact = this.#contact(key)
    if (message.type === 'about') {
      const { store, rules, text, addresses } = message
      Object.assign(contact, { store, rules, text, addresses })
    } else if (message.type === 'status') {
      const isNews = !this.#online.has(key) || message.leader?.term !== contact.status?.leader?.term
      const lag =
        message.origin === copy.origin ? Math.max(0, copy.head.position - message.position) : Infinity
      Object.assign(contact, { status: message, heardAt: env.monotonic(), lag })
      this.#lastSeen[key] = env.now()
      if (message.leader?.key === key) this.#leaders.add(key)
      else this.#leaders.delete(key)
      if (isNews) this.update()
      else this.changes.notify()
    } else if (message.type === 'whereIs') {
      const members = message.keys.flatMap((each) => this.#sightingOf(each) ?? [])
      if (members.length > 0) links.send(key, { type: 'seen', members })
    } else for (const member of message.members) this.#takeSighting(member)
  }

  #routeVia(via: string): Route | undefined {
    const { self, copy } = this.#parts
    const { leader, origin, position = 0 } = this.statusOf(via) ?? {}
    if (!leader || origin !== copy.origin || leader.key === self) return undefined
    const mayLead = copy.head.seats.map(keyOfSeat).includes(leader.key)
    // Hearsay counts only where this member cannot ask the leader itself.
    if (!mayLead || (via !== leader.key && this.statusOf(leader.key))) return undefined
    const time = Math.floor(leader.time + env.monotonic() - this.#contact(via).heardAt)
    return { leader: leader.key, via, term: leader.term, time, position }
  }

  #about(): Message {
    const { seat, network } = this.#parts
    const addresses = network.addresses
      .filter(({ length }) => length <= LIMITS.addressBytes)
      .slice(0, LIMITS.addressesPerPeer)
    return { type: 'about', store: seat.storeId, rules: RULES_VERSION, text: this.text, addresses }
  }

  #status(): StatusMessage {
    const { origin, head } = this.#parts.copy
    const { route } = this
    const leader =
      route && route.via === route.leader
        ? { key: route.leader, term: route.term, time: route.time }
        : undefined
    return { type: 'status', epoch: head.epoch, origin, position: head.position, hash: hashOf(head), leader }
  }

  /** The leader is likeliest to have a link to them. */
  #askAfterAbsent(whom?: string): void {
    const { self, copy, links } = this.#parts
    const others = copy.rules.members.all().flatMap(({ key }) => (key === self ? [] : key))
    const [linked, keys] = [
      others.filter((key) => links.isUp(key)),
      others.filter((key) => !this.statusOf(key)),
    ]
    const asked = whom ? [whom] : [this.route?.via, linked[randomBelow(linked.length)]]
    if (keys.length > 0) for (const key of new Set(asked)) if (key) links.send(key, { type: 'whereIs', keys })
  }

  #sightingOf(key: string): Extract<Message, { type: 'seen' }>['members'][number] | undefined {
    if (!this.statusOf(key)) return undefined
    const { text, addresses, heardAt } = this.#contact(key)
    return { key, text, addresses, agoMs: Math.round(env.monotonic() - heardAt) }
  }

  #takeSighting({
    key,
    text,
    addresses,
    agoMs,
  }: Extract<Message, { type: 'seen' }>['members'][number]): void {
    if (!this.#parts.copy.rules.members.get(key) || key === this.#parts.self || this.statusOf(key)) return
    const contact = this.#contact(key)
    Object.assign(contact, { text, reportedAt: Math.max(contact.reportedAt, env.monotonic() - agoMs) })
    this.#lastSeen[key] = Math.max(this.#lastSeen[key] ?? 0, env.now() - agoMs)
    this.learnAddresses(key, addresses)
  }

  #contact(key: string): Contact {
    const contact = this.#contacts.get(key) ?? {
      text: '',
      addresses: [],
      heardAt: -Infinity,
      reportedAt: -Infinity,
    }
    this.#contacts.set(key, contact)
    return contact
  }
}
