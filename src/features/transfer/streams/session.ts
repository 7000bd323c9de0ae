import type { Duplex } from 'node:stream'
import { env } from '../../../core/env.js'
import { type MailRefusal, refuse } from '../../../protocol/alf/refusal.js'
import { type ErrorReport, isRefusal } from '../../../protocol/errors.js'
import type { JsonObject } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import {
  type Control,
  type ControlKind,
  type Ends,
  signControl,
  verifyControl,
} from '../../../protocol/stream-control.js'
import { FRAME, type Frame, type FrameTransport, frame, Wire } from './wire.js'

/**
 * A node's end of a stream with a peer. It signs and verifies the control messages, and passes the other
 * frames as they are. The last frame that it gives is an `abort`, whose body is this node's own report.
 */
export class Session implements FrameTransport {
  readonly peer: string
  /** The content of the peer's greeting, once that has come. */
  greeted: JsonObject = {}
  readonly #duplex: Duplex
  readonly #wire: Wire
  readonly #ends: Ends
  readonly #sentTypes = new Set<number>()
  #isOpen = false
  #closedBecause: ErrorReport | undefined
  #hasReported = false

  constructor(duplex: Duplex, ends: Ends) {
    this.peer = ends.peer
    this.#duplex = duplex
    this.#wire = new Wire(duplex)
    this.#ends = ends
  }

  greet(kind: Exclude<ControlKind, 'close'>, content: JsonObject): void {
    const { id, wire } = signControl(kind, content, this.#ends, env.now())
    if (kind === 'open') this.#ends.streamId = id
    this.#isOpen = kind !== 'reject'
    void this.#wire.send(frame(FRAME.greeting, wire))
  }

  /** The peer's first message. Undefined if it leaves or stays silent. */
  async greeting(): Promise<Control | MailRefusal | undefined> {
    const silence = env.setTimeout(() => this.#duplex.destroy(), LIMITS.streamSilenceMs)
    const first = await this.#wire.read(LIMITS.streamGreetingBytes)
    env.clearTimer(silence)
    if (!first) return undefined
    if (first.type !== FRAME.greeting) return refuse('malformed', 'the first frame is not a greeting')
    const control = verifyControl(String(first.body), this.#ends)
    if (isRefusal(control)) return control
    this.#ends.streamId ??= control.id
    this.greeted = control.content
    return control
  }

  async read(): Promise<Frame | undefined> {
    if (this.#hasReported) return undefined
    const next = this.#closedBecause ? undefined : await this.#wire.read()
    if (!next) return this.#report(`The connection to ${this.peer} was lost.`)
    if (next.type !== FRAME.end && next.type !== FRAME.abort) return next
    const control = verifyControl(String(next.body), this.#ends)
    if (isRefusal(control) || control.kind !== 'close')
      return this.#report(`${this.peer} ended the stream with no valid close message.`)
    return next.type === FRAME.end ? frame(FRAME.end) : this.#report(`${this.peer} aborted the stream.`)
  }

  send(next: Frame): Promise<void> {
    this.#sentTypes.add(next.type)
    return this.#wire.send(next.type === FRAME.end ? this.#closing(FRAME.end, 'end') : next)
  }

  /** Unless both directions have ended, this aborts the stream. The peer is never told why. */
  close(because: ErrorReport = { code: 'stream_aborted', message: 'The stream was closed.' }): void {
    if (this.#closedBecause) return
    this.#closedBecause = because
    const hasEnded = this.#sentTypes.has(FRAME.end) && this.#sentTypes.has(FRAME.received)
    if (this.#isOpen && !hasEnded) void this.#wire.send(this.#closing(FRAME.abort, 'abort'))
    // What was sent comes before the reset, and the peer's side of the mesh hands all of that on.
    const destroy = (): void => {
      env.clearTimer(silence)
      this.#duplex.destroy()
    }
    const silence = env.setTimeout(destroy, LIMITS.streamSilenceMs).unref()
    this.#duplex.end(destroy)
  }

  #closing(type: number, reason: 'end' | 'abort'): Frame {
    return frame(type, signControl('close', { reason }, this.#ends, env.now()).wire)
  }

  #report(message: string): Frame {
    this.#hasReported = true
    this.close({ code: 'stream_aborted', message })
    return frame(FRAME.abort, JSON.stringify(this.#closedBecause))
  }
}
