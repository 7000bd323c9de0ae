import type { Stream } from '@libp2p/interface'
import { peerIdFromString } from '@libp2p/peer-id'
import { lpStream } from '@libp2p/utils'
import { LIMITS } from '../protocol/limits.js'
import type { Host } from './host.js'

/** A direct stream of length-prefixed frames. A read or write fails after a long silence. */
export interface Frames {
  readonly peer: string
  read(): Promise<Uint8Array>
  write(data: string | Uint8Array): Promise<void>
  abort(reason: Error): void
}

export interface StreamProtocol {
  id: string
  frameBytes: number
}

/** Rookery's own protocols, over Noise. A stream lives as long as the function that is given it. */
export class Streams {
  readonly #host: Host

  constructor(host: Host) {
    this.#host = host
  }

  async handle(protocol: StreamProtocol, serve: (frames: Frames) => Promise<void>): Promise<void> {
    await this.#host.handle(
      protocol.id,
      (stream, { remotePeer }) => converse(stream, remotePeer.toString(), protocol, serve),
      {
        maxInboundStreams: LIMITS.streamsPerProtocol,
        maxOutboundStreams: LIMITS.streamsPerProtocol,
        runOnLimitedConnection: true,
      },
    )
  }

  /** Talks to a peer that is connected. It never dials. */
  async open<Result>(
    peer: string,
    protocol: StreamProtocol,
    talk: (frames: Frames) => Promise<Result>,
  ): Promise<Result> {
    // The newest, because an older one may lead to a process that has died. A relayed one is the last resort.
    const open = this.#host.getConnections(peerIdFromString(peer)).filter(({ status }) => status === 'open')
    const connection = open.findLast(({ direct }) => direct) ?? open.at(-1)
    if (!connection) throw new Error(`${peer} is not connected`)
    const stream = await connection.newStream(protocol.id, {
      signal: AbortSignal.timeout(LIMITS.streamSilenceMs),
      runOnLimitedConnection: true,
    })
    return converse(stream, peer, protocol, talk)
  }
}

async function converse<Result>(
  stream: Stream,
  peer: string,
  { frameBytes }: StreamProtocol,
  talk: (frames: Frames) => Promise<Result>,
): Promise<Result> {
  const framed = lpStream(stream, { maxDataLength: frameBytes, maxBufferSize: 2 * frameBytes })
  const ended = new AbortController()
  const { signal } = ended
  const abort = (reason: Error): void => {
    ended.abort(reason)
    stream.abort(reason)
  }
  const silence = setTimeout(() => abort(new Error(`${peer} went silent`)), LIMITS.streamSilenceMs)
  try {
    const result = await talk({
      peer,
      abort,
      read: async () => {
        silence.refresh()
        return (await framed.read({ signal })).subarray()
      },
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
    clearTimeout(silence)
  }
}
