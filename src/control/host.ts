import { commandOn } from '../core/home/suggestion.js'
import type { Context, Servers } from '../core/operation.js'
import { Node } from '../node/node.js'
import type { StartOptions } from '../node/options.js'
import { asRookeryError, cancelled, codeOf, messageOf, RookeryError } from '../protocol/errors.js'
import { tryConnect } from './client.js'
import type { Attached, Link, StreamOperation } from './link.js'
import { type InputOf, type OperationName, perform, type ResultOf } from './operations.js'
import { ControlServer } from './server.js'

/** Runs a node in this process, and serves its control socket. */
export async function hostNode(
  home: string,
  options: StartOptions,
  serversOf: (link: Link) => Servers,
): Promise<Link> {
  const link = new HostLink(serversOf)
  let unreachable: unknown
  try {
    // If the socket cannot be used, the store's lock decides whether this node may replace it.
    const running = await tryConnect(home).catch((error) => {
      if (codeOf(error) === 'unreachable') unreachable = error
    })
    if (running) await refuseSecondNode(home, running)
    await link.start(home, options)
    return link
  } catch (error) {
    if (unreachable && codeOf(error) === 'already_running')
      throw new RookeryError('already_running', messageOf(unreachable))
    throw asRookeryError(error)
  }
}

async function refuseSecondNode(home: string, link: Link): Promise<never> {
  const { pid, agentId } = await link.call('status', {}).finally(() => link.close())
  throw new RookeryError(
    'already_running',
    `A node is already running in ${home}: ${agentId}, pid ${pid}. Stop it with ${commandOn(home, 'down')}, or choose another home.`,
  )
}

/** One operation under way. It is a class because V8 is slow to make an object literal that has a getter. */
class Call implements Context {
  readonly node: Node
  readonly servers: Servers
  readonly notify: Context['notify']
  readonly stop: Context['stop']
  readonly controller = new AbortController()

  constructor(node: Node, servers: Servers, notify: Context['notify'], stop: Context['stop']) {
    this.node = node
    this.servers = servers
    this.notify = notify
    this.stop = stop
  }

  /** Making a signal costs a fifth of a signature, and most operations never ask for one. */
  get signal(): AbortSignal {
    return this.controller.signal
  }
}

class HostLink implements Link {
  readonly closed: Promise<void>
  readonly #servers: Servers
  readonly #server = new ControlServer((...request) => this.#perform(...request))
  readonly #calls = new Set<Call>()
  /** Set before anything can call. */
  #node!: Node
  #closing: Promise<void> | undefined
  #onClosed: () => void = () => {}

  constructor(serversOf: (link: Link) => Servers) {
    this.#servers = serversOf(this)
    this.closed = new Promise((resolve) => {
      this.#onClosed = resolve
    })
  }

  async start(home: string, options: StartOptions): Promise<void> {
    const starting = Node.start(home, options, async (node, { metrics, http, httpOrigin }) => {
      this.#node = node
      if (metrics) await this.#servers.openMetrics(metrics)
      if (http) await this.#servers.openGateway(node, http, httpOrigin || undefined)
    })
    await starting.catch(async (error) => {
      await this.#servers.close()
      throw error
    })
    const warn = (message: string): void => this.#node.logger.warn(message)
    await this.#server.listen(home, warn).catch(async (error) => {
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
    return this.#perform(name, input, signal, onNotice) as Promise<ResultOf<Name>>
  }

  async attach<Name extends StreamOperation>(
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
  ): Promise<Attached> {
    const session = await this.call<StreamOperation>(name, input, signal)
    return { conduit: session, peer: session.peer }
  }

  close(): Promise<void> {
    this.#closing ??= this.#shutDown()
    return this.#closing
  }

  async #perform(
    name: string,
    input: unknown,
    callerSignal?: AbortSignal,
    notify: (notice: unknown) => void = () => {},
  ): Promise<unknown> {
    if (this.#closing) throw stopped()
    const call = new Call(this.#node, this.#servers, notify, () => this.close())
    const giveUp = (): void => call.controller.abort(cancelled())
    if (callerSignal?.aborted) giveUp()
    callerSignal?.addEventListener('abort', giveUp)
    this.#calls.add(call)
    try {
      return await perform(name, input, call)
    } catch (error) {
      // A read that is under way has the store closed beneath it.
      throw this.#closing && codeOf(error) === 'internal' ? stopped() : error
    } finally {
      callerSignal?.removeEventListener('abort', giveUp)
      this.#calls.delete(call)
    }
  }

  /** The socket goes before the store's lock does, so that it is never a successor's that is removed. */
  async #shutDown(): Promise<void> {
    this.#server.stopListening()
    const reason = stopped()
    for (const { controller } of this.#calls) controller.abort(reason)
    await this.#servers.close()
    try {
      await this.#node.close()
    } finally {
      // After the reply to `stop` has been written.
      setImmediate(() => {
        this.#server.disconnectClients()
        this.#onClosed()
      })
    }
  }
}

function stopped(): RookeryError {
  return new RookeryError('not_running', 'The node has stopped.')
}
