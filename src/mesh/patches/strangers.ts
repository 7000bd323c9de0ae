// Mends: libp2p can refuse a whole connection, but cannot keep one to a few protocols, nor keep it from its services.
// Leans on: a connection's `newStream` and `components`, all events passing through `dispatchEvent`, and services
// listing connections through the connection manager's `getConnections`.
import { RELAY_V2_HOP_CODEC } from '@libp2p/circuit-relay-v2'
import type { Connection, IdentifyResult, MessageStreamDirection, PeerId } from '@libp2p/interface'
import type { KadDHTComponents } from '@libp2p/kad-dht'
import { DHT_PROTOCOL } from '../discovery/dht.js'

export type StrangerComponents = Pick<KadDHTComponents, 'connectionManager' | 'events' | 'registrar'>

export interface StreamPolicy {
  allows(protocol: string, direction: MessageStreamDirection): boolean
  /** Called as the peer opens a stream, before it has named a protocol. If this throws, the stream is reset. */
  onStream(): void
}

const restricted = new WeakSet<Connection>()

export function isStranger(connection: Connection): boolean {
  return restricted.has(connection)
}

/**
 * Hides strangers' connections. They are left out of `getConnections()`, and so of libp2p's limit on connections, and they cause
 * no `peer:connect` or `peer:disconnect`. `getConnections(peer)` still has them, since dials and circuits must find them.
 */
export class StrangerFilter {
  readonly #components: StrangerComponents
  readonly #dispatch: (event: Event) => boolean
  /** The peers of which `peer:connect` has told. */
  readonly #announced = new Set<string>()

  /** `onOpen` gets each new connection before anything else does. */
  constructor(components: StrangerComponents, onOpen: (connection: Connection) => void) {
    const { connectionManager, events } = components
    this.#components = components
    this.#dispatch = events.dispatchEvent.bind(events)

    const getConnections = connectionManager.getConnections.bind(connectionManager)
    connectionManager.getConnections = (peer): Connection[] =>
      peer ? getConnections(peer) : getConnections().filter((connection) => !isStranger(connection))

    events.dispatchEvent = (event): boolean => {
      const { type, detail } = event as CustomEvent
      if (type === 'peer:connect' || type === 'peer:disconnect') return true
      if (type === 'peer:identify') keepOnlyRelaying(detail)
      if (type === 'connection:open') onOpen(detail)
      const result = this.#dispatch(event)
      if (type === 'connection:open' || type === 'connection:close') this.#announce(detail.remotePeer)
      return result
    }
  }

  /** Makes this a stranger's connection for as long as it lasts. The policy applies to each stream that has yet to begin. */
  restrict(connection: Connection, policy: StreamPolicy): void {
    restricted.add(connection)
    const newStream = connection.newStream.bind(connection)
    connection.newStream = async (protocols, options): ReturnType<Connection['newStream']> => {
      if ([protocols].flat().every((protocol) => policy.allows(protocol, 'outbound')))
        return newStream(protocols, options)
      throw new Error(`${connection.remotePeer} is not admitted`)
    }

    const { registrar } = this.#components
    const getProtocols = (): string[] => {
      policy.onStream()
      return registrar.getProtocols().filter((protocol) => policy.allows(protocol, 'inbound'))
    }
    Object.assign(connection, {
      components: Object.create(this.#components, {
        registrar: { value: Object.create(registrar, { getProtocols: { value: getProtocols } }) },
        // Each stream would enter its peer in the peer store, where strangers would displace members.
        peerStore: { value: { merge: async (): Promise<void> => {} } },
      }),
    })
    this.#announce(connection.remotePeer)
  }

  #announce(peer: PeerId): void {
    const peerId = peer.toString()
    const isHere = !this.#components.connectionManager.getConnections(peer).every(isStranger)
    if (isHere === this.#announced.has(peerId)) return
    if (isHere) this.#announced.add(peerId)
    else this.#announced.delete(peerId)
    this.#dispatch(new CustomEvent(isHere ? 'peer:connect' : 'peer:disconnect', { detail: peer }))
  }
}

/** A service takes up a peer that lists its protocol. So a stranger is left with none, or with relaying if it is a Rookery relay. */
function keepOnlyRelaying(result: IdentifyResult): void {
  if (!isStranger(result.connection)) return
  const isRookery = result.protocols.includes(DHT_PROTOCOL)
  result.protocols = result.protocols.filter((protocol) => isRookery && protocol === RELAY_V2_HOP_CODEC)
}
