// Keeps this agent's alias at another node's relay, and the socket on which its mail comes.

import { Backoff } from '../../../core/async/retry.js'
import { env, sleep } from '../../../core/env.js'
import { membersOf, troubleOf } from '../../../core/http/outbound.js'
import { registrationOf } from '../../../protocol/alf/alias.js'
import { checkCard } from '../../../protocol/alf/card.js'
import { CLOSE } from '../../../protocol/alf/handshake.js'
import { sealNew } from '../../../protocol/alf/sealing.js'
import type { Card } from '../../../protocol/alf/types.js'
import { LIMITS } from '../../../protocol/limits.js'
import { urlIn } from '../../../protocol/urls.js'
import type { Records } from '../../../store/records.js'
import type { MailParts } from '../parts.js'
import { call } from './call.js'

const FACT = 'alias'
const RENEW_MS = 86_400_000

type Parts = Pick<MailParts, 'key' | 'store' | 'alfNetwork' | 'warn' | 'stopping' | 'settings' | 'sockets'>

export class RelayRegistration {
  /** Why the relay was not reached at the last try. */
  trouble: string | undefined
  readonly #parts: Parts
  readonly #facts: Records<{ origin: string; address: string }>
  #current: { origin: string; ending: AbortController; tried: Promise<void> } | undefined

  constructor(parts: Parts) {
    this.#parts = parts
    this.#facts = parts.store.records('facts')
    parts.stopping.addEventListener('abort', () => this.#current?.ending.abort())
  }

  /** The inbox that the relay gave. It is remembered, since the relay holds mail while the socket is down. */
  get address(): string | undefined {
    const { relayUrl } = this.#parts.settings.current
    const saved = relayUrl ? this.#facts.get(FACT) : undefined
    return saved?.origin === relayUrl ? saved?.address : undefined
  }

  /** Follows the setting. Resolves after the first try, however that ends. */
  async update(): Promise<void> {
    const origin = this.#parts.settings.current.relayUrl
    if (origin === this.#current?.origin) return this.#current.tried
    this.#current?.ending.abort()
    this.#current = this.trouble = undefined
    if (!origin) return
    const ending = new AbortController()
    const tried = new Promise<void>((resolve) => void this.#keep(origin, ending.signal, resolve))
    this.#current = { origin, ending, tried }
    return tried
  }

  async #keep(origin: string, signal: AbortSignal, onTried: () => void): Promise<void> {
    const backoff = new Backoff(1000, 60_000)
    while (!signal.aborted) {
      const startedAt = env.now()
      await this.#stay(origin, signal, onTried).catch((error) => {
        if (signal.aborted) return
        const trouble = `Cannot use the relay ${origin}: ${troubleOf(error)}.`
        if (trouble !== this.trouble) this.#parts.warn(trouble)
        this.trouble = trouble
      })
      onTried()
      if (env.now() - startedAt > LIMITS.mailBodyMs) backoff.reset()
      await sleep(backoff.nextMs(), signal).catch(() => {})
    }
  }

  /** Resolves when the socket closes. It is closed daily, so that the alias is renewed. */
  async #stay(origin: string, signal: AbortSignal, onOpen: () => void): Promise<void> {
    const did = await this.#register(origin, signal)
    const url = new URL(`${origin.replace(/^http/, 'ws')}/agents/${did}/ws`)
    const socket = await this.#parts.sockets.dial(url, did, true)
    const leave = (): void => socket.close(CLOSE.goingAway)
    const timer = env.setTimeout(leave, signal.aborted ? 0 : RENEW_MS)
    signal.addEventListener('abort', leave)
    this.trouble = undefined
    onOpen()
    await socket.closed
    env.clearTimer(timer)
    signal.removeEventListener('abort', leave)
  }

  /** Resolves to the relay's DID. */
  async #register(origin: string, signal: AbortSignal): Promise<string> {
    const { key, alfNetwork: network } = this.#parts
    const { body: cards } = await call({ url: new URL('/agents', origin) }, undefined, signal)
    const card = (Array.isArray(cards) ? cards : []).find(
      (each: Card) => !checkCard(each) && each.policies?.some(({ type }) => type === 'alias'),
    )
    if (!card) throw new Error('it offers no aliases')

    const header = { network, to: card.did, meta: { rookery: 'register' } }
    const { wire } = sealNew(header, { content: registrationOf(key.identity.publicKey) }, 1, key, env.now())
    const { status, body } = await call({ url: new URL('/api/register', origin) }, wire, signal)
    const { address, error } = membersOf(body)
    const inbox = urlIn(address)
    if (!inbox)
      throw new Error(`it answered ${status}, ${typeof error === 'string' ? error : 'with no address'}`)
    await this.#facts.put(FACT, { origin, address: inbox.href })
    return card.did
  }
}
