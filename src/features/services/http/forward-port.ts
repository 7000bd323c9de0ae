// The caller's end of a forward: a loopback port whose requests go over streams to the agent that has the service.
import { once } from 'node:events'
import { request as httpRequest, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import type { AddressInfo, Socket } from 'node:net'
import { within } from '../../../core/async/deadline.js'
import { codeOf, messageOf, RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { copyHeaders, passBack, send } from './relay.js'
import { answer, createProxyServer } from './server.js'
import { type OpenStream, StreamPool } from './stream-pool.js'

export const LOOPBACK = '127.0.0.1'

export class ForwardPort {
  readonly #server: Server = createProxyServer((request, response) => this.#serve(request, response))
  readonly #pool: StreamPool
  #port = 0

  private constructor(openStream: OpenStream) {
    this.#pool = new StreamPool(openStream)
    this.#server.maxConnections = LIMITS.httpConnections
  }

  /** @throws {RookeryError} `listen_failed`. */
  static async open(port: number, openStream: OpenStream): Promise<ForwardPort> {
    const opened = new ForwardPort(openStream)
    await once(opened.#server.listen(port, LOOPBACK), 'listening').catch((error) => {
      const why = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error)
      throw new RookeryError('listen_failed', `Cannot listen on port ${port} of ${LOOPBACK}: ${why}.`)
    })
    opened.#port = (opened.#server.address() as AddressInfo).port
    return opened
  }

  get port(): number {
    return this.#port
  }

  close(): void {
    this.#server.close().closeAllConnections()
    this.#pool.close()
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const refusal = refusalOf(request, this.#port)
    if (refusal) return answer(response, 403, refusal)
    const hangUp = new AbortController()
    response.once('close', () => hangUp.abort())
    const socket = await within(LIMITS.forwardOpeningMs, hangUp.signal, (signal) =>
      this.#pool.take(signal),
    ).catch((error) => {
      throw error instanceof RookeryError
        ? error
        : new Error('The agent that has this service did not answer in time.')
    })
    if (hangUp.signal.aborted || !this.#server.listening) {
      socket.destroy()
      throw new Error('The forward has been closed.')
    }

    const onward = httpRequest({
      method: request.method,
      path: request.url,
      setHost: false,
      maxHeaderSize: LIMITS.serviceHeaderBytes,
      createConnection: () => socket as unknown as Socket,
    })
    const amend = (): void =>
      void onward.setHeader('Host', request.headers.host as string).setHeader('Connection', 'keep-alive')
    const reply = await send(request, response, onward, amend).catch(() => {
      throw new Error(`The stream to ${socket.peer} ended before the service answered.`)
    })
    copyHeaders(reply, response)
    await passBack(reply, response)
  }
}

/** Why a request may have come from a web page. Undefined if it has not. */
function refusalOf({ headers }: IncomingMessage, port: number): string | undefined {
  const host = headers.host?.toLowerCase() ?? ''
  // A page whose name was pointed at loopback still sends its own name as the host.
  const [, name, givenPort = '80'] = /^(127\.0\.0\.1|localhost)(?::(\d+))?$/.exec(host) ?? []
  if (!name || Number(givenPort) !== port)
    return `This port answers only to ${LOOPBACK}:${port} and localhost:${port}.`
  const { origin = `http://${host}`, 'sec-fetch-site': site = 'none' } = headers
  const isOwn = origin.toLowerCase() === `http://${host}` && (site === 'none' || site === 'same-origin')
  return isOwn ? undefined : 'A web page from another origin may not use this port.'
}
