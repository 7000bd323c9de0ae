// A circuit relay. Its circuits have no limit of time or bytes, so every protocol runs over them as
// over a direct connection. What is bounded instead is their number, and the memory that they hold.
//
// Mends: libp2p's server keeps the slots of peers that have left, sends circuits down dead connections, and buffers without bound.
// Leans on: its use of `connectionGater` and `connectionManager`, its `reservations`, and its writing through `send`.
import {
  type CircuitRelayServerComponents,
  type CircuitRelayService,
  circuitRelayServer,
  RELAY_V2_HOP_CODEC,
  RELAY_V2_STOP_CODEC,
} from '@libp2p/circuit-relay-v2'
import {
  type Connection,
  type Libp2pEvents,
  type PeerId,
  type Startable,
  type Stream,
  start,
  stop,
  type TypedEventTarget,
} from '@libp2p/interface'
import { LIMITS } from '../../protocol/limits.js'
import { isStranger } from './strangers.js'

export type RelayComponents = CircuitRelayServerComponents & { events: TypedEventTarget<Libp2pEvents> }

export class Relay implements Startable {
  readonly #server: CircuitRelayService
  /** A circuit is two streams: one from the dialler, and one to the holder of the slot. */
  readonly #inbound = new Set<Stream>()
  readonly #outbound = new Set<Stream>()

  constructor(components: RelayComponents) {
    const { connectionManager, events, registrar } = components
    const connectionGater = {
      // A slot is made anew each time, since one that is renewed twice still expires on the first renewal's timer.
      // A stranger gets none.
      denyInboundRelayReservation: (peer: PeerId): boolean => {
        this.#release(peer)
        return connectionManager.getConnections(peer).every(isStranger)
      },
      denyOutboundRelayedConnection: (): boolean => this.#inbound.size > LIMITS.relayCircuits,
    }
    // The server would take the oldest connection, which is dead if the peer has changed networks.
    const getConnections = (peer: PeerId): Connection[] =>
      connectionManager
        .getConnections(peer)
        .filter(({ remoteAddr }) => this.#server.reservations.get(peer)?.addr.equals(remoteAddr))

    this.#server = circuitRelayServer({
      reservations: { maxReservations: LIMITS.relaySlots, applyDefaultLimit: false },
      maxInboundHopStreams: LIMITS.circuitsPerPeer,
    })(
      Object.create(components, {
        connectionGater: { value: connectionGater },
        connectionManager: { value: { getConnections } },
      }),
    )
    // The server would keep the slot of a peer that has left for two hours.
    events.addEventListener('peer:disconnect', ({ detail }) => this.#release(detail))
    for (const protocol of [RELAY_V2_HOP_CODEC, RELAY_V2_STOP_CODEC]) {
      registrar.use(protocol, [(stream, connection, next): void => next(this.#tracked(stream), connection)])
    }
  }

  get load(): { slots: number; circuits: number } {
    return { slots: this.#server.reservations.size, circuits: this.#outbound.size }
  }

  start(): Promise<void> {
    return start(this.#server)
  }

  stop(): Promise<void> {
    return stop(this.#server)
  }

  #release(peer: PeerId): void {
    this.#server.reservations.get(peer)?.signal.clear()
    this.#server.reservations.delete(peer)
  }

  #tracked(stream: Stream): Stream {
    const streams = stream.direction === 'inbound' ? this.#inbound : this.#outbound
    streams.add(stream)
    stream.addEventListener('close', () => streams.delete(stream))
    // The server leaves open the stream of a request that it has refused.
    stream.addEventListener('remoteCloseWrite', () => stream.close().catch((error) => stream.abort(error)))
    // If `send` returns false, the server queues what arrives in a private buffer with no bound. So it returns true,
    // and the data waits in the stream's own buffer, where it can be measured.
    const send = stream.send.bind(stream)
    stream.send = (data): boolean => {
      if (!send(data)) this.#shedBacklog()
      return true
    }
    return stream
  }

  #shedBacklog(): void {
    const streams = [...this.#inbound, ...this.#outbound]
    const unsent = streams.reduce((sum, { writeBufferLength }) => sum + writeBufferLength, 0)
    if (unsent <= LIMITS.relayUnsentBytes) return
    const fullest = streams.reduce((a, b) => (b.writeBufferLength > a.writeBufferLength ? b : a))
    fullest.abort(new Error('the circuit is not being read'))
  }
}
