import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { Link } from '../control/link.js'
import { Mutex } from '../core/async/mutex.js'
import { hubFeature } from '../features/hub/feature.js'
import { mailFeature } from '../features/mail/feature.js'
import { type Endpoint, endpointOf, LOOPBACK } from '../node/home/endpoint.js'
import type { Node } from '../node/node.js'
import type { Servers } from '../node/operations.js'
import { messageOf, RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { hostOf } from '../protocol/urls.js'

interface OpenServer {
  port: number
  url: string
  close(): void
}

/** A node's HTTP servers. The code of each is loaded when it is first opened. */
export class HttpServers implements Servers {
  readonly #link: Link
  readonly #mutex = new Mutex()
  #console: OpenServer | undefined
  #metrics: OpenServer | undefined
  #gateway: { close(): void } | undefined
  gatewayOrigin: string | undefined

  constructor(link: Link) {
    this.#link = link
  }

  get metricsUrl(): string | undefined {
    return this.#metrics?.url
  }

  async openMetrics(endpoint: string): Promise<void> {
    const { metricsApp } = await import('../console/metrics.js')
    const at = endpointOf(endpoint) as Endpoint
    this.#metrics = await open(at, '/metrics', await serverOf(metricsApp(this.#link, at.host)))
  }

  async openGateway(node: Node, endpoint: string, origin: string | undefined): Promise<void> {
    const { Gateway } = await import('../gateway/gateway.js')
    const { endpoint: mailEndpoint } = node.serviceOf(mailFeature)
    const gateway = new Gateway(
      { hub: node.serviceOf(hubFeature), mailEndpoint, warn: node.core.warn },
      origin,
    )
    const at = endpointOf(endpoint) as Endpoint
    const { port } = await open(at, '', gateway.server)
    this.#gateway = gateway
    this.gatewayOrigin = await gateway.start({ ...at, port })
  }

  openConsole(port: number | undefined): Promise<{ url: string }> {
    return this.#mutex.run(async () => {
      if (!this.#console || (port && port !== this.#console.port)) {
        const { consoleApp } = await import('../console/app.js')
        const { app, path } = consoleApp(this.#link)
        const opened = await open({ host: LOOPBACK, port: port ?? 0 }, path, await serverOf(app))
        this.#console?.close()
        this.#console = opened
      }
      return { url: this.#console.url }
    })
  }

  closeConsole(): Promise<void> {
    return this.#mutex.run(async () => {
      this.#console?.close()
      this.#console = undefined
    })
  }

  close(): Promise<void> {
    this.#gateway?.close()
    this.#metrics?.close()
    return this.closeConsole()
  }
}

/** The node may be running inside a user's program, so Hono must leave the global `Response` alone. */
async function serverOf(app: { fetch(request: Request): unknown }): Promise<Server> {
  const { getRequestListener } = await import('@hono/node-server')
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }))
  server.maxConnections = LIMITS.httpConnections
  return server
}

async function open({ host, port: wanted }: Endpoint, path: string, server: Server): Promise<OpenServer> {
  await once(server.listen(wanted, host), 'listening').catch((error) => {
    throw new RookeryError(
      'listen_failed',
      `Cannot listen on port ${wanted} of ${host} (${messageOf(error)}). Choose another.`,
    )
  })
  const { port } = server.address() as AddressInfo
  return {
    port,
    url: `http://${hostOf(host)}:${port}${path}`,
    close: () => server.close().closeAllConnections(),
  }
}
