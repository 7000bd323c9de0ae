// Mends: Yamux bounds neither a frame nor the sum of its buffers, never gives up on a silent link, can throw
// where nothing catches it, and answers every frame with a window update.
// Leans on: the muxer's `decoder`, `send`, `onCreateStream` and `onRemoteStream`, on `writeBuffer` and `sendData`,
// and on a stream's `recvWindow`, `recvWindowCapacity` and `sendWindowUpdate`.
import { yamux } from '@chainsafe/libp2p-yamux'
import type { MessageStream, StreamMuxer, StreamMuxerFactory } from '@libp2p/interface'
import type { AbstractMessageStream, AbstractStream, AbstractStreamMuxer, SendResult } from '@libp2p/utils'
import { LIMITS } from '../../protocol/limits.js'
import { type Backlog, CHUNK_COST } from '../backlog.js'
import { UnreadMeter, unreadMeterOf } from './unread-meter.js'

const PING_MS = 30_000
const HEADER_BYTES = 12
/** An eighth of the window with which a stream starts. */
const WINDOW_UPDATE_BYTES = 32 * 1024

/** A `Uint8ArrayList`, with the array that its published interface leaves out. */
interface Chunks {
  byteLength: number
  bufs: unknown[]
  consume(bytes: number): void
}

type Yamux = Omit<AbstractStreamMuxer, 'onCreateStream'> & {
  decoder: { buffer: Chunks }
  onCreateStream(options: object): AbstractStream
}

interface YamuxStream extends AbstractStream {
  recvWindow: number
  recvWindowCapacity: number
  sendWindowUpdate(): void
}

/** Yamux, with the bounds that it lacks. */
export function muxer(backlog: Backlog): StreamMuxerFactory {
  const factory = yamux({
    maxEarlyStreams: LIMITS.streamsPerProtocol,
    maxInboundStreams: LIMITS.streamsPerConnection,
    maxOutboundStreams: LIMITS.streamsPerConnection,
    keepAliveInterval: PING_MS,
    streamOptions: { maxStreamWindowSize: LIMITS.muxerFrameBytes },
  })()
  return {
    protocol: factory.protocol,
    createStreamMuxer(connection): StreamMuxer {
      const made = factory.createStreamMuxer(connection)
      endWhenSilent(connection)
      catchFailedSends(made as unknown as Yamux, connection)
      boundFrames(made as unknown as Yamux, connection)
      meter(made as unknown as Yamux, connection as AbstractMessageStream, backlog)
      return made
    },
  }
}

/** Yamux pings, but waits for ever for the answer. */
function endWhenSilent(connection: MessageStream): void {
  const silence = setTimeout(() => connection.abort(new Error('the link went silent')), LIMITS.linkSilenceMs)
  connection.addEventListener('message', () => silence.refresh())
  connection.addEventListener('close', () => clearTimeout(silence))
}

/**
 * Yamux announces a new stream from a microtask, where nothing catches a failed write. So a stream
 * that is opened just as its connection ends, which happens with circuits, would end the process.
 */
function catchFailedSends(made: Yamux, connection: MessageStream): void {
  const send = made.send.bind(made)
  made.send = (data): boolean => {
    try {
      return send(data)
    } catch (error) {
      connection.abort(error as Error)
      return false
    }
  }
}

/** Yamux gathers a whole frame, of up to 4 GiB, before it asks whether that fits the window. */
function boundFrames({ decoder: { buffer } }: Yamux, connection: MessageStream): void {
  connection.addEventListener('message', () => {
    if (buffer.byteLength > HEADER_BYTES + LIMITS.muxerFrameBytes || buffer.bufs.length > LIMITS.unreadChunks)
      connection.abort(new Error('a frame is too large'))
  })
  connection.addEventListener('close', () => setImmediate(() => buffer.consume(buffer.byteLength)))
}

/** Counts all that the connection and its streams hold in memory towards the node's backlog. */
function meter(made: Yamux, connection: AbstractMessageStream, backlog: Backlog): void {
  const metered = (stream: AbstractStream): AbstractStream => {
    new UnreadMeter(stream, (bytes) => backlog.note(bytes))
    noteSends(stream, backlog)
    releaseReaders(stream)
    gatherWindowUpdates(stream as YamuxStream)
    return stream
  }
  const onCreateStream = made.onCreateStream.bind(made)
  const onRemoteStream = made.onRemoteStream.bind(made)
  made.onCreateStream = (options): AbstractStream => metered(onCreateStream(options))
  made.onRemoteStream = (stream): void => onRemoteStream(metered(stream))
  noteSends(connection, backlog)
  connection.addEventListener('message', ({ data }) => backlog.note(CHUNK_COST + data.byteLength))

  // A socket takes all that it is handed, and only then says that it is full.
  let inSocket = 0
  const sendData = connection.sendData.bind(connection)
  connection.sendData = (data): SendResult => {
    const result = sendData(data)
    inSocket = result.canSendMore ? 0 : result.sentBytes
    return result
  }
  connection.addEventListener('drain', () => {
    inSocket = 0
  })

  const holder = {
    abort: (reason: Error): void => connection.abort(reason),
    heldBytes: (): number =>
      made.streams.reduce(
        (sum, stream) => sum + heldBy(stream),
        inSocket + costOf(made.decoder.buffer) + costOf(unsentOf(connection)),
      ),
  }
  backlog.holders.add(holder)
  connection.addEventListener('close', () => backlog.holders.delete(holder))
}

/** libp2p's timers keep a stream alive for seconds after its end. Removing its listeners frees what they had buffered. */
function releaseReaders(stream: AbstractStream): void {
  const listen = stream.addEventListener.bind(stream)
  const forget = stream.removeEventListener.bind(stream)
  const added = new Map<unknown, Parameters<typeof listen>>()
  const release = (): void => {
    for (const listening of added.values()) forget(...(listening as Parameters<typeof forget>))
    added.clear()
  }
  stream.addEventListener = (...listening: Parameters<typeof listen>): void => {
    added.set(listening[1], listening)
    listen(...listening)
  }
  stream.removeEventListener = (...listening: Parameters<typeof forget>): void => {
    added.delete(listening[1])
    forget(...listening)
  }
  listen('close', () => setImmediate(() => stream.readableEnded && release()))
}

/** An update for each small message would double the packets, and the wake-ups at both ends. The first one opens the stream. */
function gatherWindowUpdates(stream: YamuxStream): void {
  const sendWindowUpdate = stream.sendWindowUpdate.bind(stream)
  let isFirst = true
  stream.sendWindowUpdate = (): void => {
    if (isFirst || stream.recvWindow - stream.recvWindowCapacity >= WINDOW_UPDATE_BYTES) sendWindowUpdate()
    isFirst = false
  }
}

function noteSends(stream: AbstractMessageStream, backlog: Backlog): void {
  const send = stream.send.bind(stream)
  stream.send = (data): boolean => {
    backlog.note(CHUNK_COST + data.byteLength)
    return send(data)
  }
}

/** A circuit's unsent bytes are left out. The relay bounds those by ending one circuit, not the whole connection. */
function heldBy(stream: AbstractStream): number {
  const { heldBytes, isCircuit } = unreadMeterOf(stream)
  return heldBytes + costOf(unsentOf(stream)) - (isCircuit ? stream.writeBufferLength : 0)
}

function unsentOf(stream: AbstractMessageStream): Chunks {
  return (stream as unknown as { writeBuffer: Chunks }).writeBuffer
}

function costOf({ byteLength, bufs }: Chunks): number {
  return byteLength + CHUNK_COST * bufs.length
}
