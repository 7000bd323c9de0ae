// The protocol's side of the server. It loads little, since clients give a server only seconds to answer `initialize`.
import { setImmediate } from 'node:timers/promises'
import type {
  CallToolResult,
  Tool as Declaration,
  InitializeResult,
} from '@modelcontextprotocol/sdk/types.js'
import { JsonRpcServer, RPC_ERRORS, RpcError, type RpcRequest } from '../control/json-rpc.js'
import { unlessLate } from '../core/async/deadline.js'
import { isRefusal, type Refusal } from '../protocol/errors.js'
import { isJsonObject, type JsonObject, parseExactJson } from '../protocol/json.js'
import { untilStopped } from '../runtime/signals.js'
import { failure } from './failure.js'
import { instructionsFor } from './instructions.js'
import type { McpOptions } from './options.js'

/** The newest first. Later versions have no `initialize`, and Claude Code pushes nothing under them. */
const PROTOCOL_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05', '2024-10-07'] as const
/** The tools load once the client has been greeted, or after this long if it says nothing. */
const GREETING_MS = 200
/** How long the calls that are under way may take once the input has closed. */
const PARTING_MS = 1000
const ROOTS_MS = 2000
/**
 * A client has parsed what its model wrote, and may have rounded it. The rest of a request is not signed,
 * and may hold the client's own 64-bit numbers.
 */
const ARGUMENTS = { path: ['params', 'arguments'], onlySafeIntegers: true }

/** The tools, with the node behind them. */
export interface Service {
  list(): Promise<Declaration[]>
  call(name: string, given: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult>
  /** Rejects if the node does not start, and the server should end with that error. */
  readonly started: Promise<unknown>
  close(): Promise<void>
}

/** What a service can ask of the client. */
export interface Client {
  /** The URLs of the folders that it works in, if it tells them. */
  roots(): Promise<string[]>
  /** Starts a turn of its model. Nothing says whether that has worked. */
  wake(content: string, unread: number): void
}

/**
 * Speaks MCP on standard input and output until the input closes.
 * @throws {RookeryError} if the node does not start.
 */
export function serveMcp(options: McpOptions): Promise<void> {
  return new McpServer(options).run()
}

class McpServer implements Client {
  readonly #options: McpOptions
  readonly #rpc: JsonRpcServer
  #service: Promise<Service> | undefined
  #onFailure: (error: unknown) => void = () => {}
  #hasRoots = false
  #onGreeted: () => void = () => {}
  readonly #greeted = new Promise<void>((resolve) => {
    this.#onGreeted = resolve
  })

  constructor(options: McpOptions) {
    this.#options = options
    this.#rpc = new JsonRpcServer({
      exactness: ARGUMENTS,
      onRequest: (request): Promise<object> => this.#answer(request),
      onNotification: ({ method, params }): void => {
        if (method === 'notifications/cancelled') this.#rpc.cancel(params.requestId)
        if (method === 'notifications/initialized') this.#onGreeted()
      },
      onUnreadable: (cause): void => options.node.onWarning?.(`Not understood: ${cause}`),
    })
  }

  async run(): Promise<void> {
    const failed = new Promise((resolve) => {
      this.#onFailure = resolve
    })
    const loading = setTimeout(() => this.#load(), GREETING_MS)
    await untilStopped(this.#rpc.serve(), failed)
    clearTimeout(loading)
    // A client may start a server only to ask for its version, and that should found no team.
    const service = await (this.#options.team ? this.#service : this.#load())
    try {
      await service?.started.catch(() => {})
      await setImmediate()
      await unlessLate(this.#rpc.untilAnswered(), PARTING_MS)
      await service?.started
    } finally {
      this.#rpc.close()
      await service?.close()
    }
  }

  async roots(): Promise<string[]> {
    if (!this.#hasRoots) return []
    const { result } = (await unlessLate(this.#rpc.ask('roots/list').response, ROOTS_MS)) ?? {}
    const roots = isJsonObject(result) && Array.isArray(result.roots) ? result.roots : []
    return roots.flatMap((root) => (isJsonObject(root) && typeof root.uri === 'string' ? root.uri : []))
  }

  wake(content: string, unread: number): void {
    void this.#greeted.then(() =>
      this.#rpc.notify('notifications/claude/channel', { content, meta: { unread: `${unread}` } }),
    )
  }

  #load(): Promise<Service> {
    const options = this.#options
    if (!this.#service) {
      this.#service = options.team
        ? import('./team/service.js').then(({ TeamService }) => new TeamService(options, this))
        : import('./home-service.js').then(({ HomeService }) => new HomeService(options, this))
      this.#service.then(({ started }) => started).catch(this.#onFailure)
    }
    return this.#service
  }

  async #answer(request: RpcRequest): Promise<object> {
    const { method, params } = request
    if (method === 'initialize') return this.#greet(params)
    if (method === 'ping') return {}
    if (method === 'tools/list') return { tools: await (await this.#load()).list() }
    if (method === 'tools/call') return this.#call(request)
    throw new RpcError(RPC_ERRORS.methodNotFound, 'Method not found')
  }

  #greet({ protocolVersion, capabilities }: JsonObject): InitializeResult {
    const { version, wake } = this.#options
    this.#hasRoots = isJsonObject(capabilities) && isJsonObject(capabilities.roots)
    return {
      protocolVersion: PROTOCOL_VERSIONS.find((known) => known === protocolVersion) ?? PROTOCOL_VERSIONS[0],
      capabilities: { tools: {}, ...(wake && { experimental: { 'claude/channel': {} } }) },
      serverInfo: { name: 'rookery', version },
      instructions: instructionsFor(this.#options),
    }
  }

  async #call({ params, line, signal }: RpcRequest): Promise<CallToolResult> {
    const given = line.loss ?? decodedArguments(params.arguments)
    if (isRefusal(given)) return failure(given.reason, given.message)
    if (typeof params.name !== 'string' || !isJsonObject(given.value))
      throw new RpcError(
        RPC_ERRORS.invalidParams,
        'A call needs the name of a tool, and an object as its arguments.',
      )
    return (await this.#load()).call(params.name, given.value, signal)
  }
}

/** Some clients pass on a model's arguments as the text that it wrote. */
function decodedArguments(given: unknown): { value: unknown } | Refusal {
  return typeof given === 'string'
    ? parseExactJson(Buffer.from(given.trim() || '{}'))
    : { value: given ?? {} }
}
