// libp2p's WebSocket transport, over `ws`. `@libp2p/websockets` dials with a global that Node 20 lacks,
// cannot pause a sender, and has no listener for a socket's errors.
import { once, setMaxListeners } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import {
  type ComponentLogger,
  type Connection,
  type Listener,
  type ListenerEvents,
  type Logger,
  type Transport,
  TypedEventEmitter,
  transportSymbol,
  type Upgrader,
} from '@libp2p/interface'
import {
  AbstractMultiaddrConnection,
  type AbstractMultiaddrConnectionInit,
  getNetConfig,
  getThinWaistAddresses,
  ipPortToMultiaddr,
  type SendResult,
} from '@libp2p/utils'
import type { Multiaddr } from '@multiformats/multiaddr'
import type { WebSocket } from 'ws'
import { LIMITS } from '../protocol/limits.js'
import { isTls, isWebSocket } from './addresses.js'

const FRAMING = {
  maxPayload: LIMITS.webSocketMessageBytes,
  // What is sent is encrypted, so it would not compress.
  perMessageDeflate: false,
  // By default a peer that has died would keep the process from ending for 30 s.
  closeTimeout: 2000,
}
const SENT_MESSAGE_BYTES = 256 * 1024

export function webSockets({ logger }: { logger: ComponentLogger }): Transport {
  const log = logger.forComponent('rookery:websocket')
  return {
    [transportSymbol]: true,
    [Symbol.toStringTag]: 'websocket',
    dialFilter: (addresses) => addresses.filter(isWebSocket),
    listenFilter: (addresses) => addresses.filter(isWebSocket),
    createListener: ({ upgrader }) => new WebSocketListener(upgrader, log),

    async dial(remoteAddr, options): Promise<Connection> {
      const { WebSocket } = await import('ws')
      const socket = new WebSocket(urlOf(remoteAddr), FRAMING)
      const connection = new WebSocketConnection(socket, { remoteAddr, direction: 'outbound', log })
      try {
        await once(socket, 'open', { signal: options.signal })
        return await options.upgrader.upgradeOutbound(connection, options)
      } catch (error) {
        connection.abort(error as Error)
        throw error
      }
    },
  }
}

function urlOf(address: Multiaddr): string {
  const { type, host, port } = getNetConfig(address)
  return `${isTls(address) ? 'wss' : 'ws'}://${type === 'ip6' ? `[${host}]` : host}:${port}`
}

class WebSocketListener extends TypedEventEmitter<ListenerEvents> implements Listener {
  readonly #server = createServer(
    { requestTimeout: LIMITS.headersMs, connectionsCheckingInterval: 1000 },
    (_, response) => response.writeHead(426, { upgrade: 'websocket', connection: 'close' }).end(),
  )
  readonly #closing = new AbortController()
  readonly #upgrader: Upgrader
  readonly #log: Logger
  #address: Multiaddr | undefined

  constructor(upgrader: Upgrader, log: Logger) {
    super()
    this.#upgrader = upgrader
    this.#log = log
    this.#server.maxConnections = LIMITS.gatewayConnections
    setMaxListeners(0, this.#closing.signal)
  }

  async listen(address: Multiaddr): Promise<void> {
    const { WebSocketServer } = await import('ws')
    const sockets = new WebSocketServer({ ...FRAMING, noServer: true })
    this.#server.on('upgrade', (request, socket, head) =>
      sockets.handleUpgrade(request, socket, head, (accepted) => this.#admit(accepted, request)),
    )
    this.#closing.signal.addEventListener('abort', () => {
      for (const socket of sockets.clients) socket.terminate()
    })
    const { type, host, port } = getNetConfig(address)
    await once(this.#server.listen({ host, port, ipv6Only: type === 'ip6' }), 'listening')
    this.#address = address
    this.safeDispatchEvent('listening')
  }

  getAddrs(): Multiaddr[] {
    const bound = this.#server.address() as AddressInfo | null
    if (!bound) return []
    return getThinWaistAddresses(this.#address, bound.port).map((address) => address.encapsulate('/ws'))
  }

  updateAnnounceAddrs(): void {
    // Only transports with certificates have anything to add.
  }

  async close(): Promise<void> {
    this.#closing.abort()
    const closed = once(this.#server.close(), 'close')
    this.#server.closeAllConnections()
    await closed
    this.safeDispatchEvent('close')
  }

  #admit(
    socket: WebSocket,
    { socket: { remoteAddress = '0.0.0.0', remotePort = 0 } }: IncomingMessage,
  ): void {
    const remoteAddr = ipPortToMultiaddr(remoteAddress, remotePort).encapsulate('/ws')
    const connection = new WebSocketConnection(socket, { remoteAddr, direction: 'inbound', log: this.#log })
    this.#upgrader
      .upgradeInbound(connection, { signal: this.#closing.signal })
      .catch((error) => connection.abort(error))
  }
}

class WebSocketConnection extends AbstractMultiaddrConnection {
  readonly #socket: WebSocket

  constructor(socket: WebSocket, init: AbstractMultiaddrConnectionInit) {
    super({ ...init, maxMessageSize: SENT_MESSAGE_BYTES })
    this.#socket = socket
    socket.on('message', (data: Buffer) => this.onData(data))
    socket.on('error', (error) => this.abort(error))
    socket.on('close', () => this.onTransportClosed())
  }

  sendData(data: Parameters<AbstractMultiaddrConnection['sendData']>[0]): SendResult {
    this.#socket.send(data.subarray(), () => {
      if (this.writableNeedsDrain && this.#hasRoom) this.onMuxerDrain()
    })
    return { sentBytes: data.byteLength, canSendMore: this.#hasRoom }
  }

  async sendClose(): Promise<void> {
    this.#socket.close()
  }

  sendReset(): void {
    this.#socket.terminate()
  }

  sendPause(): void {
    this.#socket.pause()
  }

  sendResume(): void {
    this.#socket.resume()
  }

  get #hasRoom(): boolean {
    return this.#socket.bufferedAmount < SENT_MESSAGE_BYTES
  }
}
