import { once } from 'node:events'
import type { Core } from '../core/core.js'
import { env } from '../core/env.js'
import type { Call } from '../core/operation.js'
import type { Attached, StreamOperation } from '../features/transfer/streams/attach.js'
import {
  type Host,
  type InputOf,
  type OperationName,
  perform,
  type ResultOf,
  type Servers,
} from '../node/operations.js'
import type { LaunchOptions } from '../node/options.js'
import type { Platform } from '../node/platform.js'
import { startNode } from '../node/start.js'
import { cancelled, codeOf, stopped } from '../protocol/errors.js'
import { type Link, UNTIL_TOLD_TO_STOP } from './link.js'
import type { ControlServer } from './server.js'

/** One operation under way. It is a class because V8 is slow to make an object literal that has a getter. */
class RunningCall implements Call {
  readonly core: Core
  readonly notify: Call['notify']
  readonly controller = new AbortController()

  constructor(core: Core, notify: Call['notify']) {
    this.core = core
    this.notify = notify
  }

  /** The signal is made on first use. That takes a fifth as long as signing a post, and most operations need none. */
  get signal(): AbortSignal {
    return this.controller.signal
  }
}

/** The link to a node that runs in this process. */
export class NodeLink implements Link {
  readonly closed: Promise<void>
  readonly #servers: Servers
  readonly #socket: ControlServer | undefined
  readonly #calls = new Set<RunningCall>()
  /** Set before anything can call. */
  #host!: Host
  #closing: Promise<void> | undefined
  #onClosed: () => void = () => {}

  /** With a `socket`, other processes can reach the node too. */
  constructor(serversOf: (link: Link) => Servers, socket?: ControlServer) {
    this.#servers = serversOf(this)
    this.#socket = socket
    this.closed = new Promise((resolve) => {
      this.#onClosed = resolve
    })
  }

  async start(platform: Platform, options: LaunchOptions): Promise<void> {
    const servers = this.#servers
    const starting = startNode(platform, options, async (node, { metrics, http, httpOrigin }) => {
      this.#host = { node, platform, servers, stop: () => this.close() }
      if (metrics) await servers.openMetrics(metrics)
      if (http) await servers.openGateway(node, http, httpOrigin || undefined)
    })
    const { core } = await starting.catch(async (error) => {
      await servers.close()
      throw error
    })
    await servers.reopenConsole(core.warn)
    await this.#socket
      ?.listen(platform.home, (message) => core.logger.warn(message))
      .catch(async (error) => {
        await this.close()
        throw error
      })
  }

  call<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
    onNotice?: (notice: unknown) => void,
  ): Promise<ResultOf<Name>> {
    return this.perform(name, input, signal, onNotice) as Promise<ResultOf<Name>>
  }

  async attach(name: StreamOperation, input: object, signal?: AbortSignal): Promise<Attached> {
    const session = (await this.perform(name, input, signal)) as ResultOf<StreamOperation>
    return { transport: session, peer: session.peer }
  }

  close(): Promise<void> {
    this.#closing ??= this.#shutDown()
    return this.#closing
  }

  async perform(
    name: string,
    input: unknown,
    callerSignal?: AbortSignal,
    notify: (notice: unknown) => void = () => {},
  ): Promise<unknown> {
    if (this.#closing) throw stopped()
    const call = new RunningCall(this.#host.node.core, notify)
    const giveUp = (): void => call.controller.abort(cancelled())
    if (callerSignal?.aborted) giveUp()
    callerSignal?.addEventListener('abort', giveUp)
    this.#calls.add(call)
    try {
      if (name === UNTIL_TOLD_TO_STOP) return await this.#untilToldToStop(call)
      return await perform(name, input, this.#host, call)
    } catch (error) {
      // When the node stops, the store is closed under any read that is still running.
      throw this.#closing && codeOf(error) === 'internal' ? stopped() : error
    } finally {
      callerSignal?.removeEventListener('abort', giveUp)
      this.#calls.delete(call)
    }
  }

  async #untilToldToStop({ signal }: Call): Promise<void> {
    if (!signal.aborted) await once(signal, 'abort')
    if (!this.#closing) throw signal.reason
  }

  /** The socket is removed while the store is still locked. Any later, it could belong to the next node in this home. */
  async #shutDown(): Promise<void> {
    this.#socket?.stopListening()
    const reason = stopped()
    for (const { controller } of this.#calls) controller.abort(reason)
    await this.#servers.close()
    try {
      await this.#host.node.close()
    } finally {
      // Clients are disconnected only after the reply to `stop` has been written.
      env.setImmediate(() => {
        this.#socket?.disconnectClients()
        this.#onClosed()
      })
    }
  }
}
