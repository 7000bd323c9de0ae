// A stream as a program holds it. Credit and the end are agreed between the two programs, and the nodes
// between them only pass frames on. So a stream behaves the same whichever process runs the node.

import { Duplex } from 'node:stream'
import { Waiter } from '../../../core/async/waiter.js'
import { type ErrorReport, RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { FRAME, type Frame, type FrameTransport, frame } from './wire.js'

/** The credit that a data frame takes besides its length, so that tiny ones cannot fill the memory. */
const FRAME_COST = 256
const CREDIT_BYTES = 4

export class ByteStream extends Duplex {
  readonly peer: string
  readonly #transport: FrameTransport
  readonly #unread: Buffer[] = []
  #isWanted = false
  /** What the peer may still send, and what this side may. */
  #granted = 0
  #credit = 0
  /** Credit that reading has freed, and that the peer has not been given yet. */
  #freed: number = LIMITS.streamWindowBytes
  #hasPeerEnded = false
  #hasPeerReceived = false
  #failure: RookeryError | undefined
  readonly #changes = new Waiter()

  constructor(transport: FrameTransport, peer: string) {
    // With `autoDestroy`, a `for await` that reads to the end would also destroy the half that is still open.
    // With nothing read ahead, an error comes after all the bytes that arrived before it.
    super({ autoDestroy: false, readableHighWaterMark: 0 })
    this.peer = peer
    this.#transport = transport
    const closeIfDone = (): void => {
      if (this.readableEnded && this.writableFinished) this.destroy()
    }
    this.once('end', closeIfDone).once('finish', closeIfDone)
    this.#grant()
    void this.#listen()
  }

  override _read(): void {
    this.#isWanted = true
    this.#deliver()
  }

  override _write(chunk: Buffer, _: BufferEncoding, done: (error?: Error) => void): void {
    this.#settle(this.#send(chunk), done)
  }

  override _final(done: (error?: Error) => void): void {
    void this.#transport.send(frame(FRAME.end))
    const received = this.#until(() => this.#hasPeerReceived)
    this.#settle(received, done)
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#fail(new RookeryError('stream_aborted', 'The stream was destroyed.'))
    done(error)
  }

  async #send(chunk: Buffer): Promise<void> {
    for (let rest = chunk; rest.length > 0; ) {
      await this.#until(() => !this.#failure && this.#credit > FRAME_COST)
      const body = rest.subarray(0, Math.min(this.#credit - FRAME_COST, LIMITS.streamFrameBytes))
      this.#credit -= body.length + FRAME_COST
      rest = rest.subarray(body.length)
      await this.#transport.send({ type: FRAME.data, body })
    }
  }

  async #until(isReady: () => boolean): Promise<void> {
    await this.#changes.until(() => isReady() || this.#failure, Boolean)
    if (!isReady()) throw this.#failure
  }

  #settle(writing: Promise<void>, done: (error?: Error) => void): void {
    writing.then(
      () => done(),
      (error) => {
        this.destroy(error)
        done(error)
      },
    )
  }

  async #listen(): Promise<void> {
    for (let next = await this.#transport.read(); next; next = await this.#transport.read()) {
      if (!this.#failure) this.#take(next)
    }
    this.#fail(new RookeryError('not_running', 'The node stopped while the stream was open.'))
  }

  #take({ type, body }: Frame): void {
    const cost = body.length + FRAME_COST
    if (type === FRAME.data && body.length > 0 && cost <= this.#granted && !this.#hasPeerEnded) {
      this.#granted -= cost
      this.#unread.push(body)
    } else if (type === FRAME.credit && body.length === CREDIT_BYTES) {
      this.#credit += body.readUInt32BE()
    } else if (type === FRAME.end && !this.#hasPeerEnded) {
      this.#hasPeerEnded = true
      void this.#transport.send(frame(FRAME.received))
    } else if (type === FRAME.received && this.writableEnded) {
      this.#hasPeerReceived = true
    } else if (type === FRAME.abort) {
      const { code, message }: ErrorReport = JSON.parse(String(body))
      this.#fail(new RookeryError(code, message))
    } else {
      this.#fail(new RookeryError('stream_aborted', `${this.peer} broke the stream protocol.`))
    }
    this.#changes.notify()
    this.#deliver()
  }

  #deliver(): void {
    const body = this.#isWanted ? this.#unread.shift() : undefined
    if (body) {
      this.#isWanted = false
      this.#freed += body.length + FRAME_COST
      if (this.#freed >= LIMITS.streamWindowBytes / 4) this.#grant()
      this.push(body)
    } else if (this.#unread.length === 0) {
      if (this.#hasPeerEnded) this.push(null)
      else if (this.#failure && (this.#isWanted || this.readableLength === 0)) this.destroy(this.#failure)
    }
  }

  #grant(): void {
    const body = Buffer.alloc(CREDIT_BYTES)
    body.writeUInt32BE(this.#freed)
    this.#granted += this.#freed
    this.#freed = 0
    void this.#transport.send({ type: FRAME.credit, body })
  }

  /** A writer hears of it at once. A reader first gets what has arrived, and a clean end if that is among it. */
  #fail(failure: RookeryError): void {
    this.#failure ??= failure
    this.#transport.close()
    this.#changes.notify()
    if (!this.destroyed) this.#deliver()
  }
}
