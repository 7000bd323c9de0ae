// This node's slots at relays. A slot is a reservation: while it is held, others can dial the node through that relay.
//
// A node cannot tell whether others can dial it, so it takes a slot at the first relays that it meets.
// It never looks for one: libp2p's own search would walk the DHT and dial every node on the way.
import { type CircuitRelayTransportComponents, RELAY_V2_HOP_CODEC } from '@libp2p/circuit-relay-v2'
import type { IdentifyResult, PeerId, Transport } from '@libp2p/interface'
import { isLoopback } from '@libp2p/utils'
import { type Multiaddr, multiaddr } from '@multiformats/multiaddr'
import { Mutex } from '../../core/async/mutex.js'
import { Backoff } from '../../core/async/retry.js'
import { LIMITS } from '../../protocol/limits.js'
import { byReach, CIRCUIT, dialable, relayIn } from '../addresses.js'
import { DHT_PROTOCOL } from '../discovery/dht.js'
import { createRelayClient, type ReservationStore } from '../patches/relay-client.js'
import { isStranger } from '../patches/strangers.js'

const FIRST_PAUSE_MS = 1000
const LONGEST_PAUSE_MS = 60_000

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
  /** The relays that are connected, by peer id. */
  readonly #relays = new Map<string, KnownRelay>()
  readonly #listeners: (() => void)[] = []
  /** One request at a time, because the reservation store drops those that wait in its queue. */
  readonly #requests = new Mutex()
  readonly #backoff = new Backoff(FIRST_PAUSE_MS, LONGEST_PAUSE_MS)
  #retry: NodeJS.Timeout | undefined

  constructor(components: CircuitRelayTransportComponents, areWanted: boolean) {
    this.#components = components
    const { transport, reservations } = createRelayClient(components)
    this.transport = transport
    this.#store = reservations
    if (!areWanted) return

    const { connectionManager, events } = components
    events.addEventListener('peer:identify', ({ detail }) => this.#onIdentify(detail))
    // A relay that is a stranger causes no `peer:disconnect`.
    events.addEventListener('connection:close', ({ detail: { remotePeer } }) => {
      if (connectionManager.getConnections(remotePeer).some(({ status }) => status === 'open')) return
      this.#relays.delete(remotePeer.toString())
    })
    events.addEventListener('stop', () => clearTimeout(this.#retry))
    this.#store.addEventListener('relay:removed', () => {
      this.#notify()
      this.#fillLater()
    })
  }

  /** This node's relayed addresses, without its own peer id at the end. */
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
    return this.#requests.untilDone()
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
    const isRelay =
      protocols.includes(RELAY_V2_HOP_CODEC) && (protocols.includes(DHT_PROTOCOL) || isStranger(connection))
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
    const known = this.#relays.get(peerId)
    if (known) known.addresses = addresses
    else {
      this.#relays.set(peerId, { peer, addresses })
      this.#fill()
    }
  }

  #fill(): void {
    void this.#requests.run(async () => {
      for (const relay of this.#relays.values()) {
        relay.hasRefused = false
        if (this.isHeldAt(relay.peer) || this.#held().length >= LIMITS.relaysPerNode) continue
        try {
          await this.#store.addRelay(relay.peer, 'configured')
          this.#backoff.reset()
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
    this.#retry = setTimeout(() => this.#fill(), this.#backoff.nextMs()).unref()
  }
}
