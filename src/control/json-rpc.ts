// JSON-RPC 2.0 on standard input and output, one message a line. The MCP SDK has this too, but loading it takes ten times
// as long as starting Node, it hides the text of a request, and it leaves a malformed request unanswered.
import { messageOf } from '../protocol/errors.js'
import { isJsonObject, type JsonObject } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { splitLines } from './lines.js'

export const RPC_ERRORS = {
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
} as const

/** A cancellation may cross an answer, which the other side then drops. So a request can still be cancelled for this long. */
export const LATE_CANCEL_MS = 1000

export class RpcError extends Error {
  readonly code: number

  constructor(code: number, message: string) {
    super(message)
    this.code = code
  }
}

export interface RpcRequest {
  method: string
  params: JsonObject
  /** The request as it was written, for checks that parsing would defeat. */
  line: Buffer
  /** Aborts when the request is cancelled, or the server closes before answering. Its caller then never sees an answer. */
  signal: AbortSignal
}

export interface RpcHandler {
  onRequest(request: RpcRequest): unknown
  onNotification(method: string, params: JsonObject): void
  /** Hears of a line that cannot be answered. */
  onUnreadable(cause: string): void
}

type Id = string | number

export class JsonRpcServer {
  readonly #handler: RpcHandler
  readonly #underWay = new Map<unknown, { abort: AbortController; answered: Promise<void> }>()
  readonly #justAnswered = new Map<unknown, AbortController>()
  /** This side's own requests, by id. */
  readonly #asked = new Map<unknown, (result: unknown) => void>()
  #lastId = 0
  #isClosed = false

  constructor(handler: RpcHandler) {
    this.#handler = handler
  }

  /** Resolves when the input has ended. */
  async serve(): Promise<void> {
    try {
      for await (const lines of splitLines(process.stdin, LIMITS.toolRequestBytes)) {
        for (const line of lines) {
          if (!line) throw new Error(`a request has more than ${LIMITS.toolRequestBytes} bytes`)
          this.#receive(line)
        }
      }
    } catch (error) {
      if (!this.#isClosed) this.#handler.onUnreadable(messageOf(error))
    }
  }

  notify(method: string, params: object): void {
    void this.#send({ method, params })
  }

  /** Resolves to the other side's result, or to undefined if it answers with an error. */
  ask(method: string): Promise<unknown> {
    const id = ++this.#lastId
    void this.#send({ id, method })
    return new Promise((resolve) => this.#asked.set(id, resolve))
  }

  cancel(id: unknown): void {
    const abort = this.#underWay.get(id)?.abort ?? this.#justAnswered.get(id)
    abort?.abort()
  }

  async untilAnswered(): Promise<void> {
    await Promise.all([...this.#underWay.values()].map(({ answered }) => answered))
  }

  close(): void {
    this.#isClosed = true
    process.stdin.destroy()
    for (const { abort } of this.#underWay.values()) abort.abort()
  }

  #receive(line: Buffer): void {
    const text = new TextDecoder().decode(line)
    if (text.trim() === '') return
    let message: unknown
    try {
      message = JSON.parse(text)
    } catch (error) {
      return void this.#handler.onUnreadable(messageOf(error))
    }
    if (!Array.isArray(message)) this.#take(message, line)
    else for (const each of message) this.#refuse(each, 'Batches are not taken. Send one request a line.')
  }

  #take(message: unknown, line: Buffer): void {
    const {
      jsonrpc,
      id,
      method,
      params: given,
      result,
    } = isJsonObject(message) ? message : ({} as JsonObject)
    const params = paramsOf(given)
    if (method === undefined && this.#asked.has(id)) {
      this.#asked.get(id)?.(result)
      this.#asked.delete(id)
    } else if (jsonrpc !== '2.0' || typeof method !== 'string' || !params) {
      this.#refuse(message, 'This is no valid message of JSON-RPC 2.0.')
    } else if (isId(id)) {
      const abort = new AbortController()
      const answered = this.#answer(id, { method, params, line, signal: abort.signal })
      this.#underWay.set(id, { abort, answered: answered.finally(() => this.#forget(id, abort)) })
    } else this.#handler.onNotification(method, params)
  }

  async #answer(id: Id, request: RpcRequest): Promise<void> {
    let outcome: object
    try {
      outcome = { result: await this.#handler.onRequest(request) }
    } catch (error) {
      const code = error instanceof RpcError ? error.code : RPC_ERRORS.internal
      outcome = { error: { code, message: messageOf(error) } }
    }
    if (!request.signal.aborted) await this.#send({ id, ...outcome })
  }

  #forget(id: Id, abort: AbortController): void {
    this.#underWay.delete(id)
    this.#justAnswered.set(id, abort)
    setTimeout(() => this.#justAnswered.delete(id), LATE_CANCEL_MS).unref()
  }

  #refuse(message: unknown, cause: string): void {
    const id = isJsonObject(message) && 'method' in message ? message.id : undefined
    if (isId(id)) void this.#send({ id, error: { code: RPC_ERRORS.invalidRequest, message: cause } })
    else this.#handler.onUnreadable(cause)
  }

  #send(message: object): Promise<void> {
    const line = `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`
    return new Promise((resolve) => process.stdout.write(line, () => resolve()))
  }
}

function isId(id: unknown): id is Id {
  return typeof id === 'string' || typeof id === 'number'
}

/** Undefined unless they are named. Some clients write null, or an empty array, for what they leave out. */
function paramsOf(given: unknown): JsonObject | undefined {
  if (given === undefined || given === null || (Array.isArray(given) && given.length === 0)) return {}
  return isJsonObject(given) ? given : undefined
}
