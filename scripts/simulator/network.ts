// One node's side of the simulated network. It has no DHT: a look-up finds whatever a chain of connections leads to.
import { env, type Timer } from '../../dist/core/env.js'
import type {
  AgentRecords,
  Gate,
  Network,
  NetworkReport,
  PeerBook,
  PeerListener,
  RecordStore,
  Rendezvous,
} from '../../dist/core/network.js'
import type { Peer } from '../../dist/core/reports.js'
import { RookeryError } from '../../dist/protocol/errors.js'
import { LIMITS } from '../../dist/protocol/limits.js'
import { SimulatedGossip } from './gossip.js'
import type { Connection, Internet } from './internet.js'
import type { Process } from './scheduler.js'
import { SimulatedStreams } from './streams.js'

const REDIAL_MS = 1000
const ADMITTED_STRANGER_MS = 50
const ENOUGH_MEMBERS = 4

/** An address in the range that is set aside for examples. Only the peer id in it is used. */
export function addressOf(peerId: string): string {
  return `/ip4/192.0.2.1/tcp/4001/p2p/${peerId}`
}

function peerIdIn(address: string): string {
  return address.split('/p2p/').at(-1) as string
}

export class SimulatedNetwork implements Network {
  readonly internet: Internet
  readonly peerId: string
  readonly process: Process
  readonly gossip: SimulatedGossip = new SimulatedGossip(this)
  readonly streams: SimulatedStreams = new SimulatedStreams(this)
  /** By peer id. One may have broken without this node having noticed yet. */
  readonly connections = new Map<string, Connection>()
  /** The same for the connections that were made while the gate did not admit the peer. */
  readonly strangers = new Map<string, Connection>()
  readonly #known: Set<string>
  readonly #recordStore: RecordStore
  /** For each name that it attends, a count of the members that are connected. */
  readonly #meetings = new Map<string, () => number>()
  readonly #listeners: { protocol?: string; listener: PeerListener }[] = []
  #gate: Gate | undefined
  #cutOff = new Set<string>()
  #ticker: Timer | undefined
  #isStopped = false

  /** `known` holds the peers that it has met, and lasts from one run of the node to the next. */
  constructor(internet: Internet, peerId: string, known: Set<string>, recordStore: RecordStore) {
    this.internet = internet
    this.peerId = peerId
    this.process = internet.scheduler.current
    this.#known = known
    this.#recordStore = recordStore
  }

  readonly rendezvous: Rendezvous = {
    attend: (name, members) => void this.#meetings.set(name, members),
    leave: async (name) => void this.#meetings.delete(name),
  }

  readonly records: AgentRecords = {
    publish: async (_, text) => {
      const connections = [...this.connections.values()]
      for (const connection of connections)
        connection.send(this, () => {
          const other = connection.otherEnd(this)
          if (other.isConnected(this.peerId)) other.#recordStore.offer(text)
        })
      await this.#roundTrip()
      return connections.filter(({ isOpen }) => isOpen).length
    },
    lookUp: async (did) => {
      await this.#roundTrip()
      const texts = this.#reachable().flatMap((node) => node.#recordStore.textOf(did) ?? [])
      for (const text of texts) this.#recordStore.offer(text)
      return texts.length > 0
    },
  }

  readonly book: PeerBook = {
    list: () => [...this.#known].map((peerId) => this.#describe(peerId)),
    connect: async (address) => {
      const peerId = peerIdIn(address)
      if ((await this.dial(peerId, [address])) || this.strangers.has(peerId)) {
        this.#known.add(peerId)
        return this.#describe(peerId)
      }
      throw new RookeryError('unreachable', `Cannot reach ${address}: nothing is listening there.`)
    },
    forget: async ({ peerId, addresses }) => (this.#known.delete(peerId ?? '') ? addresses : []),
  }

  get addresses(): string[] {
    return [addressOf(this.peerId)]
  }

  get peerCount(): number {
    return this.connections.size
  }

  async listen(givenPeers: string[]): Promise<void> {
    for (const address of givenPeers) this.#known.add(peerIdIn(address))
    this.internet.nodes.set(this.peerId, this)
  }

  async dialKnownPeers(): Promise<void> {
    this.#ticker = env.setInterval(() => void this.#dialWanted(), REDIAL_MS)
    await this.#dialWanted()
    // The peers' topics are known once they have answered.
    await this.internet.scheduler.delay(2 * this.internet.conditions.delayMs + 1)
  }

  async stop(): Promise<void> {
    this.#isStopped = true
    env.clearTimer(this.#ticker)
    // What has been sent gets out, as when a socket is closed in order.
    await this.internet.scheduler.delay(2 * this.internet.conditions.delayMs)
    this.internet.remove(this)
    for (const connection of [...this.connections.values(), ...this.strangers.values()])
      this.detach(connection)
  }

  isConnected(peerId: string): boolean {
    return this.connections.has(peerId)
  }

  async dial(peerId: string, addresses: string[]): Promise<boolean> {
    if (this.isConnected(peerId) || addresses.length === 0) return this.isConnected(peerId)
    await this.#roundTrip()
    const connection = this.#isStopped ? undefined : this.internet.connect(this, peerId)
    if (connection) this.attach(connection)
    return this.isConnected(peerId)
  }

  hangUp(peerId: string): void {
    const connection = this.connections.get(peerId) ?? this.strangers.get(peerId)
    if (!connection) return
    this.internet.close(connection)
    this.detach(connection)
  }

  cutOff(peerIds: string[]): void {
    this.#cutOff = new Set(peerIds)
    for (const peerId of peerIds) this.hangUp(peerId)
  }

  isCutOff(peerId: string): boolean {
    return this.#cutOff.has(peerId)
  }

  setGate(gate: Gate | undefined): void {
    const isFirst = !this.#gate
    this.#gate = gate
    for (const peerId of [...this.connections.keys()])
      if (gate && (isFirst || !gate.admitted.has(peerId))) this.hangUp(peerId)
    this.dropAdmittedStrangers()
  }

  /** Whether a stream of this protocol may run on this connection. */
  allows(connection: Connection, protocol: string): boolean {
    const isStranger = this.connections.get(connection.otherEnd(this).peerId) !== connection
    return !isStranger || this.#gate?.openProtocols.includes(protocol) === true
  }

  /** Hangs up on those that the gate now admits, unless a stream is open. What has been sent gets out first. */
  dropAdmittedStrangers(): void {
    for (const [peerId, connection] of this.strangers) {
      if (this.#gate?.admitted.has(peerId) === false) continue
      env.setTimeout(() => this.#dropIfIdle(connection), ADMITTED_STRANGER_MS)
    }
  }

  onPeer(listener: PeerListener): void {
    this.#listeners.push({ listener })
  }

  watchPeers(protocol: string, listener: PeerListener): void {
    this.#listeners.push({ protocol, listener })
  }

  /** A simulated node's address never changes. */
  onAddresses(): void {}

  inspect(): NetworkReport {
    const gossipArrivals = this.gossip.arrivals
    return { localOnly: false, isOnLan: false, refusingRelays: [], turnedAway: 0, gossipArrivals }
  }

  /** A new connection takes the place of an old one to the same peer, which must have broken. */
  attach(connection: Connection): void {
    const { peerId, streams } = connection.otherEnd(this)
    const old = this.connections.get(peerId) ?? this.strangers.get(peerId)
    if (old === connection) return
    if (old) this.detach(old)
    if (this.#gate?.admitted.has(peerId) === false) {
      this.strangers.set(peerId, connection)
      const timer = env.setInterval(
        () => this.#dropIfIdle(connection) && env.clearTimer(timer),
        LIMITS.strangerMs,
      )
      return
    }
    this.connections.set(peerId, connection)
    this.#known.add(peerId)
    this.gossip.announce(connection)
    for (const { protocol, listener } of this.#listeners)
      if (protocol === undefined || streams.speaks(protocol)) listener(peerId, true)
  }

  detach(connection: Connection): void {
    const { peerId } = connection.otherEnd(this)
    this.streams.failAll(connection)
    if (this.strangers.get(peerId) === connection) this.strangers.delete(peerId)
    if (this.connections.get(peerId) !== connection) return
    this.connections.delete(peerId)
    this.gossip.forget(peerId)
    for (const { listener } of this.#listeners) listener(peerId, false)
  }

  /** Returns whether that stranger's connection is gone. */
  #dropIfIdle(connection: Connection): boolean {
    const { peerId } = connection.otherEnd(this)
    if (this.strangers.get(peerId) === connection && !this.streams.isInUse(connection)) this.hangUp(peerId)
    return this.strangers.get(peerId) !== connection
  }

  /** Dials every peer that it knows, and one more member of each channel that has too few. */
  async #dialWanted(): Promise<void> {
    const wanted = new Set(
      [...this.#known].filter((peerId) => !this.isConnected(peerId) && !this.strangers.has(peerId)),
    )
    const unmet = this.#reachable().filter(({ peerId }) => !this.#known.has(peerId))
    for (const [name, members] of unmet.length > 0 ? this.#meetings : []) {
      const others = unmet.filter((node) => node.#meetings.has(name))
      if (others.length > 0 && members() < ENOUGH_MEMBERS)
        wanted.add(this.internet.scheduler.random.pick(others).peerId)
    }
    await Promise.all([...wanted].map((peerId) => this.dial(peerId, [addressOf(peerId)])))
  }

  /** The other nodes that a chain of connections leads to. */
  #reachable(): SimulatedNetwork[] {
    const found = new Set<SimulatedNetwork>([this])
    for (const node of found)
      for (const connection of node.connections.values())
        if (connection.isOpen && connection.otherEnd(node).isConnected(node.peerId))
          found.add(connection.otherEnd(node))
    return [...found].slice(1)
  }

  #roundTrip(): Promise<void> {
    return this.internet.scheduler.delay(2 * this.internet.latency())
  }

  #describe(peerId: string): Peer {
    return { peerId, addresses: [addressOf(peerId)], connected: this.isConnected(peerId), relayed: false }
  }
}
