import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { rm } from 'node:fs/promises'
import { createServer, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { z } from 'zod'
import type { Link } from '../control/link.js'
import { Mutex } from '../core/async/mutex.js'
import { pathIn } from '../core/home/paths.js'
import { hubFeature } from '../features/hub/feature.js'
import { mailFeature } from '../features/mail/feature.js'
import { type Endpoint, endpointOf, LOOPBACK } from '../node/home/endpoint.js'
import type { Node } from '../node/node.js'
import type { Servers } from '../node/operations.js'
import { messageOf, RookeryError } from '../protocol/errors.js'
import { jsonIn } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { hostOf } from '../protocol/urls.js'
import { readIfPresent, replaceFile } from '../store/durable-file.js'

const addressSchema = z.object({ port: z.int().min(1).max(65_535), token: z.base64url().length(32) })

interface OpenServer {
  port: number
  url: string
  close(): void
}

/** A node's HTTP servers. The code of each is loaded when it is first opened. */
export class HttpServers implements Servers {
  readonly #link: Link
  /** Holds the console's port and token, so that an open page still works after a restart. */
  readonly #addressFile: string
  readonly #mutex = new Mutex()
  #console: OpenServer | undefined
  #metrics: OpenServer | undefined
  #gateway: { close(): void } | undefined
  gatewayOrigin: string | undefined

  constructor(link: Link, home: string) {
    this.#addressFile = pathIn(home, 'console')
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
        const token = randomBytes(24).toString('base64url')
        const opened = await this.#serveConsole(port ?? 0, token)
        // A full disk is a reason to want the console, so it then only lasts until the node stops.
        await replaceFile(this.#addressFile, `${JSON.stringify({ port: opened.port, token })}\n`).catch(
          () => {},
        )
      }
      return { url: (this.#console as OpenServer).url }
    })
  }

  async reopenConsole(warn: (message: string) => void): Promise<void> {
    try {
      const saved = await readIfPresent(this.#addressFile)
      if (!saved) return
      const address = addressSchema.safeParse(jsonIn(saved)).data
      if (!address) throw new Error(`${this.#addressFile} is damaged.`)
      await this.#mutex.run(() => this.#serveConsole(address.port, address.token))
    } catch (error) {
      // Whatever has the port may have been sent the token.
      await rm(this.#addressFile, { force: true }).catch(() => {})
      warn(`The console has lost its address, and "rookery console" gives a new one. ${messageOf(error)}`)
    }
  }

  closeConsole(): Promise<void> {
    return this.#mutex.run(async () => {
      await rm(this.#addressFile, { force: true })
      this.#console?.close()
      this.#console = undefined
    })
  }

  close(): Promise<void> {
    this.#gateway?.close()
    this.#metrics?.close()
    return this.#mutex.run(async () => this.#console?.close())
  }

  async #serveConsole(port: number, token: string): Promise<OpenServer> {
    const { consoleApp } = await import('../console/app.js')
    const opened = await open(
      { host: LOOPBACK, port },
      `/${token}/`,
      await serverOf(consoleApp(this.#link, token)),
    )
    this.#console?.close()
    this.#console = opened
    return opened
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
