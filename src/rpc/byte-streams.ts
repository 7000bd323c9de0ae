// The library's `streams` over JSON-RPC. A stream is known by a number, and its bytes travel as base64.
import { addAbortSignal } from 'node:stream'
import { finished } from 'node:stream/promises'
import { promisify } from 'node:util'
import { unlessAborted } from '../core/async/deadline.js'
import type { AgentStream, Streams } from '../features/transfer/library.js'
import { RookeryError } from '../protocol/errors.js'
import type { JsonObject } from '../protocol/json.js'
import type { Call } from './call.js'
import { bytesOf, type RpcMethod } from './methods.js'

/** It is not reset when the node restarts, so that an old number never names a new stream. */
let lastNumber = 0

export function streamMethods(streams: Streams): [string, RpcMethod][] {
  const open = new Map<unknown, AgentStream>()

  function adopt(stream: AgentStream): { stream: number; peer: string } {
    const number = ++lastNumber
    open.set(number, stream)
    // One that has failed is kept until the client destroys it, so that each later call can give the cause.
    stream.on('error', () => {}).once('close', () => stream.errored || open.delete(number))
    return { stream: number, peer: stream.peer }
  }

  function streamOf({ stream: number }: JsonObject): AgentStream {
    const stream = open.get(number)
    if (!stream) throw new RookeryError('not_found', `There is no open stream ${JSON.stringify(number)}.`)
    return stream
  }

  function writable(params: JsonObject): AgentStream {
    const stream = streamOf(params)
    if (stream.errored) throw stream.errored
    if (stream.writableEnded)
      throw new RookeryError('invalid_input', 'This side of the stream has been ended.')
    return stream
  }

  async function* accepted({ allow }: JsonObject, { signal }: Call): AsyncGenerator<object> {
    const listener = await streams.listen({ allow: allow as string[] })
    if (signal.aborted) return await listener.close()
    signal.addEventListener('abort', () => void listener.close())
    for await (const stream of listener) yield adopt(stream)
  }

  async function* chunks(params: JsonObject, { signal }: Call): AsyncGenerator<string> {
    try {
      const stream = addAbortSignal(signal, streamOf(params))
      for await (const chunk of stream.iterator({ destroyOnReturn: false })) yield chunk.toString('base64')
    } catch (error) {
      if (!signal.aborted) throw streamError(error)
    }
  }

  const methods: Record<string, RpcMethod> = {
    'streams.open': {
      params: ['agent', 'waitMs'],
      operation: 'streams.open',
      run: async ({ agent, waitMs }, { signal }) =>
        adopt(await streams.open(agent as string, { waitMs: waitMs as number, signal })),
    },
    'streams.listen': {
      params: ['allow', 'window'],
      operation: 'streams.listen',
      sends: 'items',
      run: (params, call) => call.sendAll(accepted(params, call)),
    },
    'streams.read': {
      params: ['stream', 'window'],
      required: ['stream'],
      sends: 'items',
      run: (params, call) => call.sendAll(chunks(params, call)),
    },
    'streams.write': {
      params: ['stream', 'data'],
      required: ['stream', 'data'],
      waitsForPeer: true,
      run(params, { signal }): Promise<unknown> {
        const stream = writable(params)
        const write = promisify<Uint8Array, void>(stream.write).bind(stream)
        return unlessAborted(write(bytesOf(params.data)).catch(rethrow), signal)
      },
    },
    'streams.end': {
      params: ['stream'],
      required: ['stream'],
      waitsForPeer: true,
      run: (params, { signal }) =>
        unlessAborted(finished(writable(params).end(), { readable: false }).catch(rethrow), signal),
    },
    'streams.destroy': {
      params: ['stream'],
      required: ['stream'],
      run(params): void {
        open.get(params.stream)?.destroy()
        open.delete(params.stream)
      },
    },
  }
  return Object.entries(methods)
}

/** Node has errors of its own for a stream that was destroyed on this side. */
function streamError(error: unknown): RookeryError {
  return error instanceof RookeryError
    ? error
    : new RookeryError('stream_aborted', 'The stream was destroyed.')
}

function rethrow(error: unknown): never {
  throw streamError(error)
}
