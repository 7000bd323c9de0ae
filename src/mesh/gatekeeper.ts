// Enforces a `Gate`: what a stranger's connection may carry, how many there may be, and how long each lasts.
// A connection that began as a stranger's stays one. If its peer is admitted later, it is ended, and the peer connects anew.
import { RELAY_V2_HOP_CODEC, RELAY_V2_STOP_CODEC } from '@libp2p/circuit-relay-v2'
import type { Connection, MessageStreamDirection, MultiaddrConnection, Stream } from '@libp2p/interface'
import type { Gate } from '../core/network.js'
import { LIMITS } from '../protocol/limits.js'
import { FairSlots } from './fair-slots.js'
import type { RelaySlots } from './nat/relay-slots.js'
import { type StrangerComponents, StrangerFilter } from './patches/strangers.js'

const IDENTIFY_PROTOCOL = '/ipfs/id/1.0.0'
const TICK_MS = 250
/** A joiner has this long between its handshake and its request for the record. */
const GRACE_MS = 1000

/** Times are by `performance.now()`. */
interface Visit {
  peerId: string
  openedAt: number
  /** How many streams the peer has opened. */
  requests: number
  /** It has opened a stream since it was admitted, so it is waiting to be treated as a member. */
  isWaiting?: boolean
  /** When it was first found admitted and idle. */
  idleAt?: number
}

export class Gatekeeper {
  /** The peers that the owner has named. Only these are asked, as strangers, whether they are relays. */
  readonly named = new Set<string>()
  readonly #components: StrangerComponents
  readonly #relaySlots: RelaySlots
  readonly #filter: StrangerFilter
  readonly #visits = new Map<Connection, Visit>()
  readonly #visitors = new FairSlots(LIMITS.strangerConnections)
  /** Sockets whose peers have yet to prove a key. Without this bound, idle ones could take all that libp2p allows. */
  readonly #unproven = new FairSlots(LIMITS.unprovenConnections)
  #gate: Gate | undefined
  #ticker: NodeJS.Timeout | undefined

  constructor(components: StrangerComponents, relaySlots: RelaySlots) {
    this.#components = components
    this.#relaySlots = relaySlots
    this.#filter = new StrangerFilter(components, (connection) => {
      if (!this.admits(connection.remotePeer.toString())) this.#restrict(connection)
    })
  }

  get isClosed(): boolean {
    return this.#gate !== undefined
  }

  get isProvisional(): boolean {
    return this.#gate?.isProvisional === true
  }

  admits(peerId: string): boolean {
    return this.#gate?.admitted.has(peerId) ?? true
  }

  /** When the gate first closes, even members are hung up on, since they took this node for a stranger when they connected. */
  set(gate: Gate | undefined): void {
    const isFirst = !this.#gate
    this.#gate = gate
    if (!gate) return
    for (const connection of this.#components.connectionManager.getConnections()) {
      const isAdmitted = this.admits(connection.remotePeer.toString())
      if (isFirst && !isAdmitted && this.isToNamedRelay(connection)) this.#keepForRelaying(connection)
      else if (isFirst || !isAdmitted) connection.abort(new Error('the gate has closed'))
    }
  }

  /** The open connections on which this peer is a stranger, oldest first. */
  connectionsTo(peerId: string): Connection[] {
    return [...this.#visits]
      .filter(([{ status }, visit]) => status === 'open' && visit.peerId === peerId)
      .map(([connection]) => connection)
  }

  /** Whether it leads to a relay that the owner named, at which this node holds a slot. */
  isToNamedRelay({ remotePeer, direct }: Connection): boolean {
    return direct && this.named.has(remotePeer.toString()) && this.#relaySlots.isHeldAt(remotePeer)
  }

  /** Call this as a socket comes in. */
  onAccepted(socket: MultiaddrConnection): void {
    if (!this.#gate) return
    socket.addEventListener('close', () => this.#unproven.delete(socket))
    this.#unproven.add(socket)
  }

  /** Call this once Noise has proved its peer's key. */
  onProven(socket: MultiaddrConnection): void {
    this.#unproven.delete(socket)
  }

  #keepForRelaying(connection: Connection): void {
    this.#restrict(connection)
    for (const stream of [...connection.streams])
      if (!this.#allows(connection, stream.protocol, stream.direction))
        stream.abort(new Error('the gate has closed'))
  }

  #restrict(connection: Connection): void {
    const visit: Visit = {
      peerId: connection.remotePeer.toString(),
      openedAt: performance.now(),
      requests: 0,
    }
    this.#visits.set(connection, visit)
    connection.addEventListener('close', () => this.#visitors.delete(connection))
    this.#filter.restrict(connection, {
      allows: (protocol, direction) => this.#allows(connection, protocol, direction),
      onStream: () => this.#countStream(connection, visit),
    })
    for (const old of this.connectionsTo(visit.peerId).slice(0, -LIMITS.connectionsPerPeer))
      old.abort(new Error('the peer has too many connections'))
    if (connection.direction === 'inbound' && !this.isToNamedRelay(connection)) this.#visitors.add(connection)
    this.#ticker ??= setInterval(() => this.#review(), TICK_MS).unref()
  }

  /** Either end may ask the other for a circuit. A relay in a team gives no slot to a stranger, so its circuits lead only to members. */
  #allows(connection: Connection, protocol: string, direction: MessageStreamDirection): boolean {
    if (this.#isOpenProtocol(protocol)) return true
    if (!connection.direct) return false
    if (protocol === RELAY_V2_HOP_CODEC) return true
    return direction === 'outbound'
      ? protocol === IDENTIFY_PROTOCOL && this.named.has(connection.remotePeer.toString())
      : protocol === RELAY_V2_STOP_CODEC && this.isToNamedRelay(connection)
  }

  #isOpenProtocol(protocol: string): boolean {
    return this.#gate?.openProtocols.includes(protocol) === true
  }

  /** @throws if the stranger has opened too many. */
  #countStream(connection: Connection, visit: Visit): void {
    if (this.isToNamedRelay(connection)) return
    visit.isWaiting = this.admits(visit.peerId)
    const isSpent = ++visit.requests > LIMITS.strangerRequests
    const open = connection.streams.filter(({ direction }) => direction === 'inbound').length
    if (!isSpent && open <= LIMITS.strangerStreams) return
    const error = new Error('a stranger has opened too many streams')
    // Deferred, because the muxer is in the middle of a frame.
    if (isSpent) queueMicrotask(() => connection.abort(error))
    throw error
  }

  #review(): void {
    for (const [connection, visit] of this.#visits) {
      if (connection.status !== 'open') this.#visits.delete(connection)
      else if (this.admits(visit.peerId)) this.#reviewAdmitted(connection, visit)
      else if (this.isToNamedRelay(connection)) this.#visitors.delete(connection)
      else if (performance.now() - visit.openedAt > LIMITS.strangerMs && !connection.streams.some(isOurs))
        connection.abort(new Error("a stranger's time is up"))
    }
    if (this.#visits.size > 0) return
    clearInterval(this.#ticker)
    this.#ticker = undefined
  }

  /** A joiner may be fetching the record through a circuit. But a circuit can last for ever, so it must not hold up a member. */
  #reviewAdmitted(connection: Connection, visit: Visit): void {
    this.#visitors.delete(connection)
    const isNeeded = ({ protocol, direction }: Stream): boolean =>
      this.#isOpenProtocol(protocol) ||
      (protocol === RELAY_V2_HOP_CODEC && direction === 'inbound' && !visit.isWaiting)
    if (connection.streams.some(isNeeded)) return
    visit.idleAt ??= performance.now()
    if (performance.now() - visit.idleAt >= GRACE_MS)
      connection.close().catch((error) => connection.abort(error))
  }
}

function isOurs({ direction }: Stream): boolean {
  return direction === 'outbound'
}
