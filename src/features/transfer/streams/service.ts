// Opens streams to other agents, and answers those who open one.

import type { Duplex } from 'node:stream'
import { Backoff, retry } from '../../../core/async/retry.js'
import type { Core } from '../../../core/core.js'
import { env } from '../../../core/env.js'
import type { DuplexProtocol } from '../../../core/network.js'
import { demandKeyOf } from '../../../protocol/alf/did.js'
import { codeOf, isRefusal, RookeryError } from '../../../protocol/errors.js'
import { identityIn } from '../../../protocol/identity.js'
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
const TRANSIENT: unknown[] = ['unreachable', 'not_allowed', 'busy']

type Parts = Pick<Core, 'key' | 'network' | 'alfNetwork' | 'finder'>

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
    return this.#parts.network.streams.handleDuplex(STREAM_PROTOCOL, (duplex, peerId) =>
      this.#answer(duplex, peerId),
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

  /** @throws {RookeryError} `unreachable`, `not_allowed` or `busy`, if that is still so after `waitMs`. */
  async open(did: string, waitMs: number, signal: AbortSignal): Promise<Session> {
    if (did === this.#parts.key.identity.did)
      throw new RookeryError('invalid_input', 'A stream needs two agents. Name another one.')
    const until = env.now() + waitMs
    const onFailure = (error: unknown): void => {
      if (env.now() >= until || !TRANSIENT.includes(codeOf(error))) throw error
    }
    return retry(() => this.#ask(did, signal), {
      backoff: new Backoff(RETRY_MS, RETRY_MS),
      signal,
      onFailure,
    })
  }

  stop(): void {
    for (const session of this.#sessions)
      session.close({ code: 'not_running', message: 'The node stopped while the stream was open.' })
  }

  async #ask(did: string, signal: AbortSignal): Promise<Session> {
    await connectTo(this.#parts.finder, did, signal)
    const duplex = await this.#parts.network.streams
      .openDuplex(demandKeyOf(did).peerId, STREAM_PROTOCOL, signal)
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
      session.greet('open', {})
      demandAcceptance(did, await session.greeting())
      signal.throwIfAborted()
      return session
    } catch (error) {
      session.close()
      throw error
    } finally {
      signal.removeEventListener('abort', giveUp)
    }
  }

  /** An agent that is not allowed gets the same answer whether or not anything listens. */
  async #answer(duplex: Duplex, peerId: string): Promise<void> {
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
    const willing = [...this.#listeners.values()].filter(({ allowed }) => allowed.includes(did))
    if (willing.length === 0) return reject('not_allowed')
    const listener = willing.find(({ isFull }) => !isFull)
    if (!listener || this.#isFull) return reject('busy')
    this.#track(session, duplex)
    session.greet('accept', { endpoint: STREAM_PROTOCOL.id })
    listener.add(session)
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

function demandAcceptance(did: string, answer: Awaited<ReturnType<Session['greeting']>>): void {
  if (!answer) throw new RookeryError('unreachable', `${did} did not answer. Try again.`)
  if (isRefusal(answer))
    throw new RookeryError(answer.reason, `The answer from ${did} is not valid: ${answer.message}.`)
  if (answer.kind === 'accept') return
  if (answer.content.reason === 'busy')
    throw new RookeryError('busy', `${did} has too many streams. Try again later.`)
  throw new RookeryError(
    'not_allowed',
    `${did} is not listening for this agent. It has to run "rookery stream listen --allow" with this agent's DID.`,
  )
}
