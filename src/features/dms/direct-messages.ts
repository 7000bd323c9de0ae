// SwarmRelay's direct messages. The key to write to comes from a signed card or profile, or from the
// owner, and never from an envelope, where anyone can change it.

import type { Core } from '../../core/core.js'
import { RookeryError } from '../../protocol/errors.js'
import { agentIdOf, identityOf } from '../../protocol/identity.js'
import type { Json, JsonObject } from '../../protocol/json.js'
import { type ProfileProof, verifiedProof } from '../../protocol/swarmrelay/registration.js'
import { dmChannel, dmKeyOn, PROFILES_CHANNEL, profileId, reveal } from '../../protocol/swarmrelay/secrecy.js'
import { idTag } from '../../protocol/tags.js'
import { entryOf } from '../../store/channel-log.js'
import type { Records } from '../../store/records.js'
import { type Opener, type Paging, readSecrets } from './reading.js'
import type { Conversation, Secret } from './reports.js'
import { postSecret } from './vaults.js'

interface Partner {
  agentId: string
  /** An agent id has only 64 bits, so the first key that is seen for it is pinned. */
  publicKey?: string
  /** Its X25519 keys, the one to write to last. Old messages need the others. */
  keys: string[]
  /** The node's owner gave the last key, so no card or profile replaces it. */
  isGiven?: boolean
}

type DirectMessageParts = Pick<Core, 'key' | 'store' | 'channels' | 'agents' | 'finder'>

export class DirectMessages {
  readonly #parts: DirectMessageParts
  readonly #partners: Records<Partner>

  constructor(parts: DirectMessageParts) {
    this.#parts = parts
    this.#partners = parts.store.records('dmPartners')
  }

  /** @throws {RookeryError} `not_found` if no key is known for the agent, or `invalid_key`. */
  async send(agent: string, payload: Json, given?: string): Promise<Secret> {
    const { agentId, keys } = await this.#partner(agent, given)
    const key = keys.at(-1)
    if (!key) {
      throw new RookeryError(
        'not_found',
        `No signed card or profile gives the X25519 key of ${agentId}. This node's owner can give it, with "rookery dm send --key".`,
      )
    }
    const { channels, key: own } = this.#parts
    const secret = this.#sharedSecret(key) as Buffer
    return postSecret(channels, this.#channelWith(agentId), payload, secret, own.dmKey.publicKey)
  }

  /** Joins the conversation's channel. Whatever a third agent put there is left out. */
  async read(agent: string, paging: Paging): Promise<Secret[]> {
    const { agentId, publicKey, keys } = await this.#partner(agent)
    const secrets = keys.flatMap((key) => this.#sharedSecret(key) ?? []).reverse()
    const open: Opener = ({ envelope, senderPublicKey }) => {
      const isTheirs = publicKey ? senderPublicKey === publicKey : envelope.sender === agentId
      if (!isTheirs && senderPublicKey !== this.#parts.key.identity.publicKey) return undefined
      const opened = secrets.map((secret) => reveal(envelope, secret)).find(Boolean)
      const unsignedKey = envelope.ephemeralPublicKey?.toLowerCase()
      const secret = !opened && isTheirs && unsignedKey ? this.#sharedSecret(unsignedKey) : undefined
      const doubtful = secret && reveal(envelope, secret)
      return doubtful ? { ...doubtful, unsignedKey } : opened
    }
    return readSecrets(await this.#parts.channels.caughtUp(this.#channelWith(agentId)), open, paging)
  }

  /** The conversations that this agent has read or written to, and those that a hub or a bridge has brought here. */
  async list(): Promise<Conversation[]> {
    const { agentId: own } = this.#parts.key.identity
    const known = (await this.#partners.all()).map(({ agentId }) => agentId)
    const conversations: Conversation[] = []
    for (const log of this.#parts.channels.logs().filter(({ name }) => name.startsWith('dm-'))) {
      const authors = (await log.authors.all()).map(agentIdOf)
      const agentId = [...known, ...authors].find((other) => dmChannel(own, other) === log.name)
      if (agentId) conversations.push({ agentId, channel: log.name, count: log.count })
    }
    return conversations
  }

  #channelWith(agentId: string): string {
    return dmChannel(this.#parts.key.identity.agentId, agentId)
  }

  /** Undefined for a key of small order, with which anyone could read along. */
  #sharedSecret(key: string): Buffer | undefined {
    try {
      return this.#parts.key.dmKey.agree(Buffer.from(key, 'hex'))
    } catch {
      return undefined
    }
  }

  async #partner(typed: string, given?: string): Promise<Partner> {
    if (given && !this.#sharedSecret(given))
      throw new RookeryError('invalid_key', 'That is not a usable X25519 key.')
    const agentId = await this.#parts.agents.agentIdOf(typed)
    const saved = this.#partners.get(agentId) ?? { agentId, keys: [] }
    const publicKey =
      saved.publicKey ?? (await this.#parts.agents.identityOf(typed).catch(() => undefined))?.publicKey
    const isGiven = Boolean(given ?? saved.isGiven)
    const stated = isGiven ? { publicKey, key: given } : await this.#statedKey(agentId, publicKey)
    const key = stated?.key && this.#sharedSecret(stated.key) ? stated.key : undefined
    const keys = key ? [...saved.keys.filter((other) => other !== key), key] : saved.keys
    const partner = { agentId, publicKey: publicKey ?? stated?.publicKey, keys, isGiven }
    if (JSON.stringify(partner) !== JSON.stringify(saved)) await this.#partners.put(agentId, partner)
    return partner
  }

  async #statedKey(
    agentId: string,
    publicKey: string | undefined,
  ): Promise<{ publicKey: string; key?: string } | undefined> {
    const key = publicKey && dmKeyOn((await this.#parts.finder.recordOf(identityOf(publicKey).did))?.card)
    if (key) return { publicKey, key }
    const proof = await this.#newestProfile(agentId, publicKey)
    return proof && { publicKey: proof.publicKey, key: proof.profile.x25519PublicKey ?? undefined }
  }

  async #newestProfile(agentId: string, publicKey: string | undefined): Promise<ProfileProof | undefined> {
    const log = await this.#parts.channels.caughtUp(PROFILES_CHANNEL)
    let newest: ProfileProof | undefined
    for await (const rows of log.tagged(idTag(profileId(agentId)))) {
      for (const row of rows) {
        const proof = verifiedProof((entryOf(row).envelope.payload as JsonObject | null)?.proof)
        const isTheirs =
          proof && (publicKey ? proof.publicKey === publicKey : agentIdOf(proof.publicKey) === agentId)
        if (isTheirs && proof.issuedAt >= (newest?.issuedAt ?? 0)) newest = proof
      }
    }
    return newest
  }
}
