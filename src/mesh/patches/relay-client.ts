// Mends: the relay transport walks the DHT in search of relays, and takes a slot wherever a peer offers it a circuit.
// Leans on: its `reservationStore`, its `listenFilter`, and its asking `discoveryFilter` before it tries a relay.
import { type CircuitRelayTransportComponents, circuitRelayTransport } from '@libp2p/circuit-relay-v2'
import type { PeerId, Transport } from '@libp2p/interface'
import { LIMITS } from '../../protocol/limits.js'

/** It renews the slots that it holds, and emits `relay:removed` when it loses one. */
export interface ReservationStore extends EventTarget {
  addRelay(relay: PeerId, type: 'configured'): Promise<unknown>
  hasReservation(relay: PeerId): boolean
}

/** The transport takes a slot only when `reservations` is told to. */
export function createRelayClient(components: CircuitRelayTransportComponents): {
  transport: Transport
  reservations: ReservationStore
} {
  const transport = circuitRelayTransport({
    maxInboundStopStreams: LIMITS.circuitsPerPeer,
    maxOutboundStopStreams: LIMITS.circuitsPerPeer,
    // Turns its search off, by saying that every relay has been seen.
    discoveryFilter: { has: () => true, add: () => {}, remove: () => {} },
  })(components) as Transport & { reservationStore: ReservationStore }
  transport.listenFilter = (): [] => []
  return { transport, reservations: transport.reservationStore }
}
