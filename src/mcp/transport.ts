// MCP's stdio transport. The SDK's own parses a call's arguments before anything can check their text, and
// gives no answer to a request that it finds malformed, which leaves the client waiting.
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import {
  ErrorCode,
  isJSONRPCRequest,
  type JSONRPCMessage,
  JSONRPCMessageSchema,
  type RequestId,
} from '@modelcontextprotocol/sdk/types.js'
import { splitLines } from '../control/lines.js'
import { isRefusal, type Refusal } from '../protocol/errors.js'
import { isJsonObject, type JsonObject, parseExactJson } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { failure } from './tool.js'

/**
 * A client has parsed what its model wrote, and may have rounded it. The rest of a request is not signed,
 * and may hold the client's own 64-bit numbers.
 */
const ARGUMENTS = { path: ['params', 'arguments'], onlySafeIntegers: true }

export class LineTransport implements Transport {
  onmessage?: Transport['onmessage']
  onerror?: Transport['onerror']
  onclose?: Transport['onclose']
  /** Resolves when the input has ended. It is set by `start`. */
  ended!: Promise<void>
  #isClosed = false

  async start(): Promise<void> {
    this.ended = this.#read().catch((error) => {
      if (!this.#isClosed) this.onerror?.(error)
    })
  }

  send(message: JSONRPCMessage): Promise<void> {
    return new Promise((resolve) => process.stdout.write(`${JSON.stringify(message)}\n`, () => resolve()))
  }

  async close(): Promise<void> {
    this.#isClosed = true
    process.stdin.destroy()
    this.onclose?.()
  }

  async #read(): Promise<void> {
    for await (const lines of splitLines(process.stdin, LIMITS.toolRequestBytes)) {
      for (const line of lines) {
        if (!line) throw new Error(`a request has more than ${LIMITS.toolRequestBytes} bytes`)
        await this.#receive(line).catch((error) => this.onerror?.(error))
      }
    }
  }

  async #receive(line: Buffer): Promise<void> {
    const exact = parseExactJson(line, ARGUMENTS)
    // A line that is refused is parsed again leniently, to find the id of the request to answer.
    const value: unknown = isRefusal(exact) ? JSON.parse(String(line)) : exact.value
    if (Array.isArray(value)) {
      for (const each of value) await this.#refuse(each, 'Batches are not taken. Send one request a line.')
      return
    }
    const message = isJsonObject(value) ? { ...value, ...paramsOf(value) } : value
    const { data } = JSONRPCMessageSchema.safeParse(message)
    if (!data) return this.#refuse(value, 'This is no valid message of JSON-RPC 2.0.')
    if (isJSONRPCRequest(data) && data.method === 'tools/call' && data.params) {
      const json = isRefusal(exact) ? exact : decodedArguments(data.params.arguments)
      if (isRefusal(json))
        return this.send({ jsonrpc: '2.0', id: data.id, result: failure(json.reason, json.message) })
      data.params.arguments = json.value
    }
    this.onmessage?.(data)
  }

  async #refuse(message: unknown, cause: string): Promise<void> {
    const id = requestIdOf(message)
    if (id === undefined) return this.onerror?.(new Error(cause))
    await this.send({ jsonrpc: '2.0', id, error: { code: ErrorCode.InvalidRequest, message: cause } })
  }
}

/** Undefined unless the message awaits an answer. */
function requestIdOf(message: unknown): RequestId | undefined {
  const id = isJsonObject(message) && 'method' in message ? message.id : undefined
  return typeof id === 'string' || typeof id === 'number' ? id : undefined
}

/** Some clients write null, or an empty array, for what they leave out. */
function paramsOf({ params }: JsonObject): { params?: unknown } {
  if (params === null || (Array.isArray(params) && params.length === 0)) return { params: undefined }
  if (!isJsonObject(params)) return {}
  return { params: Object.fromEntries(Object.entries(params).filter(([, member]) => member !== null)) }
}

/** Some pass on a model's arguments as the text that it wrote. */
function decodedArguments(given: unknown): { value: unknown } | Refusal {
  return typeof given === 'string' ? parseExactJson(Buffer.from(given.trim() || '{}')) : { value: given }
}
