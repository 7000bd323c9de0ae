import { RookeryError } from '../protocol/errors.js'
import { type Identity, identityIn, identityOf } from '../protocol/identity.js'
import { onlyMatch } from '../protocol/prefix.js'
import type { NodeParts } from './parts.js'

/** Finds the agent that a user means. An agent id is only a hash, so its key has to have been seen. */
export class Agents {
  readonly #parts: NodeParts

  constructor(parts: NodeParts) {
    this.#parts = parts
  }

  /** @throws {RookeryError} `not_found` or `ambiguous_id`. */
  async identityOf(typed: string): Promise<Identity> {
    const name = typed.trim()
    const spelled = identityIn(name)
    if (spelled) return spelled
    const matches = (await this.#known()).filter(
      ({ agentId, did, peerId }) =>
        agentId.startsWith(name.toLowerCase()) || did.startsWith(name) || peerId.startsWith(name),
    )
    if (name === '' || matches.length === 0) {
      throw new RookeryError(
        'not_found',
        `No agent that this node has met matches ${JSON.stringify(typed)}. Give its DID.`,
      )
    }
    return onlyMatch(matches, 'agent', typed)
  }

  /** A whole agent id needs no key. */
  async agentIdOf(typed: string): Promise<string> {
    const name = typed.trim().toLowerCase()
    return /^agent_[0-9a-f]{16}$/.test(name) ? name : (await this.identityOf(typed)).agentId
  }

  /** This agent, its peers, and the authors in its channels. */
  async #known(): Promise<Identity[]> {
    const { key, mesh, store } = this.#parts
    const keys = new Set([key.identity.publicKey])
    for (const { peerId } of mesh.book.list()) {
      const identity = identityIn(peerId ?? '')
      if (identity) keys.add(identity.publicKey)
    }
    for (const { log } of store.logs()) for (const author of await log.authors()) keys.add(author)
    return [...keys].map(identityOf)
  }
}
