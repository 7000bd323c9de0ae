// Opens mail sockets in both directions, and knows whose each is.
import { once } from 'node:events'
import type { RawData, WebSocket } from 'ws'
import { within } from '../../../core/async/deadline.js'
import { env } from '../../../core/env.js'
import { membersOf } from '../../../core/http/outbound.js'
import { authFrame, CLOSE, Greeter, serverIn } from '../../../protocol/alf/handshake.js'
import { type JsonObject, jsonIn } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { MailParts } from '../parts.js'
import { MailSocket, type Remote } from './socket.js'

/** A frame of the handshake is far smaller. */
const GREETING_BYTES = 4096

/** `MailSocket` answers pings itself. */
export const SOCKET_OPTIONS = {
  maxPayload: LIMITS.mailReceiveBytes,
  autoPong: false,
  perMessageDeflate: false,
}

type Parts = Pick<MailParts, 'key' | 'alfNetwork' | 'stopping' | 'settings' | 'dispatcher'>

export class Sockets {
  /** Called when an agent can be reached in a new way. */
  onReachable: (did: string) => void = () => {}
  readonly #parts: Parts
  readonly #greeter: Greeter
  readonly #byDid = new Map<string, Set<MailSocket>>()
  readonly #dialled = new Set<WebSocket>()

  constructor(parts: Parts) {
    this.#parts = parts
    this.#greeter = new Greeter(parts.key)
    parts.stopping.addEventListener('abort', () => {
      for (const socket of this.#dialled) socket.terminate()
    })
  }

  /** The newest first. Anyone who has seen a handshake can open one in an agent's name, so all are kept. */
  of(did: string): MailSocket[] {
    return [...(this.#byDid.get(did) ?? [])].reverse()
  }

  /** An agent that takes unsigned mail also takes it from a client that skips the handshake. */
  accept(socket: WebSocket, caller: Pick<Remote, 'address' | 'register'>): void {
    const isOpen = !this.#parts.settings.current.requireSignature
    const early: string[] = []
    let earlyBytes = 0
    const refuse = (reason: string): void => {
      socket.off('message', greet).close(CLOSE.unauthenticated, reason)
    }
    const timer = isOpen
      ? undefined
      : env.setTimeout(() => refuse('no handshake in time'), LIMITS.handshakeMs)
    const answerPing = (data: Buffer): void => socket.pong(data)
    const begin = (did?: string): void => {
      env.clearTimer(timer)
      socket.off('message', greet).off('ping', answerPing)
      const opened = this.#open(socket, { ...caller, did, isDialled: false })
      for (const frame of early.splice(0)) opened.take(frame)
    }
    const greet = (data: RawData, isBinary: boolean): void => {
      const frame = greetingIn(data)
      if (frame.type === 'auth') {
        const { reply, did } = this.#greeter.answer(frame, isOpen, env.now())
        socket.send(JSON.stringify(reply))
        if (reply.success) begin(did)
        else refuse('authentication failed')
      } else if (!isBinary) {
        early.push(String(data))
        earlyBytes += (data as Buffer).length
        if (isOpen) begin()
        else if (early.length > LIMITS.earlyFrames || earlyBytes > LIMITS.mailBatchBytes)
          refuse('handshake first')
      }
    }
    socket
      .on('message', greet)
      .on('ping', answerPing)
      .once('close', () => env.clearTimer(timer))
  }

  /** `url` is the owner's. Rejects unless the server signs as `did`. */
  async dial(url: URL, did: string, isRelay = false): Promise<MailSocket> {
    const { key, stopping } = this.#parts
    const { WebSocket } = await import('ws')
    stopping.throwIfAborted()
    const socket = new WebSocket(url, SOCKET_OPTIONS).on('error', () => {})
    this.#dialled.add(socket.once('close', () => this.#dialled.delete(socket)))
    const auth = authFrame(key, env.now())

    // The next frame may follow in the same tick, so the socket changes hands inside the listener.
    const greeting = (signal: AbortSignal): Promise<MailSocket> =>
      new Promise((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason))
        socket.once('close', (code) => reject(new Error(`it closed the socket with ${code}`)))
        socket.once('message', (data) => {
          const reply = greetingIn(data)
          if (serverIn(reply, auth) === did) resolve(this.#open(socket, { did, isDialled: true, isRelay }))
          else reject(new Error(faultIn(reply, did)))
        })
        socket.send(JSON.stringify(auth))
      })
    try {
      return await within(LIMITS.handshakeMs, stopping, async (signal) => {
        await once(socket, 'open', { signal })
        return greeting(signal)
      })
    } catch (error) {
      socket.close(CLOSE.unauthenticated)
      throw error
    }
  }

  #open(socket: WebSocket, remote: Remote): MailSocket {
    const opened = new MailSocket(socket, remote, this.#parts)
    const { did, isDialled } = remote
    if (!did) return opened
    const all = this.#byDid.get(did) ?? new Set()
    this.#byDid.set(did, all.add(opened))
    void opened.closed.then(() => all.delete(opened) && all.size === 0 && this.#byDid.delete(did))
    opened.onProven = (): void => this.onReachable(did)
    if (!isDialled) this.onReachable(did)
    return opened
  }
}

function faultIn({ success, signature, error }: JsonObject, did: string): string {
  if (!success)
    return `it refused the handshake${typeof error === 'string' ? `: ${error.slice(0, LIMITS.refusalLength)}` : ''}`
  const advice = signature
    ? ''
    : '. A stock ALF server signs nothing by default, so give its http inbox with --url'
  return `it did not prove that it is ${did}${advice}`
}

function greetingIn(data: RawData): JsonObject {
  return (data as Buffer).length <= GREETING_BYTES ? membersOf(jsonIn(data as Buffer)) : {}
}
