// `rookery rpc`: the library for programs in any language. It has no rules of its own, and calls the library for everything.
import { closest } from 'fastest-levenshtein'
import {
  JsonRpcServer,
  RPC_ERRORS,
  RpcError,
  type RpcId,
  type RpcLine,
  type RpcNotification,
} from '../control/json-rpc.js'
import { nodeOver } from '../control/library.js'
import type { Link } from '../control/link.js'
import { unlessLate } from '../core/async/deadline.js'
import type { RookeryNode } from '../node/library.js'
import { type ErrorCode, messageOf, RookeryError, reportOf } from '../protocol/errors.js'
import type { Json, JsonObject } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import type { Warn } from '../protocol/unknown-options.js'
import type { Connection } from '../runtime/node-connection.js'
import { untilStopped } from '../runtime/signals.js'
import { streamMethods } from './byte-streams.js'
import { Call } from './call.js'
import { Load } from './load.js'
import { methodsOf, type RpcMethod } from './methods.js'
import { Runs } from './runs.js'

/** How long cancelled calls may take to end, once the process has been told to stop. */
const PARTING_MS = 2000
const QUOTED_LENGTH = 80

const RPC_CODES: Partial<Record<ErrorCode, number>> = {
  invalid_input: RPC_ERRORS.invalidParams,
  internal: RPC_ERRORS.internal,
}

export interface RpcOptions {
  warn: Warn
  /** Aborts when nobody reads the output any more. */
  outputClosed: AbortSignal
}

interface Attachment {
  node: RookeryNode
  methods: Map<string, RpcMethod>
}

export class RpcServer {
  readonly #connection: Connection
  readonly #options: RpcOptions
  readonly #rpc: JsonRpcServer
  readonly #runs: Runs
  /** A notification is filed under its own `Call`, as it has no id. */
  readonly #calls = new Map<unknown, { call: Call; needsClient: boolean }>()
  /** Calls that end soon by themselves. While there are too many, no more lines are read. */
  readonly #short = new Load()
  /** Calls that may last until they are cancelled. Lines must still be read for that, so one too many is refused. */
  readonly #long = new Load()
  #attaching: Promise<Attachment> | undefined
  #attached: Attachment | undefined
  #lastLine: RpcLine | undefined

  constructor(connection: Connection, options: RpcOptions) {
    this.#connection = connection
    this.#options = options
    this.#rpc = new JsonRpcServer({
      onRequest: (request): Promise<unknown> => this.#answer(request, request.id).catch(rethrow),
      onNotification: (notification): void =>
        void this.#answer(notification).catch((error) => options.warn(messageOf(error))),
      untilReady: (): Promise<unknown> | undefined => {
        // So the calls begin in the order of their lines, and none has to be held while the node starts.
        if (this.#attaching && !this.#attached) return this.#attaching.catch(() => {})
        return this.#short.isFull ? this.#short.untilRoom() : undefined
      },
    })
    this.#runs = new Runs(this.#rpc)
  }

  /**
   * Serves until the input ends, and the calls are answered.
   * @throws {RookeryError} if no node could be reached or started at first.
   */
  async run(): Promise<void> {
    const { outputClosed } = this.#options
    const first = this.#attach()
    first.catch(() => {})
    const served = this.#rpc.serve().then(async () => {
      await this.#attaching?.catch(() => {})
      await this.#finish((needsClient) => needsClient)
    })
    await untilStopped(served, new Promise((resolve) => outputClosed.addEventListener('abort', resolve)))
    await unlessLate(
      this.#finish(() => true),
      PARTING_MS,
    )
    this.#rpc.close()
    await this.#attached?.node.close()
    await this.#connection.close()
    await first
  }

  async #finish(isCancelled: (needsClient: boolean) => boolean): Promise<void> {
    for (const { call, needsClient } of this.#calls.values()) if (isCancelled(needsClient)) call.cancel()
    this.#runs.end()
    await Promise.all([this.#short.untilIdle(), this.#long.untilIdle(), this.#rpc.untilAnswered()])
  }

  /** After the node has stopped, the next call finds or starts another. */
  #attach(): Promise<Attachment> {
    const forget = (): void => {
      this.#attaching = this.#attached = undefined
    }
    const attach = async (link: Link): Promise<Attachment> => {
      const node = await nodeOver(link, this.#options.warn)
      void link.closed.then(forget)
      this.#attached = { node, methods: new Map([...methodsOf(node), ...streamMethods(node.streams)]) }
      return this.#attached
    }
    if (!this.#attaching) {
      this.#attaching = this.#connection.link().then(attach)
      this.#attaching.catch(forget)
    }
    return this.#attaching
  }

  async #answer({ method: name, params, line }: RpcNotification, id?: RpcId): Promise<unknown> {
    // The requests of a batch share their line, so it is counted for the first.
    const bytes = line === this.#lastLine ? 0 : line.bytes.length
    this.#lastLine = line
    // Other languages have integers that JavaScript would round, and then sign.
    if (line.loss) throw new RookeryError('invalid_input', line.loss.message)
    if (name.startsWith('rpc.')) return (await this.#control(name, params)) ?? null
    const { methods } = this.#attached ?? (await this.#attach())
    const method = methods.get(name)
    if (!method) throw noSuchMethod(name, [...methods.keys()])
    checkParams(name, method, params)
    if (id === undefined && method.sends) throw new RookeryError('invalid_input', `${name} needs an id.`)
    if (this.#calls.has(id))
      throw new RpcError(RPC_ERRORS.invalidRequest, 'Another call that is under way has this id.')

    const isLong = method.sends || method.waitsForPeer || 'waitMs' in params
    if (isLong && this.#long.isFull) {
      const message = `At most ${LIMITS.rpcCalls} calls, of ${LIMITS.rpcBytes} bytes in all, can wait or stream at once.`
      throw new RookeryError('limit_exceeded', message)
    }
    const call = new Call(
      id,
      'window' in params ? countIn(params, 'window') : Infinity,
      this.#rpc,
      this.#runs,
    )
    const needsClient = method.sends !== undefined || (method.takesLease === true && 'waitMs' in params)
    this.#calls.set(id ?? call, { call, needsClient })
    try {
      const load = isLong ? this.#long : this.#short
      return await load.count(bytes, async () => (await method.run(params, call)) ?? null)
    } finally {
      this.#calls.delete(id ?? call)
    }
  }

  /** A call or run that has just ended is no fault, since the messages may have crossed. */
  async #control(name: string, params: JsonObject): Promise<unknown> {
    const { call } = this.#calls.get(params.call) ?? {}
    if (name === 'rpc.cancel') return call?.cancel()
    if (name === 'rpc.ack') return call?.acknowledge(countIn(params, 'count'))
    if (name === 'rpc.progress') return this.#runs.report(params.run, params.progress)
    if (name === 'rpc.discover') return (await import('./schema.js')).openRpcDocument()
    throw noSuchMethod(name, ['rpc.cancel', 'rpc.ack', 'rpc.progress', 'rpc.discover'])
  }
}

function checkParams(name: string, { params: known, required = [] }: RpcMethod, given: JsonObject): void {
  const unknown = known && Object.keys(given).find((param) => !known.includes(param))
  if (unknown !== undefined) {
    const message = `${name} has no parameter ${quoted(unknown)}. It has ${known?.join(', ') || 'none'}.`
    throw new RookeryError('invalid_input', message)
  }
  const missing = required.find((param) => !(param in given))
  if (missing) throw new RookeryError('invalid_input', `${missing}: missing`)
}

function countIn(params: JsonObject, name: string): number {
  const count: Json | undefined = params[name]
  if (typeof count === 'number' && Number.isInteger(count) && count > 0) return count
  throw new RookeryError('invalid_input', `${name}: expected a whole number from 1`)
}

function noSuchMethod(name: string, names: string[]): RpcError {
  const nearest = closest(name.slice(0, QUOTED_LENGTH), names)
  const message = `There is no method ${quoted(name)}. The nearest is ${nearest}, and rpc.discover lists them all.`
  return new RpcError(RPC_ERRORS.methodNotFound, message, { code: 'invalid_input' })
}

function quoted(name: string): string {
  return JSON.stringify(name.slice(0, QUOTED_LENGTH))
}

function rethrow(error: unknown): never {
  if (error instanceof RpcError) throw error
  const { code, message } = reportOf(error)
  throw new RpcError(RPC_CODES[code] ?? RPC_ERRORS.failed, message, { code })
}
