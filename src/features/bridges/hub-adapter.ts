// A SwarmRelay hub as the other side of a bridge.

import { env, sleep } from '../../core/env.js'
import type { SigningKey } from '../../protocol/ed25519.js'
import { isRefusal } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { proveEntry, type VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { signProof } from '../../protocol/swarmrelay/registration.js'
import { isPlaceholder } from '../hub/placeholders.js'
import type { Adapter, ChannelLink, Cursor, InvalidEntry, PushRefusal } from './channel-link.js'
import {
  type Answer,
  describeAnswer,
  HubClient,
  isRoutedEverywhere,
  messagesPath,
  type Stored,
} from './hub-client.js'

/** The least time between two empty pages, for a hub that does not support long polling. */
const POLL_MS = 2000
/** With these statuses, a hub refuses the envelope itself. */
const FINAL_STATUSES = [400, 409, 413, 422]
const FINAL_REASONS = ['encryption_required', 'expired', 'poll_work_limit']
/** These may be about the envelope's author, or about this bridge. */
const UNCLEAR_STATUSES = [401, 403]
/** These refuse a whole channel, until the hub's owner says otherwise. */
const TEMPORARY_REASONS = ['channel_closed', 'channel_limit']

export class HubAdapter implements Adapter {
  readonly #client: HubClient
  readonly #key: SigningKey
  readonly #handle: () => string

  /** `handle` gives this agent's name there. */
  constructor(origin: string, key: SigningKey, handle: () => string) {
    this.#key = key
    this.#handle = handle
    this.#client = new HubClient(origin)
  }

  /**
   * Checks that this is a hub, and gives it a signed profile if it has none, so that its clients can
   * write direct messages to this agent. Resolves to the hub's objection to that, if it has one.
   */
  async register(signal: AbortSignal): Promise<string | undefined> {
    const key = this.#key
    const state = await this.#client.ask(`/v1/agents/${key.identity.agentId}/registration`, signal)
    if (state.body.proofVersion !== 2) throw new Error(describeAnswer(state))
    if (state.body.revision !== 0) return undefined
    const profile = {
      name: this.#handle(),
      x25519PublicKey: key.dmKey.publicKey,
      capabilities: [],
      metadata: {},
      endpoint: null,
    }
    const proof = signProof({ hub: this.#client.origin, expectedRevision: 0, profile }, key, env.now())
    const answer = await this.#client.ask('/v1/agents/register', signal, proof)
    return answer.status === 200 ? undefined : describeAnswer(answer)
  }

  /** The first of these channels for which the hub has no route. */
  async unrouted(channels: string[], signal: AbortSignal): Promise<string | undefined> {
    for (const name of channels.filter((each) => !isRoutedEverywhere(each))) {
      const { status } = await this.#client.ask(`${messagesPath(name)}?limit=1`, signal)
      if (status === 404) return name
    }
    return undefined
  }

  async pull(link: ChannelLink, signal: AbortSignal): Promise<void> {
    const { name, pulled } = link.progress
    if (pulled.position > 0) {
      const [last] = await this.#client.page(name, pulled.position - 1, signal, { limit: 1 })
      if (!last || (cursorAt(last).signature !== pulled.signature && !isPlaceholder(last))) {
        await this.register(signal)
        link.startOver()
      }
    }
    for (let wait = 0; ; wait = LIMITS.hubWaitMs / 1000) {
      const askedAt = env.now()
      const page = await this.#client.page(name, link.progress.pulled.position, signal, { wait })
      const arrivals = []
      for (const stored of page)
        if (!isPlaceholder(stored)) arrivals.push(await this.#verified(stored, signal))
      const last = page.at(-1)
      await link.receive(arrivals, last && cursorAt(last))
      if (!last && wait > 0) await sleep(Math.max(0, askedAt + POLL_MS - env.now()), signal)
    }
  }

  /** A hub takes posts only from keys that it knows, and anyone may announce one. */
  async push(
    { envelope, senderPublicKey: publicKey }: Entry,
    signal: AbortSignal,
  ): Promise<PushRefusal | undefined> {
    const post = (): Promise<Answer> => this.#client.ask(messagesPath(envelope.channel), signal, envelope)
    let answer = await post()
    if (answer.status === 401) {
      answer = await this.#client.ask('/v1/agents/register', signal, { publicKey })
      if (answer.status === 200) answer = await post()
    }
    const { status, body } = answer
    if (status === 200 && body.success) return undefined
    const message = describeAnswer(answer)
    const reason = String(body.reason ?? body.code ?? body.error)
    // An error that is not in the hub's own form may be a proxy's.
    const isHubs = typeof body.error === 'string' || status === 413
    if (FINAL_REASONS.includes(reason) || (isHubs && FINAL_STATUSES.includes(status)))
      return { message, isFinal: true }
    if (isHubs && UNCLEAR_STATUSES.includes(status) && !TEMPORARY_REASONS.includes(reason))
      return { message, isFinal: false }
    throw new Error(message)
  }

  async #verified(stored: Stored, signal: AbortSignal): Promise<VerifiedEntry | InvalidEntry> {
    const id = typeof stored.id === 'string' ? stored.id : `#${stored.storedSeq}`
    const { publicKey } = await this.#client.agent(stored.sender, signal)
    if (!publicKey) return { id, message: 'the hub does not know its sender' }
    const entry = proveEntry({ envelope: stored, senderPublicKey: publicKey })
    return isRefusal(entry) ? { id, message: `${entry.reason}: ${entry.message}` } : entry
  }
}

function cursorAt({ storedSeq, signature }: Stored): Cursor {
  return { position: storedSeq, signature: typeof signature === 'string' ? signature.slice(0, 128) : '' }
}
