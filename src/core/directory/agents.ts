import { demandKeyOf } from '../../protocol/alf/did.js'
import { RookeryError } from '../../protocol/errors.js'
import { type Identity, identityIn, identityOf } from '../../protocol/identity.js'
import { onlyMatch } from '../../protocol/prefix.js'
import type { NodeParts } from '../parts.js'

type Parts = Pick<NodeParts, 'key' | 'store' | 'network' | 'directory'>

/** A DID of up to this length is taken for a prefix. A longer one that is not valid was mistyped. */
const SHORTENED_DID_LENGTH = 48

/** Finds the agent that a user means. An agent id is only a hash, so its key has to have been seen. */
export class Agents {
  /** The members of this node's team. Their names come before any other handle. */
  members: { key: string; handle: string }[] = []
  readonly #parts: Parts
  #otherHandles: (handle: string) => Promise<string[]> = async () => []

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** Lets a feature give the DIDs of agents outside the mesh that have a handle. */
  addHandles(didsCalled: (handle: string) => Promise<string[]>): void {
    this.#otherHandles = didsCalled
  }

  /** @throws {RookeryError} `invalid_did`, `not_found` or `ambiguous_id`. */
  async identityOf(typed: string): Promise<Identity> {
    const name = typed.trim()
    const isDid = /^did:/i.test(name)
    if (isDid && name.length > SHORTENED_DID_LENGTH) return demandKeyOf(name)
    const spelled = identityIn(name)
    if (spelled) return spelled

    const matches = (await this.#withHandle(name)) ?? (await this.#startingWith(name))
    if (matches.length > 0) return onlyMatch(matches, 'agent', typed)
    if (isDid) return demandKeyOf(name)
    throw new RookeryError(
      'not_found',
      `No agent that this node has met matches ${JSON.stringify(typed)}. Give its DID.`,
    )
  }

  async didOf(typed: string): Promise<string> {
    return (await this.identityOf(typed)).did
  }

  /** A whole agent id is taken as it is, even if this node has never seen its key. */
  async agentIdOf(typed: string): Promise<string> {
    const name = typed.trim().toLowerCase()
    return /^agent_[0-9a-f]{16}$/.test(name) ? name : (await this.identityOf(typed)).agentId
  }

  /** The handle and description of each agent in the directory, by DID. Those with a default handle are left out. */
  named(): Record<string, { handle: string; description: string }> {
    const cards = this.#parts.directory.all().map(({ record: { did, card } }) => ({ did, card }))
    return Object.fromEntries(
      cards
        .filter(({ card }) => !/^agent-[0-9a-f]{16}$/.test(card.handle))
        .map(({ did, card }) => [did, { handle: card.handle, description: card.description ?? '' }]),
    )
  }

  /** By DID, each handle that leads to its agent and to no other. */
  async usableHandles(): Promise<Map<string, string>> {
    const usable = new Map<string, string>()
    for (const [did, { handle }] of Object.entries(this.named())) {
      const [meant] = (await this.#withHandle(handle).catch(() => undefined)) ?? []
      if (meant?.did === did) usable.set(did, handle)
    }
    return usable
  }

  /** Anyone can take any handle, so only contacts are found by theirs. It is an error if two have the same one. */
  async #withHandle(name: string): Promise<Identity[] | undefined> {
    const handle = name.toLowerCase().replace(/^@/, '')
    const member = this.members.find((each) => each.handle === handle)
    if (member) return [identityOf(member.key)]
    const { key, directory } = this.#parts
    const known = directory
      .all()
      .filter(({ record, isContact }) => isContact || record.did === key.identity.did)
    const onMesh = known.flatMap(({ record }) => (record.card.handle === handle ? record.did : []))
    const onWeb = await this.#otherHandles(handle)
    const dids = [...onMesh, ...onWeb.filter((did) => !directory.get(did))]
    if (dids.length > 1) {
      throw new RookeryError(
        'ambiguous_id',
        `Several agents call themselves ${handle}, such as ${dids[0]} and ${dids[1]}. Give a DID.`,
      )
    }
    return dids.length > 0 ? dids.map(demandKeyOf) : undefined
  }

  /** Looks for a prefix among this agent, its peers, its directory and the authors in its channels. */
  async #startingWith(start: string): Promise<Identity[]> {
    if (!/^(?:agent_|did:key:z6Mk|12D3KooW)./i.test(start)) return []
    const { key, network, store } = this.#parts
    const names = [
      ...network.book.list().map(({ peerId }) => peerId ?? ''),
      ...this.#parts.directory.all().map(({ record }) => record.did),
    ]
    const keys = new Set([
      key.identity.publicKey,
      ...names.flatMap((name) => identityIn(name)?.publicKey ?? []),
    ])
    for (const { log } of store.logs()) for (const author of await log.authors.all()) keys.add(author)
    return [...keys]
      .map(identityOf)
      .filter(
        ({ agentId, did, peerId }) =>
          agentId.startsWith(start.toLowerCase()) || did.startsWith(start) || peerId.startsWith(start),
      )
  }
}
