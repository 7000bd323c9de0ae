// A stream travels as frames, between nodes and over the control socket alike: a type, a 32-bit length, a body.

import type { Duplex } from 'node:stream'
import { Waiter } from '../../../core/async/waiter.js'
import { LIMITS } from '../../../protocol/limits.js'

const HEADER_BYTES = 5

export const FRAME = {
  /** The first frame in each direction, which requests, accepts or rejects the stream. */
  greeting: 0,
  data: 1,
  /** How much more its sender will take, in 32 bits. */
  credit: 2,
  /** Its sender will write no more. */
  end: 3,
  /** Its sender has all the data, and the `end`. */
  received: 4,
  abort: 5,
} as const

export interface Frame {
  type: number
  body: Buffer
}

export function frame(type: number, text = ''): Frame {
  return { type, body: Buffer.from(text) }
}

/** Whatever carries a stream's frames. No method rejects. */
export interface FrameTransport {
  /** Undefined once there are no more, for whatever reason. One call at a time. */
  read(): Promise<Frame | undefined>
  /** Resolves when the frame has left this process, or never will. */
  send(frame: Frame): Promise<void>
  /** Sends no more. The other side answers by closing too, so go on reading. */
  close(): void
}

/** Frames over a socket, or over anything like one. */
export class Wire implements FrameTransport {
  readonly #duplex: Duplex
  readonly #events = new Waiter()

  constructor(duplex: Duplex) {
    this.#duplex = duplex
    for (const event of ['readable', 'end', 'error', 'close']) duplex.on(event, () => this.#events.notify())
  }

  async read(mostBytes: number = LIMITS.streamFrameBytes): Promise<Frame | undefined> {
    const header = await this.#take(HEADER_BYTES)
    if (!header) return undefined
    const length = header.readUInt32BE(1)
    if (length > mostBytes) this.#duplex.destroy()
    const body = length === 0 ? Buffer.alloc(0) : await this.#take(length)
    return body && { type: header.readUInt8(0), body }
  }

  async send({ type, body }: Frame): Promise<void> {
    if (!this.#duplex.writable) return
    // A copy, since a writer may reuse its buffer as soon as its write is done.
    const bytes = Buffer.allocUnsafe(HEADER_BYTES + body.length)
    bytes.writeUInt8(type, 0)
    bytes.writeUInt32BE(body.length, 1)
    body.copy(bytes, HEADER_BYTES)
    await new Promise((resolve) => this.#duplex.write(bytes, resolve))
  }

  close(): void {
    this.#duplex.end()
  }

  async #take(length: number): Promise<Buffer | undefined> {
    const duplex = this.#duplex
    // `read` gives null while too little has arrived, and what is left once the stream has ended.
    const read = (): Buffer | null | undefined =>
      duplex.destroyed || duplex.readableEnded ? undefined : duplex.read(length)
    const bytes = await this.#events.until(read, (found) => found !== null)
    return bytes?.length === length ? bytes : undefined
  }
}
