import { Duplex } from 'node:stream'
import { env } from '../../dist/core/env.js'
import type { DuplexProtocol, Frames, StreamProtocol, Streams } from '../../dist/core/network.js'
import { LIMITS } from '../../dist/protocol/limits.js'
import type { Connection } from './internet.js'
import type { SimulatedNetwork } from './network.js'

export class SimulatedStreams implements Streams {
  readonly #node: SimulatedNetwork
  readonly #handlers = new Map<string, (end: StreamEnd) => Promise<void>>()
  readonly #open = new Set<StreamEnd>()

  constructor(node: SimulatedNetwork) {
    this.#node = node
  }

  speaks(protocol: string): boolean {
    return this.#handlers.has(protocol)
  }

  async handle(protocol: StreamProtocol, serve: (frames: Frames) => Promise<void>): Promise<void> {
    this.#handlers.set(protocol.id, (end) => converse(end, protocol, serve))
  }

  async handleDuplex(
    { id }: DuplexProtocol,
    serve: (duplex: Duplex, peer: string) => Promise<void>,
  ): Promise<void> {
    this.#handlers.set(id, (end) => serve(duplexOf(end), end.peer))
  }

  async open<Result>(
    peer: string,
    protocol: StreamProtocol,
    talk: (frames: Frames) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    signal?.throwIfAborted()
    return converse(this.#newStream(peer, protocol.id), protocol, talk, signal)
  }

  async openDuplex(peer: string, { id }: DuplexProtocol): Promise<Duplex> {
    return duplexOf(this.#newStream(peer, id))
  }

  isInUse(connection: Connection): boolean {
    return [...this.#open].some((end) => end.connection === connection)
  }

  /** Fails the streams of a connection that has broken. */
  failAll(connection: Connection): void {
    for (const end of this.#open)
      if (end.connection === connection) end.fail(new Error('the connection closed'))
  }

  #newStream(peer: string, protocol: string): StreamEnd {
    const connection = this.#node.connections.get(peer) ?? this.#node.strangers.get(peer)
    if (!connection || !this.#node.allows(connection, protocol)) throw new Error(`${peer} is not connected`)
    const other = connection.otherEnd(this.#node).streams
    const near = new StreamEnd(this.#node, connection, this.#open, () => far)
    const far: StreamEnd = new StreamEnd(other.#node, connection, other.#open, () => near)
    this.#open.add(near)
    connection.send(this.#node, () => {
      other.#open.add(far)
      const handler = other.#node.allows(connection, protocol) ? other.#handlers.get(protocol) : undefined
      const serving = handler?.(far) ?? Promise.reject(new Error(`no handler for ${protocol}`))
      serving.catch((error) => far.abort(error))
    })
    return near
  }
}

/** One side of a stream. Its methods run in its own node's process. */
class StreamEnd {
  readonly connection: Connection
  readonly peer: string
  readonly #node: SimulatedNetwork
  readonly #open: Set<StreamEnd>
  readonly #other: () => StreamEnd
  /** Null stands for the end of the stream. */
  readonly #unread: (Uint8Array | null)[] = []
  #failure: Error | undefined
  #wake: () => void = () => {}

  constructor(node: SimulatedNetwork, connection: Connection, open: Set<StreamEnd>, other: () => StreamEnd) {
    this.connection = connection
    this.peer = connection.otherEnd(node).peerId
    this.#node = node
    this.#open = open
    this.#other = other
  }

  async read(): Promise<Uint8Array | null> {
    while (this.#unread.length === 0 && !this.#failure) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve
      })
    }
    if (this.#failure) throw this.#failure
    return this.#unread[0] === null ? null : (this.#unread.shift() as Uint8Array)
  }

  write(data: Uint8Array | null): void {
    if (this.#failure) throw this.#failure
    this.#node.internet.scheduler.record(data ?? '')
    this.connection.send(this.#node, () => {
      this.#other().#unread.push(data)
      this.#other().#wake()
    })
  }

  writeFrame(protocol: string, data: Buffer): void {
    this.write(data)
    this.#node.internet.onFrame({ from: this.#node.peerId, to: this.peer, protocol, data })
  }

  abort(reason: Error): void {
    if (!this.#failure)
      this.connection.send(this.#node, () => this.#other().fail(new Error('the stream was reset')))
    this.fail(reason)
  }

  /** Ends this side, without telling the other. */
  fail(reason: Error): void {
    this.#failure ??= reason
    if (this.#open.delete(this) && this.#node.strangers.has(this.peer)) this.#node.dropAdmittedStrangers()
    this.#wake()
  }
}

async function converse<Result>(
  end: StreamEnd,
  { id, frameBytes }: StreamProtocol,
  talk: (frames: Frames) => Promise<Result>,
  caller?: AbortSignal,
): Promise<Result> {
  const silence = env.setTimeout(
    () => end.abort(new Error(`${end.peer} went silent`)),
    LIMITS.streamSilenceMs,
  )
  const giveUp = (): void => end.abort(caller?.reason)
  const read = async (): Promise<Uint8Array> => {
    silence.refresh()
    const frame = await end.read()
    if (!frame) throw new Error('the stream ended early')
    if (frame.length > frameBytes) throw new Error('the frame is too long')
    return frame
  }
  caller?.addEventListener('abort', giveUp)
  try {
    const result = await talk({
      peer: end.peer,
      read,
      readChunks: async () => [await read()],
      async write(data): Promise<void> {
        silence.refresh()
        end.writeFrame(id, Buffer.from(data))
      },
      abort: (reason) => end.abort(reason),
    })
    end.write(null)
    end.fail(new Error('the stream is closed'))
    return result
  } catch (error) {
    end.abort(error as Error)
    throw error
  } finally {
    env.clearTimer(silence)
    caller?.removeEventListener('abort', giveUp)
  }
}

function duplexOf(end: StreamEnd): Duplex {
  const send = (data: Uint8Array | null, done: (error?: Error) => void): void => {
    Promise.resolve()
      .then(() => end.write(data))
      .then(() => done(), done)
  }
  return new Duplex({
    read(): void {
      end.read().then(
        (chunk) => this.push(chunk),
        (error) => this.destroy(error),
      )
    },
    write: (chunk, _, done) => send(Buffer.from(chunk), done),
    final: (done) => send(null, done),
    destroy(error, done): void {
      if (this.writableFinished && !error) end.fail(new Error('the stream is closed'))
      else end.abort(error ?? new Error('the stream was destroyed'))
      done(error)
    },
  })
}
