// The ALF relay that a node can offer. An alias gives an agent an inbox here, and what is left in it
// waits in the outbox like any relayed mail.

import { Mutex } from '../../../core/async/mutex.js'
import { env } from '../../../core/env.js'
import { aliasOf, aliasPolicy, registrationOf } from '../../../protocol/alf/alias.js'
import { demandKeyOf } from '../../../protocol/alf/did.js'
import { checkExpiry, objectIn, type Received } from '../../../protocol/alf/message.js'
import { type MailRefusal, refuse } from '../../../protocol/alf/refusal.js'
import { checkAddress, checkHeader, openPayload, sealNew } from '../../../protocol/alf/sealing.js'
import type { AlfMessage, AlfPayload, Level, Policy } from '../../../protocol/alf/types.js'
import { isRefusal } from '../../../protocol/errors.js'
import type { JsonObject } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { Records } from '../../../store/records.js'
import type { MailParts } from '../parts.js'
import { isListed } from '../settings.js'
import type { Caller } from './addresses.js'

const NOTICE_MS = 3_600_000

const TERMS = {
  cost_per_message: 0,
  max_message_bytes: LIMITS.mailSendBytes,
  max_held_messages: LIMITS.carriedMessagesPerAgent,
  max_held_bytes: LIMITS.carriedBytesPerAgent,
  hold_seconds: LIMITS.mailKeptMs / 1000,
  alias_seconds: LIMITS.aliasMs / 1000,
}

interface Client {
  alias: string
  did: string
  /** When it signed its last request, or when that arrived, if that is earlier. */
  at: number
  isRookeryNode?: boolean
}

type Parts = Pick<MailParts, 'key' | 'store' | 'alfNetwork' | 'settings' | 'outbox' | 'quota' | 'addresses'>

export class AlfRelay {
  readonly #parts: Parts
  readonly #salt: string
  readonly #table: Records<Client>
  readonly #clients = new Map<string, Client>()
  readonly #mutex = new Mutex()

  constructor(parts: Parts) {
    this.#parts = parts
    this.#salt = parts.key.derive('rookery-alias-salt-v1').toString('hex', 0, 16)
    this.#table = parts.store.records('aliases')
  }

  async load(): Promise<void> {
    for (const client of await this.#table.all()) this.#clients.set(client.alias, client)
  }

  get isOffered(): boolean {
    return this.#parts.settings.current.alfRelay
  }

  /** The policies that it adds to this agent's card. */
  get policies(): Policy[] {
    return this.isOffered ? [aliasPolicy(this.#salt)] : []
  }

  didOf(alias: string): string | undefined {
    const client = this.#clients.get(alias)
    return this.isOffered && client && isLive(client) ? client.did : undefined
  }

  isRookeryNode(did: string): boolean {
    return this.#clients.get(aliasOf(demandKeyOf(did).publicKey, this.#salt))?.isRookeryNode === true
  }

  /** Gives the alias, its address and the terms. The same goes to the agent's inbox, in a reply. */
  async register(
    received: Received,
    origin: string,
    caller: Caller,
  ): Promise<{ grant: JsonObject } | MailRefusal> {
    const opened = this.#request(received)
    if (isRefusal(opened)) return opened
    const { from: did, id, timestamp, meta } = received.message
    const alias = aliasOf(demandKeyOf(did).publicKey, this.#salt)
    const grant = { alias, address: `${origin}/${alias}/inbox`, capabilities: ['trace'], terms: TERMS }
    const isRookeryNode = meta?.rookery === 'register'
    const client = { alias, did, at: Math.min(Date.parse(timestamp), env.now()), isRookeryNode }
    // A socket that has not met its challenge is shown only ciphertext.
    const level = opened.encrypted || caller.isOnSocket ? 2 : 1

    return this.#mutex.run(async () => {
      const known = this.#clients.get(alias)
      if (known && client.at <= known.at) return { grant }
      if (!known && !(await this.#makeRoom())) return refuse('busy', 'it has no room for another alias')
      const learnt = this.#parts.addresses.learning(received.message, caller)
      await this.#parts.store.commit([this.#table.putting(alias, client), ...learnt])
      this.#clients.set(alias, client)
      const reply = { content: grant, content_type: 'application/json', parent_id: id, thread_id: id }
      if (!isRookeryNode) await this.#notify(did, reply, level)
      return { grant }
    })
  }

  /** Tells a sender that what it left here will not arrive. An error is never answered with another. */
  async bounce(wire: string, error: string, sender: Caller): Promise<void> {
    const { key, alfNetwork: network, store } = this.#parts
    const message: AlfMessage = JSON.parse(wire)
    const { id, from: to, payload } = message
    if (payload.meta?.wrapper === 'error') return
    await store.commit(this.#parts.addresses.learning({ ...message, transit: undefined }, sender))
    const inner = sealNew({ network, to }, { content: error, parent_id: id }, 1, key, env.now())
    await this.#notify(to, { content: JSON.parse(inner.wire), parent_id: id, meta: { wrapper: 'error' } }, 1)
  }

  #request(received: Received): { encrypted: boolean } | MailRefusal {
    const { key, alfNetwork: network, settings } = this.#parts
    const { message } = received
    const header =
      checkAddress(message, key.identity.did, network, settings.current.handle) ?? checkHeader(received)
    if (isRefusal(header)) return header
    if (!header.isSigned) return refuse('signature_required', 'a registration must be signed')
    const opened = checkExpiry(message, env.now()) ?? openPayload(message, key)
    if (isRefusal(opened)) return opened
    if (!isListed(settings.current, message.from, true))
      return refuse('not_allowed', `it does not relay for ${message.from}`)
    const { public_key } = registrationOf(demandKeyOf(message.from).publicKey)
    // A stock agent knows its key only as it stands on its card, which is the end of its DID.
    const given = objectIn(opened.message.payload).public_key
    return given === public_key || given === message.from.slice('did:key:'.length)
      ? opened
      : refuse('malformed', `the content must be {"public_key":"${public_key}"}`)
  }

  async #makeRoom(): Promise<boolean> {
    if (this.#clients.size < LIMITS.aliases) return true
    const lapsed = [...this.#clients.values()].find((client) => !isLive(client))
    if (!lapsed) return false
    this.#clients.delete(lapsed.alias)
    await this.#table.delete(lapsed.alias)
    return true
  }

  /** Queues a notice. Strangers cause these, so they count against the relay's quota and not the owner's outbox. */
  async #notify(to: string, payload: Omit<AlfPayload, 'sent_at'>, level: Level): Promise<void> {
    const { key, alfNetwork: network, outbox, quota } = this.#parts
    const from = key.identity.did
    const { wire, digest } = sealNew({ network, to }, payload, level, key, env.now())
    if (quota.refusalOf({ stop: to, depositor: from, bytes: wire.length })) return
    const label = { key: digest, digest, stop: to, to, level, expiresAt: env.now() + NOTICE_MS }
    await outbox.queue.add({ ...label, depositor: from, isNotice: true }, wire)
  }
}

function isLive({ at }: Client): boolean {
  return env.now() - at <= LIMITS.aliasMs
}
