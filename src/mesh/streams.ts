import type { Duplex } from 'node:stream'
import type { Stream } from '@libp2p/interface'
import { lpStream } from '@libp2p/utils'
import { varint } from 'multiformats'
import type { DuplexProtocol, Frames, StreamProtocol } from '../core/network.js'
import { LIMITS } from '../protocol/limits.js'
import { connectionsTo } from './connections.js'
import { duplexOf } from './duplex.js'
import type { Host } from './host.js'
import { unreadMeterOf } from './patches/unread-meter.js'

const HANDLING = {
  maxInboundStreams: LIMITS.streamsPerProtocol,
  maxOutboundStreams: LIMITS.streamsPerProtocol,
  runOnLimitedConnection: true,
}

/** Rookery's own protocols, over Noise. A stream of frames lives as long as the function that is given it. */
export class Streams {
  readonly #host: Host

  constructor(host: Host) {
    this.#host = host
  }

  async handle(protocol: StreamProtocol, serve: (frames: Frames) => Promise<void>): Promise<void> {
    await this.#host.handle(
      protocol.id,
      (stream, { remotePeer }) => runFramed(stream, remotePeer.toString(), protocol, serve),
      HANDLING,
    )
  }

  async handleDuplex(
    { id, unreadBytes }: DuplexProtocol,
    serve: (duplex: Duplex, peer: string) => Promise<void>,
  ): Promise<void> {
    await this.#host.handle(
      id,
      (stream, { remotePeer }) => serve(metered(stream, unreadBytes), remotePeer.toString()),
      HANDLING,
    )
  }

  /** Talks to a peer that is connected. It never dials. */
  async open<Result>(
    peer: string,
    protocol: StreamProtocol,
    talk: (frames: Frames) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    return runFramed(await this.#newStream(peer, protocol.id, signal), peer, protocol, talk, signal)
  }

  async openDuplex(peer: string, { id, unreadBytes }: DuplexProtocol, signal: AbortSignal): Promise<Duplex> {
    return metered(await this.#newStream(peer, id, signal), unreadBytes)
  }

  #newStream(peer: string, id: string, signal?: AbortSignal): Promise<Stream> {
    // The newest, because an older one may lead to a process that has died. A relayed one is the last resort.
    const open = connectionsTo(this.#host, peer)
    const connection =
      open.findLast(({ direct }) => direct) ??
      open.at(-1) ??
      this.#host.services.gatekeeper.connectionsTo(peer).at(-1)
    if (!connection) throw new Error(`${peer} is not connected`)
    // A timer of our own: `AbortSignal.any` lets a signal from `AbortSignal.timeout` be collected unfired.
    const late = new AbortController()
    const timer = setTimeout(() => late.abort(new Error(`${peer} went silent`)), LIMITS.streamSilenceMs)
    const either = signal ? AbortSignal.any([late.signal, signal]) : late.signal
    return connection
      .newStream(id, { signal: either, runOnLimitedConnection: true })
      .finally(() => clearTimeout(timer))
  }
}

function metered(stream: Stream, unreadBytes: number): Duplex {
  const duplex = duplexOf(stream, unreadBytes)
  unreadMeterOf(stream).readRaw(() => duplex.readableLength)
  return duplex
}

async function runFramed<Result>(
  stream: Stream,
  peer: string,
  { frameBytes, bufferBytes }: StreamProtocol,
  talk: (frames: Frames) => Promise<Result>,
  caller?: AbortSignal,
): Promise<Result> {
  const framed = lpStream(stream, { maxDataLength: frameBytes, maxBufferSize: bufferBytes ?? 2 * frameBytes })
  stream.maxWriteBufferLength = bufferBytes
  const ended = new AbortController()
  const { signal } = ended
  const abort = (reason: Error): void => {
    ended.abort(reason)
    stream.abort(reason)
  }
  const silence = setTimeout(() => abort(new Error(`${peer} went silent`)), LIMITS.streamSilenceMs)
  const giveUp = (): void => abort(caller?.reason)
  let unread = 0
  stream.addEventListener('message', ({ data }) => {
    unread += data.byteLength
  })
  unreadMeterOf(stream).readFrames(() => unread)
  const next = async (): ReturnType<typeof framed.read> => {
    silence.refresh()
    const frame = await framed.read({ signal })
    unread -= varint.encodingLength(frame.byteLength) + frame.byteLength
    return frame
  }
  caller?.addEventListener('abort', giveUp)
  try {
    const result = await talk({
      peer,
      abort,
      read: async () => (await next()).subarray(),
      readChunks: async () => [...(await next())],
      write: (data) => {
        silence.refresh()
        return framed.write(typeof data === 'string' ? Buffer.from(data) : data, { signal })
      },
    })
    await stream.close({ signal })
    return result
  } catch (error) {
    abort(error as Error)
    throw error
  } finally {
    // Closing ends only our half. A peer that keeps its own open is silent like any other.
    if (stream.status === 'open') stream.addEventListener('close', () => clearTimeout(silence))
    else clearTimeout(silence)
    caller?.removeEventListener('abort', giveUp)
  }
}
