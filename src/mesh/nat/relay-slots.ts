// This node's slots at relays, and so its relayed addresses.
//
// A node cannot tell whether others can dial it, so it takes a slot at the first relays that it meets.
// It never looks for one: libp2p's own search would walk the DHT and dial every node on the way.
import {
  type CircuitRelayTransportComponents,
  circuitRelayTransport,
  RELAY_V2_HOP_CODEC,
} from '@libp2p/circuit-relay-v2'
import type { IdentifyResult, PeerId, Transport } from '@libp2p/interface'
import { isLoopback } from '@libp2p/utils'
import { type Multiaddr, multiaddr } from '@multiformats/multiaddr'
import { LIMITS } from '../../protocol/limits.js'
import { backoff } from '../../protocol/timing.js'
import { byReach, CIRCUIT, dialable, relayIn } from '../addresses.js'
import { DHT_PROTOCOL } from '../discovery/dht.js'

const FIRST_PAUSE_MS = 1000
const LONGEST_PAUSE_MS = 60_000

/** The transport's class has this; its published interface leaves it out. It renews what it holds. */
interface ReservationStore extends EventTarget {
  addRelay(relay: PeerId, type: 'configured'): Promise<unknown>
  hasReservation(relay: PeerId): boolean
}

interface KnownRelay {
  peer: PeerId
  /** This node's addresses by way of it. */
  addresses: Multiaddr[]
  hasRefused?: boolean
}

export class RelaySlots {
  readonly transport: Transport
  readonly #components: CircuitRelayTransportComponents
  readonly #store: ReservationStore
  /** Those that are connected, by peer id. */
  readonly #relays = new Map<string, KnownRelay>()
  readonly #listeners: (() => void)[] = []
  #filling = Promise.resolve()
  #retry: NodeJS.Timeout | undefined
  #retries = 0

  constructor(components: CircuitRelayTransportComponents, areWanted: boolean) {
    this.#components = components
    this.transport = circuitRelayTransport({
      maxInboundStopStreams: LIMITS.circuitsPerPeer,
      maxOutboundStopStreams: LIMITS.circuitsPerPeer,
      // Turns its search off, by saying that every relay has been seen.
      discoveryFilter: { has: () => true, add: () => {}, remove: () => {} },
    })(components)
    // Or any peer could make this node take a slot, by offering it a circuit.
    this.transport.listenFilter = (): Multiaddr[] => []
    this.#store = (this.transport as Transport & { reservationStore: ReservationStore }).reservationStore
    if (!areWanted) return

    const { events } = components
    events.addEventListener('peer:identify', ({ detail }) => this.#onIdentify(detail))
    events.addEventListener('peer:disconnect', ({ detail }) => this.#relays.delete(detail.toString()))
    events.addEventListener('stop', () => clearTimeout(this.#retry))
    this.#store.addEventListener('relay:removed', () => {
      this.#notify()
      this.#fillLater()
    })
  }

  /** Without this node's own peer id. */
  get addresses(): Multiaddr[] {
    return this.#held().flatMap(({ addresses }) => addresses)
  }

  /** The peer ids of the relays that are connected, and did not give a slot when asked. */
  get refusers(): string[] {
    return [...this.#relays].filter(([, { hasRefused }]) => hasRefused).map(([peerId]) => peerId)
  }

  isHeldAt(relay: PeerId): boolean {
    return this.#store.hasReservation(relay)
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener)
  }

  /** Resolves once the relays that have been met have answered. */
  settled(): Promise<void> {
    return this.#filling
  }

  #held(): KnownRelay[] {
    return [...this.#relays.values()].filter(({ peer }) => this.isHeldAt(peer))
  }

  #notify(): void {
    for (const listener of this.#listeners) listener()
  }

  /** Only Rookery's relays will do. Others end a circuit after 128 KiB, which is less than one batch of a sync. */
  #onIdentify({ peerId: peer, protocols, listenAddrs, connection }: IdentifyResult): void {
    const peerId = peer.toString()
    const isRelay = protocols.includes(RELAY_V2_HOP_CODEC) && protocols.includes(DHT_PROTOCOL)
    if (!isRelay || !connection.direct || connection.status !== 'open') return
    // The address that we dialled comes first: it is known to work, and may be a name or a forwarded port.
    const dialled = this.#components.connectionManager
      .getConnections(peer)
      .flatMap(({ direction, remoteAddr }) => (direction === 'outbound' ? [remoteAddr] : []))
    const direct = [...dialled, ...listenAddrs.toSorted(byReach)].filter((address) => !relayIn(address))
    const remote = direct.filter((address) => !isLoopback(address))
    const texts = (remote.length > 0 ? remote : direct).flatMap((address) => dialable(address, peerId) ?? [])
    const addresses = [...new Set(texts)]
      .slice(0, LIMITS.addressesPerRelay)
      .map((text) => multiaddr(text + CIRCUIT))
    const isKnown = this.#relays.has(peerId)
    this.#relays.set(peerId, Object.assign(this.#relays.get(peerId) ?? { peer }, { addresses }))
    if (!isKnown) this.#fill()
  }

  /** One request at a time: the store drops those that wait in its queue. */
  #fill(): void {
    this.#filling = this.#filling.then(async () => {
      for (const relay of this.#relays.values()) {
        relay.hasRefused = false
        if (this.isHeldAt(relay.peer) || this.#held().length >= LIMITS.relaysPerNode) continue
        try {
          await this.#store.addRelay(relay.peer, 'configured')
          this.#retries = 0
          this.#notify()
        } catch {
          relay.hasRefused = true
          this.#fillLater()
        }
      }
    })
  }

  #fillLater(): void {
    clearTimeout(this.#retry)
    const pauseMs = backoff(this.#retries++, FIRST_PAUSE_MS, LONGEST_PAUSE_MS)
    this.#retry = setTimeout(() => this.#fill(), pauseMs).unref()
  }
}
