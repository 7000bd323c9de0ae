import type { Connection, IdentifyResult } from '@libp2p/interface'
import { multiaddr } from '@multiformats/multiaddr'
import { Backoff } from '../../core/async/retry.js'
import type { Peer } from '../../core/reports.js'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { dialable, parseAddress, peerIdIn } from '../addresses.js'
import { connectedPeers, connectionsTo, tryDial } from '../connections.js'
import type { Gatekeeper } from '../gatekeeper.js'
import type { Host } from '../host.js'
import { explainDial, isKeyMismatch } from '../patches/dial-errors.js'
import { isStranger } from '../patches/strangers.js'
import type { Introduction, Introductions } from './introductions.js'

const TICK_MS = 250
const FIRST_PAUSE_MS = 500
const LONGEST_PAUSE_MS = 20_000
/** A connection that ends sooner than this counts as a failed dial. */
const STEADY_MS = 5000
/** With this many peers connected, only those that the owner chose are redialled. */
const ENOUGH_PEERS = 64
/** A node that knows no more peers than this asks each for introductions. Any node asks those that its owner chose. */
const FEW_PEERS = 4
/** A peer that cannot be reached for four weeks of this node's running time is dropped, unless the owner named it or it is in the team. */
const GIVE_UP_MS = 28 * 24 * 3_600_000
/** Absence is counted in steps of a timer, so time for which this node is stopped or asleep adds nothing. */
const ABSENCE_STEP_MS = 15 * 60_000

export interface PeerRecord {
  peerId: string
  addresses: string[]
  lastSeen: number
  /** For how long this node has run since then without being able to reach it. */
  absentMs?: number
  /** The owner named it, so it is never dropped. */
  chosen: boolean
  /** Some of its own peers, which are dialled when it cannot be. */
  introduced?: Introduction[]
}

/** Where the book is kept between runs. */
export interface PeerRecords {
  all(): Promise<PeerRecord[]>
  put(peerId: string, record: PeerRecord): Promise<void>
  delete(peerId: string): Promise<void>
}

/** The public mesh's bootstrap peers, and whether this run joins it. */
export interface PublicMesh {
  addresses: string[]
  isJoined: boolean
}

interface Contact extends Omit<PeerRecord, 'peerId'> {
  peerId: string | undefined
  backoff: Backoff
  /** When to dial next, by `performance.now()`, so that setting the clock has no effect. Infinity during a dial. */
  dueAt: number
  lastError?: string
  /** It was met in a public run, and is known for that run only. */
  isTransient?: boolean
}

/** Remembers peers, and redials them until they have been gone for weeks. Of strangers, it keeps only those that the owner named. */
export class PeerBook {
  readonly #host: Host
  readonly #gatekeeper: Gatekeeper
  readonly #records: PeerRecords
  readonly #warn: (message: string) => void
  /** Peers that we have met, by peer id. */
  readonly #met = new Map<string, Contact>()
  /** Addresses from the settings. */
  #given: Contact[] = []
  /** The DHT would lead straight back to these, so they are not dialled for the rest of this run. */
  readonly #forgotten = new Set<string>()
  readonly #publicMesh: PublicMesh
  readonly #bootstrapPeers: Set<string | undefined>
  readonly #introductions: Introductions
  #ticker: NodeJS.Timeout | undefined
  #absenceTicker: NodeJS.Timeout | undefined
  #isStopped = false

  constructor(
    host: Host,
    introductions: Introductions,
    records: PeerRecords,
    publicMesh: PublicMesh,
    warn: (message: string) => void,
  ) {
    this.#host = host
    this.#gatekeeper = host.services.gatekeeper
    this.#records = records
    this.#publicMesh = publicMesh
    this.#bootstrapPeers = new Set(publicMesh.addresses.map((text) => peerIdIn(parseAddress(text))))
    this.#warn = warn
    this.#introductions = introductions
  }

  async load(given: string[]): Promise<void> {
    for (const record of await this.#records.all())
      this.#met.set(record.peerId, { ...newContact(record.peerId), ...record })
    this.#dropStrangers()
    const { addresses, isJoined } = this.#publicMesh
    for (const text of given) this.#refuseIfPublic(text)
    this.#given = [...given, ...(isJoined ? addresses : [])].map((text) => {
      const address = parseAddress(text)
      return { ...newContact(peerIdIn(address)), addresses: [text], chosen: true }
    })
    this.#host.addEventListener('peer:identify', ({ detail }) => this.#onIdentify(detail))
    await this.#introductions.serve(() => this.#introducible())
  }

  /** Resolves when each address from the settings has been tried once, and the peer there has made its introductions. */
  async start(): Promise<void> {
    const firstTries = this.#given.map(async (contact) => {
      await this.#dial(contact)
      if (contact.lastError && !this.#isStopped) {
        this.#warn(`Cannot reach ${contact.addresses[0]}: ${contact.lastError}. It will be tried again.`)
      }
      if (contact.peerId && !contact.lastError && this.#gatekeeper.admits(contact.peerId))
        await this.#askForIntroductions(contact.peerId)
    })
    this.#ticker = setInterval(() => this.#dialDue(), TICK_MS)
    this.#absenceTicker = setInterval(
      () => this.#countAbsences().catch((error) => this.#warn(messageOf(error))),
      ABSENCE_STEP_MS,
    )
    this.#dialDue()
    await Promise.all(firstTries)
  }

  stop(): void {
    clearInterval(this.#ticker)
    clearInterval(this.#absenceTicker)
    this.#isStopped = true
  }

  /** Dials at the owner's request, and remembers the peer if it answers. */
  async connect(text: string): Promise<Peer> {
    const address = parseAddress(text)
    this.#refuseIfPublic(text)
    this.#forgotten.delete(peerIdIn(address) ?? '')
    const connection = await this.#host.dial(address).catch((error) => {
      const cause = explainDial(error)
      const message = `Cannot reach ${address}: ${cause}.`
      throw isKeyMismatch(cause)
        ? new RookeryError('wrong_swarm_key', `${message} Start both with the same --swarm-key FILE.`)
        : new RookeryError('unreachable', message)
    })
    const peerId = connection.remotePeer.toString()
    const contact = this.#upsert(peerId, [
      dialable(address, peerId),
      ...(this.#met.get(peerId)?.addresses ?? []),
    ])
    contact.chosen = true
    contact.isTransient = false
    await this.#save(peerId, contact)
    await this.#noteNamed(connection)
    void this.#askForIntroductions(peerId)
    const relayed = isStranger(connection) ? !connection.direct : this.#isRelayed(peerId)
    return { peerId, addresses: contact.addresses, connected: true, relayed }
  }

  /** Returns the addresses in the settings that led to this peer. */
  async forget({ peerId, addresses }: Peer): Promise<string[]> {
    const given = this.#given.filter((contact) =>
      peerId ? contact.peerId === peerId : contact.addresses[0] === addresses[0],
    )
    this.#given = this.#given.filter((contact) => !given.includes(contact))
    if (peerId) this.#forgotten.add(peerId)
    if (peerId) this.#gatekeeper.named.delete(peerId)
    if (peerId && this.#met.delete(peerId)) await this.#records.delete(peerId)
    return given.flatMap((contact) => contact.addresses)
  }

  /** Whether this peer must not be dialled, even by the DHT. */
  isUndiallable(peerId: string): boolean {
    if (this.#gatekeeper.isClosed && this.#gatekeeper.admits(peerId)) return false
    return this.#forgotten.has(peerId) || (this.#bootstrapPeers.has(peerId) && !this.#publicMesh.isJoined)
  }

  /** Whether this peer may be dialled, and is not in the book. */
  isNew(peerId: string): boolean {
    return !this.#met.has(peerId) && !this.isUndiallable(peerId) && this.#gatekeeper.admits(peerId)
  }

  /** Call this when the gate has changed. One that has opened lets the node dial its former members again, as it must to rejoin. */
  onGate(): void {
    if (!this.#gatekeeper.isClosed) this.#forgotten.clear()
    this.#dropStrangers()
  }

  /** Drops all backoff, for when the network is known to have changed. */
  retryNow(): void {
    for (const contact of this.#contacts()) {
      contact.backoff.reset()
      if (contact.dueAt !== Infinity) contact.dueAt = 0
    }
  }

  list(): Peer[] {
    const connected = connectedPeers(this.#host)
    const peers = new Map<string | undefined, Peer>()
    for (const peerId of connected)
      peers.set(peerId, { peerId, addresses: [], connected: true, relayed: this.#isRelayed(peerId) })
    for (const { peerId, addresses, lastError } of this.#contacts()) {
      const name = peerId ?? addresses[0]
      const peer = peers.get(name) ?? {
        peerId: peerId ?? null,
        addresses,
        connected: this.#gatekeeper
          .connectionsTo(peerId ?? '')
          .some((each) => this.#gatekeeper.isToNamedRelay(each)),
        relayed: false,
        lastError,
      }
      peers.set(name, { ...peer, addresses: [...new Set([...peer.addresses, ...addresses])] })
    }
    return [...peers.values()]
  }

  /** Refuses a public bootstrap peer. An address that the owner names is remembered, so every later run would dial it. */
  #refuseIfPublic(text: string): void {
    const address = parseAddress(text)
    const isListed = this.#publicMesh.addresses.some((listed) => listed.startsWith(`${address}/p2p/`))
    if (!isListed && !this.#bootstrapPeers.has(peerIdIn(address))) return
    throw new RookeryError('invalid_input', `${address} is a public bootstrap peer. Only --public dials it.`)
  }

  #contacts(): Contact[] {
    return [...this.#given, ...this.#met.values()]
  }

  #dropStrangers(): void {
    if (this.#gatekeeper.isProvisional) return
    for (const [peerId, { chosen }] of this.#met) {
      if (chosen || this.#gatekeeper.admits(peerId)) continue
      this.#drop(peerId).catch((error) => this.#warn(messageOf(error)))
    }
  }

  /** A node that is in a team, or about to enter one, gives up on nobody. */
  async #countAbsences(): Promise<void> {
    if (this.#gatekeeper.isClosed) return
    const connected = connectedPeers(this.#host)
    const absent = [...this.#met].filter(
      ([peerId, { lastError }]) => lastError && !connected.has(peerId) && !this.#isChosen(peerId),
    )
    await Promise.all(
      absent.map(([peerId, contact]) => {
        contact.absentMs = (contact.absentMs ?? 0) + ABSENCE_STEP_MS
        return contact.absentMs < GIVE_UP_MS ? this.#save(peerId, contact) : this.#drop(peerId)
      }),
    )
  }

  #isChosen(peerId: string): boolean {
    return this.#met.get(peerId)?.chosen === true || this.#given.some((contact) => contact.peerId === peerId)
  }

  #drop(peerId: string): Promise<void> {
    this.#met.delete(peerId)
    return this.#records.delete(peerId)
  }

  /** The owner may have named a stranger because it is a relay. Once it is known to be named, each new connection asks it. */
  async #noteNamed(connection: Connection): Promise<void> {
    const peerId = connection.remotePeer.toString()
    if (this.#gatekeeper.named.has(peerId)) return
    this.#gatekeeper.named.add(peerId)
    if (isStranger(connection)) await this.#host.services.identify.identify(connection).catch(() => {})
  }

  #isRelayed(peerId: string): boolean {
    return !connectionsTo(this.#host, peerId).some(({ direct }) => direct)
  }

  #dialDue(): void {
    const connected = connectedPeers(this.#host)
    for (const contact of this.#contacts()) {
      const { peerId = '', chosen } = contact
      // A peer that dialled first, or that is named twice, is never dialled for this contact.
      if (chosen && connected.has(peerId)) this.#gatekeeper.named.add(peerId)
      const isLinked =
        connected.has(peerId) ||
        (this.#gatekeeper.named.has(peerId) && this.#gatekeeper.connectionsTo(peerId).length > 0)
      if (isLinked) {
        if (Date.now() - contact.lastSeen > STEADY_MS) contact.backoff.reset()
      } else if (contact.dueAt <= performance.now() && (chosen || connected.size < ENOUGH_PEERS)) {
        void this.#dial(contact)
      }
    }
  }

  async #dial(contact: Contact): Promise<void> {
    contact.dueAt = Infinity
    try {
      const connection = await this.#host.dial(contact.addresses.map((address) => multiaddr(address)))
      contact.peerId = connection.remotePeer.toString()
      contact.lastSeen = Date.now()
      contact.lastError = undefined
      if (contact.chosen) await this.#noteNamed(connection)
    } catch (error) {
      contact.lastError = explainDial(error)
      this.#dialIntroduced(contact)
    }
    contact.dueAt = performance.now() + contact.backoff.nextMs()
  }

  /** Dials the peers that an unreachable peer once introduced. One that answers gets its own entry in the book. */
  #dialIntroduced({ introduced = [] }: Contact): void {
    if (this.#isStopped || connectedPeers(this.#host).size >= ENOUGH_PEERS) return
    for (const { peerId, addresses } of introduced) {
      if (!this.#met.has(peerId) && this.#gatekeeper.admits(peerId)) void tryDial(this.#host, addresses)
    }
  }

  /** The peers to introduce. Those met in a public run are left out, since they would lead a private node to the public mesh. */
  #introducible(): Introduction[] {
    const connected = connectedPeers(this.#host)
    return [...this.#met]
      .filter(([peerId, { isTransient }]) => connected.has(peerId) && !isTransient)
      .map(([peerId, { addresses }]) => ({ peerId, addresses }))
  }

  async #askForIntroductions(peerId: string): Promise<void> {
    const introduced = await this.#introductions.ask(peerId)
    const contact = this.#met.get(peerId)
    if (!contact || introduced.length === 0 || this.#isStopped) return
    contact.introduced = introduced
    await this.#save(peerId, contact).catch((error) => this.#warn(messageOf(error)))
  }

  /** The address that we dialled comes first: it is known to work, and may be a name or a forwarded port. */
  #onIdentify({ peerId: peer, listenAddrs, connection }: IdentifyResult): void {
    const peerId = peer.toString()
    if (isStranger(connection) || !this.#gatekeeper.admits(peerId)) return
    const dialled = connection.direction === 'outbound' ? [connection.remoteAddr] : []
    const known = this.#met.get(peerId)
    const addresses = [...dialled, ...listenAddrs].map((address) => dialable(address, peerId))
    if (known?.chosen) addresses.push(...known.addresses)
    if (!addresses.some(Boolean) || this.#isStopped || this.#bootstrapPeers.has(peerId)) return
    this.#save(peerId, this.#upsert(peerId, addresses)).catch((error) => this.#warn(messageOf(error)))
    if (this.#isChosen(peerId) || this.#met.size <= FEW_PEERS) void this.#askForIntroductions(peerId)
  }

  #upsert(peerId: string, addresses: (string | undefined)[]): Contact {
    this.#forgotten.delete(peerId)
    const contact = this.#met.get(peerId) ?? { ...newContact(peerId), isTransient: this.#publicMesh.isJoined }
    contact.addresses = [...new Set(addresses.filter((address) => address !== undefined))].slice(
      0,
      LIMITS.addressesPerPeer,
    )
    contact.lastSeen = Date.now()
    contact.absentMs = undefined
    this.#met.set(peerId, contact)
    return contact
  }

  async #save(
    peerId: string,
    { addresses, lastSeen, absentMs, chosen, introduced, isTransient }: Contact,
  ): Promise<void> {
    if (!isTransient)
      await this.#records.put(peerId, { peerId, addresses, lastSeen, absentMs, chosen, introduced })
    if (this.#met.size <= LIMITS.knownPeers) return
    const connected = connectedPeers(this.#host)
    const [stalest] = [...this.#met]
      .filter(([id, contact]) => !contact.chosen && !connected.has(id))
      .sort(([, a], [, b]) => a.lastSeen - b.lastSeen)
    if (stalest) await this.#drop(stalest[0])
  }
}

function newContact(peerId: string | undefined): Contact {
  const backoff = new Backoff(FIRST_PAUSE_MS, LONGEST_PAUSE_MS)
  return { peerId, addresses: [], lastSeen: 0, chosen: false, backoff, dueAt: 0 }
}
