// Opens streams to other agents, and answers those who open one.

import type { Duplex } from 'node:stream'
import { Backoff, retry } from '../../../core/async/retry.js'
import type { Core } from '../../../core/core.js'
import { env } from '../../../core/env.js'
import type { DuplexProtocol } from '../../../core/network.js'
import { demandKeyOf } from '../../../protocol/alf/did.js'
import { codeOf, isRefusal, RookeryError } from '../../../protocol/errors.js'
import { identityIn } from '../../../protocol/identity.js'
import type { JsonObject } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import { connectTo } from '../connect.js'
import { Listener, listenerClosed } from './listener.js'
import { Session } from './session.js'

export const STREAM_PROTOCOL: DuplexProtocol = {
  id: '/rookery/stream/1.0.0',
  unreadBytes: 2 * LIMITS.streamWindowBytes,
}

const RETRY_MS = 250
/** The error codes after which another attempt may succeed. */
const TRANSIENT: unknown[] = ['unreachable', 'not_allowed', 'not_found', 'busy']

type Parts = Pick<Core, 'key' | 'network' | 'alfNetwork' | 'finder'>

/** What a stream is opened for. Each use of streams has a protocol id of its own, so none can be taken for another. */
export interface StreamRequest {
  protocol: DuplexProtocol
  /** The content of the `open` message. */
  content: JsonObject
  /** The error to throw if the peer says `not_allowed`. */
  refusal(): RookeryError
}

/** The reason to reject a stream, or the content of the `accept` message and who takes the stream. */
export type Admission = 'not_allowed' | 'busy' | { content?: JsonObject; take(session: Session): void }

type Admit = (did: string, content: JsonObject) => Admission

export class StreamService {
  readonly #parts: Parts
  readonly #listeners = new Map<number, Listener>()
  readonly #sessions = new Set<Session>()
  #lastListener = 0

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** Call it before the mesh listens. */
  serve(): Promise<void> {
    return this.handle(STREAM_PROTOCOL, (did) => this.#admitToListener(did))
  }

  /** Answers the streams of one protocol. Call it before the mesh listens. */
  handle(protocol: DuplexProtocol, admit: Admit): Promise<void> {
    return this.#parts.network.streams.handleDuplex(protocol, (duplex, peerId) =>
      this.#answer(duplex, peerId, protocol, admit),
    )
  }

  /** Accepts streams from these DIDs until the signal aborts. Gives the number that `accept` takes. */
  listen(allowed: string[], signal: AbortSignal): number {
    signal.throwIfAborted()
    if (this.#listeners.size >= LIMITS.streamListeners)
      throw new RookeryError(
        'limit_exceeded',
        `A node has ${LIMITS.streamListeners} listeners at most. Close one.`,
      )
    const id = ++this.#lastListener
    const listener = new Listener(allowed)
    this.#listeners.set(id, listener)
    signal.addEventListener('abort', () => {
      this.#listeners.delete(id)
      listener.close()
    })
    return id
  }

  accept(id: number, signal: AbortSignal): Promise<Session> {
    const listener = this.#listeners.get(id)
    if (!listener) throw listenerClosed()
    return listener.accept(signal)
  }

  /** @throws {RookeryError} `unreachable`, `busy` or the request's refusal, if that is still so after `waitMs`. */
  async open(
    did: string,
    waitMs: number,
    signal: AbortSignal,
    request: StreamRequest = forListenerOf(did),
  ): Promise<Session> {
    if (did === this.#parts.key.identity.did)
      throw new RookeryError('invalid_input', 'A stream needs two agents. Name another one.')
    const until = env.now() + waitMs
    const onFailure = (error: unknown): void => {
      if (env.now() >= until || !TRANSIENT.includes(codeOf(error))) throw error
    }
    return retry(() => this.#ask(did, request, signal), {
      backoff: new Backoff(RETRY_MS, RETRY_MS),
      signal,
      onFailure,
    })
  }

  stop(): void {
    for (const session of this.#sessions)
      session.close({ code: 'not_running', message: 'The node stopped while the stream was open.' })
  }

  async #ask(did: string, request: StreamRequest, signal: AbortSignal): Promise<Session> {
    await connectTo(this.#parts.finder, did, signal)
    const duplex = await this.#parts.network.streams
      .openDuplex(demandKeyOf(did).peerId, request.protocol, signal)
      .catch((cause) => {
        throw new RookeryError(
          'unreachable',
          `${did} took no stream. Its node may be too old, or have too many.`,
          { cause },
        )
      })
    const session = this.#sessionOn(duplex, did)
    const giveUp = (): void => session.close()
    signal.addEventListener('abort', giveUp)
    try {
      if (this.#isFull)
        throw new RookeryError('limit_exceeded', `A node has ${LIMITS.openStreams} streams at most. End one.`)
      this.#track(session, duplex)
      session.greet('open', request.content)
      demandAcceptance(did, request, await session.greeting())
      signal.throwIfAborted()
      return session
    } catch (error) {
      session.close()
      throw error
    } finally {
      signal.removeEventListener('abort', giveUp)
    }
  }

  async #answer(duplex: Duplex, peerId: string, protocol: DuplexProtocol, admit: Admit): Promise<void> {
    const did = identityIn(peerId)?.did
    if (!did) return void duplex.destroy()
    const session = this.#sessionOn(duplex, did)
    const reject = (reason: string): void => {
      session.greet('reject', { reason })
      session.close()
    }
    const request = await session.greeting()
    if (!request) return session.close()
    if (isRefusal(request)) return reject(request.reason)
    if (request.kind !== 'open') return reject('malformed')
    const admission = admit(did, request.content)
    if (typeof admission === 'string') return reject(admission)
    if (this.#isFull) return reject('busy')
    this.#track(session, duplex)
    session.greet('accept', { endpoint: protocol.id, ...admission.content })
    admission.take(session)
  }

  /** An agent that is not allowed gets the same answer whether or not anything listens. */
  #admitToListener(did: string): Admission {
    const willing = [...this.#listeners.values()].filter(({ allowed }) => allowed.includes(did))
    if (willing.length === 0) return 'not_allowed'
    const listener = willing.find(({ isFull }) => !isFull)
    return listener ? { take: (session): void => listener.add(session) } : 'busy'
  }

  get #isFull(): boolean {
    return this.#sessions.size >= LIMITS.openStreams
  }

  #sessionOn(duplex: Duplex, peer: string): Session {
    const { key, alfNetwork: network } = this.#parts
    return new Session(duplex, { key, network, peer })
  }

  #track(session: Session, duplex: Duplex): void {
    this.#sessions.add(session)
    duplex.once('close', () => this.#sessions.delete(session))
  }
}

function forListenerOf(did: string): StreamRequest {
  const advice = `It has to run "rookery stream listen --allow" with this agent's DID.`
  return {
    protocol: STREAM_PROTOCOL,
    content: {},
    refusal: (): RookeryError =>
      new RookeryError('not_allowed', `${did} is not listening for this agent. ${advice}`),
  }
}

function demandAcceptance(
  did: string,
  request: StreamRequest,
  answer: Awaited<ReturnType<Session['greeting']>>,
): void {
  if (!answer) throw new RookeryError('unreachable', `${did} did not answer. Try again.`)
  if (isRefusal(answer))
    throw new RookeryError(answer.reason, `The answer from ${did} is not valid: ${answer.message}.`)
  if (answer.kind === 'accept') return
  if (answer.content.reason === 'busy')
    throw new RookeryError('busy', `${did} has too many streams. Try again later.`)
  throw request.refusal()
}
