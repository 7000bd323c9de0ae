// Hole punching between two nodes behind NAT. DCUtR has both dial at the same moment, so that each
// router takes the other's packet for an answer.
//
// Mends: each end must dial from a port whose outside address it knows, and js-libp2p dials TCP from a new port
// every time. So this node opens one more connection to a relay from a port that it chose, learns that port's outside
// address from the relay, and punches from the same port. It fails where a router gives each destination its own port.
// Leans on: the components that DCUtR uses, its `getDialableMultiaddrs`, and TCP passing its options to `net.connect`.
import { randomInt } from 'node:crypto'
import { on } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { type DCUtRServiceComponents, dcutr } from '@libp2p/dcutr'
import type {
  Connection,
  IdentifyResult,
  Libp2pEvents,
  MultiaddrConnection,
  PeerId,
  Stream,
  Transport,
  TypedEventTarget,
  Upgrader,
} from '@libp2p/interface'
import { peerIdFromString } from '@libp2p/peer-id'
import { isLoopback } from '@libp2p/utils'
import { type Multiaddr, multiaddr } from '@multiformats/multiaddr'
import { dialable, relayIn } from '../addresses.js'

/** A plain dial gets this long to succeed first. */
const HEAD_START_MS = 1000
const PROBE_MS = 4000
/** Below the ports that systems hand out by themselves. */
const PORTS = [20_000, 32_768] as const
const PLAIN_TCP = /^\/(?:ip4|dns4?)\/[^/]+\/tcp\/\d+\/p2p\/[^/]+$/

export type PunchComponents = DCUtRServiceComponents & {
  peerId: PeerId
  upgrader: Upgrader
  events: TypedEventTarget<Libp2pEvents>
}

/** A local port, and the address that it has beyond the router for as long as `probe` is open. */
interface Mapping {
  localPort: number
  outside: Multiaddr
  probe: Connection
}

interface Attempt {
  signal: AbortSignal
  /** False for the end that plays the listener. */
  initiator?: boolean
}

/** libp2p's DCUtR service, with the addresses and the dialler that it needs. */
export function holePunch(components: PunchComponents): unknown {
  const puncher = new Puncher(components)
  const service = dcutr()(
    Object.create(components, {
      registrar: { value: puncher.registrar },
      addressManager: { value: puncher },
      connectionManager: { value: puncher },
      // With no address here it skips its own plain dial, which `DirectUpgrades` makes.
      peerStore: { value: { get: async () => ({ addresses: [] }) } },
    }),
  )
  // Its own filter passes only public addresses, which those of a carrier's or a company's NAT are not.
  const getDialableMultiaddrs = (addresses: Uint8Array[]): Multiaddr[] =>
    addresses.map((bytes) => multiaddr(bytes)).filter(isPunchable)
  return Object.assign(service as object, { getDialableMultiaddrs })
}

class Puncher {
  readonly registrar: PunchComponents['registrar']
  readonly #components: PunchComponents
  /** Each relayed connection gets one round of tries. */
  readonly #tried = new WeakSet<Connection>()
  #mapping: Mapping | undefined
  #probing: Promise<void> | undefined

  constructor(components: PunchComponents) {
    this.#components = components
    const { registrar } = components
    const overrides: Pick<typeof registrar, 'register' | 'handle'> = {
      register: (protocol, topology) =>
        registrar.register(protocol, {
          onConnect: (peer, connection) => {
            if (connection.direction === 'outbound') return
            void delay(HEAD_START_MS, undefined, { ref: false })
              .then(() => this.#prepare(connection))
              .then((isReady) => isReady && topology.onConnect?.(peer, unclosable(connection)))
          },
        }),
      handle: (protocol, handler, options) => {
        const answer = async (stream: Stream, connection: Connection): Promise<void> => {
          if (!(await this.#isMapped(connection))) throw new Error('there is no port to punch from')
          await handler(stream, unclosable(connection))
        }
        return registrar.handle(protocol, answer, options)
      },
    }
    this.registrar = Object.assign(Object.create(registrar), overrides)
  }

  getAddresses(): Multiaddr[] {
    return this.#mapping ? [this.#mapping.outside] : []
  }

  openConnection([address]: [Multiaddr], attempt: Attempt): Promise<Connection> {
    return this.#dialFrom(this.#mapping?.localPort, address, attempt)
  }

  async #prepare(connection: Connection): Promise<boolean> {
    if (this.#tried.has(connection)) return false
    this.#tried.add(connection)
    const { connectionManager, peerId } = this.#components
    const connections = connectionManager.getConnections(connection.remotePeer)
    // Where each has dialled the other, both would lead, and their tries would collide.
    const isLed =
      connections.some(({ direction }) => direction === 'outbound') &&
      `${connection.remotePeer}` < `${peerId}`
    return !isLed && !connections.some(({ direct }) => direct) && this.#isMapped(connection)
  }

  async #isMapped(relayed: Connection): Promise<boolean> {
    if (relayed.direct) return false
    if (this.#mapping?.probe.status !== 'open') {
      this.#mapping = undefined
      this.#probing ??= this.#probe(relayIn(relayed.remoteAddr))
        // The connection stays relayed.
        .catch(() => {})
        .finally(() => {
          this.#probing = undefined
        })
      await this.#probing
    }
    return this.#mapping !== undefined
  }

  async #probe(relay: string | undefined): Promise<void> {
    const { connectionManager, events } = this.#components
    if (!relay) return
    const address = connectionManager
      .getConnections(peerIdFromString(relay))
      .filter(({ direction }) => direction === 'outbound')
      .find(({ remoteAddr }) => isPunchable(remoteAddr))?.remoteAddr
    if (!address) return
    const localPort = randomInt(...PORTS)
    const signal = AbortSignal.timeout(PROBE_MS)
    const probe = await this.#dialFrom(localPort, address, { signal })
    try {
      for await (const [{ detail }] of on(events, 'peer:identify', { signal })) {
        const { connection, observedAddr }: IdentifyResult = detail
        if (connection !== probe) continue
        const outside = observedAddr && dialable(observedAddr, this.#components.peerId.toString())
        if (outside) this.#mapping = { localPort, outside: multiaddr(outside), probe }
        return
      }
    } finally {
      if (!this.#mapping) probe.abort(new Error('the relay did not say what it sees'))
    }
  }

  /** The dial queue would drop `localPort` and `initiator`. The TCP transport hands its options to `net.connect`. */
  async #dialFrom(
    localPort: number | undefined,
    address: Multiaddr,
    { signal, initiator }: Attempt,
  ): Promise<Connection> {
    const { transportManager, upgrader } = this.#components
    const upgradeOutbound = (socket: MultiaddrConnection): Promise<Connection> => {
      // Both ends have dialled, and Yamux takes its role from this.
      if (initiator === false) socket.direction = 'inbound'
      return upgrader.upgradeOutbound(socket, { signal, initiator })
    }
    // The socket would be destroyed whenever its signal aborts, even long after the dial. So it gets its own.
    const dialling = new AbortController()
    const giveUp = (): void => dialling.abort()
    signal.addEventListener('abort', giveUp)
    const options = {
      localPort,
      signal: dialling.signal,
      upgrader: Object.assign(Object.create(upgrader), { upgradeOutbound }),
    }
    const tcp = transportManager.dialTransportForMultiaddr(address) as Transport
    return tcp.dial(address, options).finally(() => signal.removeEventListener('abort', giveUp))
  }
}

function isPunchable(address: Multiaddr): boolean {
  return PLAIN_TCP.test(address.toString()) && !isLoopback(address)
}

/** DCUtR would close the relayed connection at once, whatever is under way. `DirectUpgrades` waits. */
function unclosable(connection: Connection): Connection {
  return Object.create(connection, { close: { value: async () => {} } })
}
