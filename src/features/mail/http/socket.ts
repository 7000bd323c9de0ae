// One WebSocket that carries mail, past its handshake. ALF gives frames no acknowledgement, so a pong
// stands for one: it is sent only when all the frames before the ping are dealt with.
import { EventEmitter, once } from 'node:events'
import type { WebSocket } from 'ws'
import { within } from '../../../core/async/deadline.js'
import { Mutex } from '../../../core/async/mutex.js'
import { env } from '../../../core/env.js'
import { CLOSE, challenge, isChallenge, meetChallenge, proofIn } from '../../../protocol/alf/handshake.js'
import { parseMessage, type Received } from '../../../protocol/alf/message.js'
import { isPassing } from '../../../protocol/alf/refusal.js'
import { isSigned } from '../../../protocol/alf/sealing.js'
import { isRefusal } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { MailParts } from '../parts.js'
import type { Caller } from './addresses.js'

export interface Remote extends Caller {
  /** Undefined if an open server let it in unnamed. */
  did?: string
  /** This node dialled it. */
  isDialled: boolean
  /** This node chose it as its relay, so it may bring other agents' mail. */
  isRelay?: boolean
  /** Resolves to true if the message was a request for an alias, and has been granted. */
  register?(received: Received): Promise<boolean>
}

type Parts = Pick<MailParts, 'key' | 'alfNetwork' | 'dispatcher'>

export class MailSocket {
  /** Whether the other end is known to hold its DID's key. */
  isProven: boolean
  /** Whether it takes other agents' messages as they are. */
  takesRelayed = false
  /** The digests of the messages that it was sent before it proved its key. */
  readonly shown = new Set<string>()
  readonly closed: Promise<void>
  readonly #socket: WebSocket
  readonly #remote: Remote
  readonly #parts: Parts
  readonly #mutex = new Mutex()
  readonly #pongs = new EventEmitter()
  readonly #gone = new AbortController()
  #waiting = 0
  #challengeId: string | undefined
  #isRefusing = false
  onProven: () => void = () => {}

  constructor(socket: WebSocket, remote: Remote, parts: Parts) {
    this.#socket = socket
    this.#remote = remote
    this.#parts = parts
    this.isProven = remote.isDialled
    socket.on('message', (data, isBinary) => isBinary || this.take(String(data)))
    socket.on('ping', (data) => this.#enqueue(() => socket.pong(data)))
    socket.on('pong', (data) => this.#enqueue(() => this.#pongs.emit(`#${data}`)))
    const keepAlive = env.setInterval(() => this.send([]).catch(() => {}), LIMITS.streamSilenceMs)
    this.closed = new Promise((resolve) => {
      socket.once('close', () => {
        env.clearTimer(keepAlive)
        this.#gone.abort(new Error('the socket has closed'))
        resolve()
      })
    })
  }

  /** Resolves once the other end has read them. If it does not say so in time, the socket is ended. */
  async send(wires: string[]): Promise<void> {
    const token = env.randomUUID()
    const isLarge = wires.some(({ length }) => length > LIMITS.mailBatchBytes)
    try {
      for (const wire of wires) this.#socket.send(wire)
      this.#socket.ping(token)
      await within(isLarge ? LIMITS.mailBodyMs : LIMITS.streamSilenceMs, this.#gone.signal, (signal) =>
        once(this.#pongs, `#${token}`, { signal }),
      )
    } catch (error) {
      this.#socket.terminate()
      throw error
    }
  }

  /** Asks once for proof. A client that answers by itself has done so when this resolves. */
  async challenge(): Promise<void> {
    if (this.isProven || this.#challengeId || !this.#remote.did) return
    const { id, wire } = challenge(this.#parts.key, this.#remote.did, this.#parts.alfNetwork, env.now())
    this.#challengeId = id
    await this.send([wire])
  }

  take(frame: string): void {
    this.#enqueue(() => this.#take(frame))
  }

  /** What has come and is not yet stored gets no pong, so its sender tries again. */
  close(code: number, reason?: string): void {
    this.#isRefusing = true
    this.#socket.close(code, reason)
  }

  /** Runs work in the order of the frames. The socket is paused until the queue is empty. */
  #enqueue(work: () => unknown): void {
    if (this.#waiting++ === 0) this.#socket.pause()
    this.#mutex
      .run(async () => this.#isRefusing || work())
      .catch(() => this.close(CLOSE.tryLater))
      .finally(() => --this.#waiting === 0 && this.#socket.resume())
  }

  async #take(frame: string): Promise<void> {
    const received = parseMessage(frame)
    if (isRefusal(received)) return this.close(CLOSE.notAMessage, received.reason)
    const { did, address, isRelay, register } = this.#remote
    const isOwn = received.message.from === did
    if (did && !isOwn && !isRelay) return this.close(CLOSE.notAMessage, 'from is not your DID')
    if (isOwn && (this.#isAboutProof(received) || (await register?.(received)))) return

    const arrival = isOwn ? { address, isOnSocket: true, isTimely: this.isProven } : { isTimely: isRelay }
    const { header, messages } = await this.#parts.dispatcher.take(did ?? 'socket', [received], arrival)
    for (const bounce of messages) this.#socket.send(bounce)
    if (header.results?.some((refusal) => refusal && isPassing(refusal))) this.close(CLOSE.tryLater)
  }

  /** Deals with a challenge, or with the reply to one. */
  #isAboutProof(received: Received): boolean {
    const { key } = this.#parts
    const { isDialled, isRelay = false } = this.#remote
    if (isChallenge(received)) {
      if (isDialled && isSigned(received)) this.#socket.send(meetChallenge(received, isRelay, key, env.now()))
      return true
    }
    const proof = !this.isProven && this.#challengeId && proofIn(received, this.#challengeId, key)
    if (!proof) return false
    this.isProven = true
    this.takesRelayed = proof.takesRelayed
    this.onProven()
    return true
  }
}
