// JSON-RPC 2.0 on standard input and output, one message a line. The MCP SDK has this too, but loading it takes ten times
// as long as starting Node, it hides the text of a request, and it leaves a malformed request unanswered.
import { isUtf8 } from 'node:buffer'
import { once } from 'node:events'
import { isRefusal, messageOf, type Refusal } from '../protocol/errors.js'
import { isJsonObject, type Json, type JsonObject, parseExactJson } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { sendLine, splitLines } from './lines.js'

export const RPC_ERRORS = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  /** The method was understood, and has failed. */
  failed: -32000,
} as const

/** A cancellation may cross an answer, which the other side then drops. So a request can still be cancelled for this long. */
export const LATE_CANCEL_MS = 1000

export class RpcError extends Error {
  readonly code: number
  readonly data: object | undefined

  constructor(code: number, message: string, data?: object) {
    super(message)
    this.code = code
    this.data = data
  }
}

export type RpcId = string | number

/** The line that a message came in. The messages of a batch share one. */
export interface RpcLine {
  bytes: Buffer
  /** What parsing has changed, such as an integer that was rounded. */
  loss?: Refusal
}

export interface RpcNotification {
  method: string
  params: JsonObject
  line: RpcLine
}

export interface RpcRequest extends RpcNotification {
  id: RpcId
  /** Aborts at `cancel`, or if the server closes before answering. The other side then never sees an answer. */
  signal: AbortSignal
}

/** The other side's answer to `ask`. */
export interface RpcResponse {
  result?: Json
  error?: Json
  line: RpcLine
}

export interface RpcHandler {
  /** What counts as a line's `loss`. By default all of the line is checked. */
  exactness?: Parameters<typeof parseExactJson>[1]
  onRequest(request: RpcRequest): unknown
  onNotification(notification: RpcNotification): void
  /**
   * Hears of a line with no id to answer to. It is given by a protocol that has neither batches nor errors with a null id, as MCP
   * has not. A line that is too long then ends the input, since its sender would wait for ever.
   */
  onUnreadable?(cause: string): void
  /** The next line is not read before this resolves. */
  untilReady?(): Promise<unknown> | undefined
}

/** A response, or undefined if the message gets none. */
type Reply = Promise<object | undefined> | object | undefined

export class JsonRpcServer {
  readonly #handler: RpcHandler
  readonly #underWay = new Map<unknown, AbortController>()
  readonly #justAnswered = new Map<unknown, AbortController>()
  readonly #replying = new Set<Promise<void>>()
  /** This side's own requests, by id. */
  readonly #asked = new Map<unknown, (response: RpcResponse) => void>()
  #lastId = 0
  #isClosed = false

  constructor(handler: RpcHandler) {
    this.#handler = handler
  }

  /** Resolves when the input has ended. */
  async serve(): Promise<void> {
    const tooLong = `a request has more than ${LIMITS.toolRequestBytes} bytes`
    try {
      for await (const lines of splitLines(process.stdin, LIMITS.toolRequestBytes)) {
        for (const line of lines) {
          if (!line && this.#handler.onUnreadable) throw new Error(tooLong)
          const ready = this.#handler.untilReady?.()
          if (ready) await ready
          this.#reply(line ? this.#receive(line) : this.#refuse(null, RPC_ERRORS.invalidRequest, tooLong))
        }
        // Otherwise the answers to a client that reads none would fill the memory.
        if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain')
      }
    } catch (error) {
      if (!this.#isClosed) this.#handler.onUnreadable?.(messageOf(error))
    }
  }

  /** Resolves once the system has taken the line. */
  notify(method: string, params: object): Promise<void> {
    return send({ jsonrpc: '2.0', method, params })
  }

  ask(method: string, params?: object): { id: number; response: Promise<RpcResponse> } {
    const id = ++this.#lastId
    void send({ jsonrpc: '2.0', id, method, params })
    return { id, response: new Promise((resolve) => this.#asked.set(id, resolve)) }
  }

  cancel(id: unknown): void {
    const abort = this.#underWay.get(id) ?? this.#justAnswered.get(id)
    abort?.abort()
  }

  async untilAnswered(): Promise<void> {
    await Promise.all(this.#replying)
  }

  close(): void {
    this.#isClosed = true
    process.stdin.destroy()
    for (const abort of this.#underWay.values()) abort.abort()
  }

  #reply(reply: Reply): void {
    if (!reply) return
    const replying = Promise.resolve(reply)
      .then((response) => response && send(response))
      .finally(() => this.#replying.delete(replying))
    this.#replying.add(replying)
  }

  #receive(bytes: Buffer): Reply {
    const exact = parseExactJson(bytes, this.#handler.exactness)
    if (!isRefusal(exact)) return this.#takeAll(exact.value, { bytes })
    // The line is parsed again only to find whom to tell.
    const text = new TextDecoder().decode(bytes)
    if (text.trim() === '') return undefined
    let message: unknown
    try {
      message = JSON.parse(text)
    } catch (error) {
      const cause = isUtf8(bytes) ? messageOf(error) : 'This is not UTF-8 text.'
      return this.#refuse(null, RPC_ERRORS.parse, cause)
    }
    return this.#takeAll(message, { bytes, loss: exact })
  }

  #takeAll(message: unknown, line: RpcLine): Reply {
    return Array.isArray(message) ? this.#takeBatch(message, line) : this.#take(message, line)
  }

  #takeBatch(messages: unknown[], line: RpcLine): Reply {
    if (messages.length === 0 || messages.length > LIMITS.rpcCalls)
      return this.#refuse(null, RPC_ERRORS.invalidRequest, `A batch has 1 to ${LIMITS.rpcCalls} messages.`)
    if (this.#handler.onUnreadable) {
      const cause = 'Batches are not taken. Send one request a line.'
      for (const each of messages) this.#reply(this.#refuse(each, RPC_ERRORS.invalidRequest, cause))
      return undefined
    }
    return Promise.all(messages.map((each) => this.#take(each, line))).then((replies) =>
      replies.some(Boolean) ? replies.filter(Boolean) : undefined,
    )
  }

  #take(message: unknown, line: RpcLine): Reply {
    const { jsonrpc, id, method, params: given, result, error } = isJsonObject(message) ? message : NOTHING
    const params = paramsOf(given)
    if (method === undefined && this.#asked.has(id)) {
      this.#asked.get(id)?.({ result, error, line })
      this.#asked.delete(id)
      return undefined
    }
    const isValid = jsonrpc === '2.0' && typeof method === 'string' && (id === undefined || isId(id))
    if (isValid && Array.isArray(given) && !params)
      return this.#refuse(message, RPC_ERRORS.invalidParams, 'Give the parameters by name, in an object.')
    if (!isValid || !params)
      return this.#refuse(message, RPC_ERRORS.invalidRequest, 'This is no valid message of JSON-RPC 2.0.')
    if (id !== undefined) return this.#answer(id, { method, params, line })
    this.#handler.onNotification({ method, params, line })
    return undefined
  }

  async #answer(id: RpcId, request: RpcNotification): Promise<object | undefined> {
    const abort = new AbortController()
    this.#underWay.set(id, abort)
    try {
      const result = await this.#handler.onRequest({ ...request, id, signal: abort.signal })
      return abort.signal.aborted ? undefined : { jsonrpc: '2.0', id, result }
    } catch (error) {
      const { code, data } =
        error instanceof RpcError ? error : { code: RPC_ERRORS.internal, data: undefined }
      return abort.signal.aborted
        ? undefined
        : { jsonrpc: '2.0', id, error: { code, message: messageOf(error), data } }
    } finally {
      this.#forget(id, abort)
    }
  }

  #forget(id: RpcId, abort: AbortController): void {
    this.#underWay.delete(id)
    this.#justAnswered.set(id, abort)
    setTimeout(() => this.#justAnswered.delete(id), LATE_CANCEL_MS).unref()
  }

  #refuse(message: unknown, code: number, cause: string): Reply {
    const id = isJsonObject(message) && 'method' in message && isId(message.id) ? message.id : null
    if (id === null && this.#handler.onUnreadable) return void this.#handler.onUnreadable(cause)
    return { jsonrpc: '2.0', id, error: { code, message: cause } }
  }
}

const NOTHING: JsonObject = {}

function send(message: object): Promise<void> {
  return new Promise((resolve) => sendLine(process.stdout, JSON.stringify(message), resolve))
}

function isId(id: unknown): id is RpcId {
  return typeof id === 'string' || typeof id === 'number'
}

/** Undefined unless they are named. Some clients write null, or an empty array, for what they leave out. */
function paramsOf(given: unknown): JsonObject | undefined {
  if (given === undefined || given === null || (Array.isArray(given) && given.length === 0)) return {}
  return isJsonObject(given) ? given : undefined
}
