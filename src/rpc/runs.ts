// Where the library takes a function, as `tasks.work` does, the client runs it. The server asks for that with `rpc.run`.
import type { JsonRpcServer, RpcResponse } from '../control/json-rpc.js'
import { isRefusal, RookeryError, reportOf } from '../protocol/errors.js'
import { isJsonObject, type Json, parseExactJson } from '../protocol/json.js'

interface Run {
  progress: ((value: unknown) => unknown) | undefined
  fail(error: Error): void
}

export class Runs {
  readonly #rpc: JsonRpcServer
  readonly #underWay = new Map<unknown, Run>()
  #hasClientGone = false

  constructor(rpc: JsonRpcServer) {
    this.#rpc = rpc
  }

  /** Resolves to the client's result, or rejects with its error. The client is told when `signal` aborts. */
  async run(params: object, signal: AbortSignal, progress?: Run['progress']): Promise<Json | undefined> {
    if (this.#hasClientGone) throw clientGone()
    const { id, response } = this.#rpc.ask('rpc.run', params)
    const tell = (): void => void this.#rpc.notify('rpc.abort', { run: id, ...reportOf(signal.reason) })
    if (signal.aborted) tell()
    signal.addEventListener('abort', tell)
    try {
      const answer = await new Promise<RpcResponse>((resolve, fail) => {
        this.#underWay.set(id, { progress, fail })
        void response.then(resolve)
      })
      // JSON has only null for a handler that returns nothing.
      return resultOf(answer) ?? undefined
    } finally {
      signal.removeEventListener('abort', tell)
      this.#underWay.delete(id)
    }
  }

  async report(id: unknown, progress: unknown): Promise<void> {
    await this.#underWay.get(id)?.progress?.(progress)
  }

  /** No more answers can come. */
  end(): void {
    this.#hasClientGone = true
    for (const { fail } of this.#underWay.values()) fail(clientGone())
  }
}

function clientGone(): RookeryError {
  return new RookeryError('cancelled', 'The client ended before its handler had answered.')
}

function resultOf({ result, error, line }: RpcResponse): Json | undefined {
  if (error !== undefined && error !== null) {
    const { message, data } = isJsonObject(error) ? error : { message: error, data: null }
    const failure = new RookeryError(
      'task_failed',
      typeof message === 'string' ? message : JSON.stringify(error),
    )
    throw Object.assign(failure, { retry: isJsonObject(data) ? data.retry : undefined })
  }
  // A loss elsewhere in the line does the result no harm.
  const exact = line.loss && parseExactJson(line.bytes, { path: ['result'] })
  if (exact && isRefusal(exact)) throw new RookeryError(exact.reason, `The result: ${exact.message}`)
  return result
}
