// Mends: libp2p does not say how much of a stream is in memory and unread, and its readers keep their buffers
// private. So all that has arrived is counted here, until it is known to have been passed on.
// Leans on: a stream's `onData` and `readBufferLength`, and the relay removing its listener when a circuit begins.
import { RELAY_V2_HOP_CODEC, RELAY_V2_STOP_CODEC } from '@libp2p/circuit-relay-v2'
import type { Stream } from '@libp2p/interface'
import type { AbstractStream } from '@libp2p/utils'
import { LIMITS } from '../../protocol/limits.js'
import { CHUNK_COST } from '../backlog.js'
import { FrameFollower } from '../frame-follower.js'

const CIRCUIT_PROTOCOLS = [RELAY_V2_HOP_CODEC, RELAY_V2_STOP_CODEC]

type Data = Parameters<AbstractStream['onData']>[0]

const meters = new WeakMap<Stream, UnreadMeter>()

export function isGossip({ protocol }: Stream): boolean {
  return protocol.startsWith('/meshsub/')
}

export function unreadMeterOf(stream: Stream): UnreadMeter {
  return meters.get(stream) as UnreadMeter
}

export class UnreadMeter {
  /** Whether the stream carries a relayed connection, at one of its ends or at the relay. */
  isCircuit = false
  readonly #stream: Stream
  /** The chunks that are not wholly read, each with the offset of its end. */
  readonly #chunks: { end: number; cost: number }[] = []
  #frames: FrameFollower | undefined = new FrameFollower()
  #buffered: (() => number) | undefined
  #lastMemory: ArrayBufferLike | undefined
  #received = 0
  #cost = 0

  constructor(stream: AbstractStream, onCost: (bytes: number) => void) {
    this.#stream = stream
    meters.set(stream, this)
    const onData = stream.onData.bind(stream)
    stream.onData = (arrived): void => {
      const data = compacted(arrived)
      this.#forgetRead()
      for (const chunk of chunksOf(data)) onCost(this.#add(chunk))
      if (this.#frames?.isBroken) stream.abort(new Error("a frame's length never ends"))
      else if (this.#chunks.length > LIMITS.unreadChunks) stream.abort(new Error('too many small chunks'))
      else onData(data)
    }
    // A stream becomes a circuit when the reader of the relay request stops listening.
    const removeEventListener = stream.removeEventListener.bind(stream)
    stream.removeEventListener = (...[type, ...rest]: Parameters<typeof removeEventListener>): void => {
      removeEventListener(type, ...rest)
      if (type !== 'message' || !CIRCUIT_PROTOCOLS.includes(stream.protocol)) return
      this.isCircuit = true
      this.readRaw(() => 0)
    }
  }

  get heldBytes(): number {
    this.#forgetRead()
    return this.#cost
  }

  /** For a reader of length-prefixed frames that can say how many bytes it has yet to take. */
  readFrames(buffered: () => number): void {
    this.#buffered = buffered
  }

  /** The same, for a reader of anything else. */
  readRaw(buffered: () => number): void {
    this.#buffered = buffered
    this.#frames = undefined
  }

  #add(chunk: Uint8Array): number {
    const cost = CHUNK_COST + (chunk.buffer === this.#lastMemory ? 0 : chunk.buffer.byteLength)
    this.#lastMemory = chunk.buffer
    this.#frames?.follow(chunk)
    this.#received += chunk.length
    this.#chunks.push({ end: this.#received, cost })
    this.#cost += cost
    return cost
  }

  #forgetRead(): void {
    const buffered = this.#buffered?.() ?? (isGossip(this.#stream) ? this.#frames?.partial : undefined)
    if (buffered === undefined) return
    const read = this.#received - buffered - this.#stream.readBufferLength
    for (let [first] = this.#chunks; first && first.end <= read; [first] = this.#chunks) {
      this.#chunks.shift()
      this.#cost -= first.cost
    }
    if (this.#chunks.length === 0) this.#lastMemory = undefined
  }
}

function chunksOf(data: Data): Uint8Array[] {
  return data instanceof Uint8Array ? [data] : [...data]
}

/** Copies a small slice of a large buffer, since the slice would keep the whole buffer alive while it is unread. */
function compacted(data: Data): Data {
  const kept = chunksOf(data).reduce((sum, { buffer }) => sum + buffer.byteLength, 0)
  return kept > 4 * data.byteLength ? new Uint8Array(data.subarray()) : data
}
