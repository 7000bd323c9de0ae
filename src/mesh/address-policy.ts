// A node's own addresses, and the order in which it tries those of others.
import type { CircuitRelayTransportComponents } from '@libp2p/circuit-relay-v2'
import type { Address } from '@libp2p/interface'
import { peerIdFromString } from '@libp2p/peer-id'
import { isLoopback, isPrivate } from '@libp2p/utils'
import { type Multiaddr, multiaddr } from '@multiformats/multiaddr'
import { byReach, relayIn } from './addresses.js'
import { RelaySlots } from './nat/relay-slots.js'

export class AddressPolicy {
  readonly slots: RelaySlots
  readonly #components: CircuitRelayTransportComponents
  readonly #announced: Multiaddr[]

  /** A relay, or a node whose owner gave its outside address, is taken to be reachable. */
  constructor(components: CircuitRelayTransportComponents, announce: string[], isRelay: boolean) {
    this.slots = new RelaySlots(components, !isRelay && announce.length === 0)
    this.#components = components
    this.#announced = announce.map((text) => multiaddr(text))
  }

  /** The sockets on which it listens. */
  get bound(): Multiaddr[] {
    return this.#components.transportManager.getAddrs()
  }

  /** The addresses that others are told. libp2p would hold back a public address until AutoNAT had confirmed it. */
  get published(): Multiaddr[] {
    const found = [...this.bound, ...this.slots.addresses].sort(byReach)
    const texts = [...this.#announced, ...found].map((address) => `${address}/p2p/${this.#components.peerId}`)
    return [...new Set(texts)].map((text) => multiaddr(text))
  }

  /**
   * Addresses are tried in turn, and one behind NAT takes six seconds to fail. So a circuit through a
   * relay that is connected goes first, and `DirectUpgrades` looks for a direct way afterwards.
   */
  dialOrder(a: Address, b: Address): -1 | 0 | 1 {
    return Math.sign(this.#rank(a.multiaddr) - this.#rank(b.multiaddr)) as -1 | 0 | 1
  }

  #rank(address: Multiaddr): number {
    const relay = relayIn(address)
    if (relay)
      return this.#components.connectionManager.getConnections(peerIdFromString(relay)).length > 0 ? 0 : 3
    if (isLoopback(address)) return 4
    return isPrivate(address) ? 2 : 1
  }
}
