import { HANDLE } from '../../protocol/alf/card.js'
import { demandKeyOf } from '../../protocol/alf/did.js'
import { RookeryError } from '../../protocol/errors.js'
import { type Identity, identityIn, identityOf } from '../../protocol/identity.js'
import { didYouMean } from '../../protocol/near-names.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { Waiter } from '../async/waiter.js'
import type { NodeParts } from '../parts.js'

type Parts = Pick<NodeParts, 'key' | 'store' | 'network' | 'directory'>

/** A DID of up to this length is taken for a prefix. A longer one that is not valid was mistyped. */
const SHORTENED_DID_LENGTH = 48

/** The handle on the card of an agent that has chosen none. */
const DEFAULT_HANDLE = /^agent-[0-9a-f]{16}$/

/** A member of this node's team, with the name that the team's record gives it. */
export interface NamedMember extends Identity {
  name: string
}

/** Gives the agents outside the mesh that have this handle, or all that have any. */
type OtherHandles = (handle?: string) => Promise<{ handle: string; did: string }[]>

/**
 * Finds the agent that a user means. An agent id is only a hash, so its key has to have been seen.
 * In a team, the only handles are the members' names. Outside one, they are those that agents put on their cards.
 */
export class Agents {
  /** Notified when `members` changes. */
  readonly changes = new Waiter()
  /** The name under which this node is joining a team just now. Posts can arrive before the record does. */
  joiningAs: string | undefined
  readonly #parts: Parts
  #members: NamedMember[] = []
  #otherHandles: OtherHandles = async () => []

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** Empty outside a team. */
  get members(): NamedMember[] {
    return this.#members
  }

  setMembers(members: { key: string; handle: string }[]): void {
    this.#members = members.map(({ key, handle }) => ({ ...identityOf(key), name: handle }))
    this.changes.notify()
  }

  /** What follows the `@` in a mention of this agent. */
  get ownName(): string | undefined {
    const { did } = this.#parts.key.identity
    if (this.#members.length > 0) return this.#members.find((member) => member.did === did)?.name
    const handle = this.#parts.directory.get(did)?.record.card.handle
    return handle && isChosen(handle) ? handle : undefined
  }

  /** Lets a feature give the handles of agents outside the mesh. */
  addHandles(otherHandles: OtherHandles): void {
    this.#otherHandles = otherHandles
  }

  /** @throws {RookeryError} `invalid_did`, `not_found` or `ambiguous_id`. */
  async identityOf(typed: string): Promise<Identity> {
    const name = typed.trim()
    const isDid = /^did:/i.test(name)
    if (isDid && name.length > SHORTENED_DID_LENGTH) return demandKeyOf(name)
    const spelled = identityIn(name)
    if (spelled) return spelled

    const called = await this.called(name)
    if (called) return called
    const matches = await this.#startingWith(name)
    if (matches.length > 0) return onlyMatch(matches, 'agent', typed)
    if (isDid) return demandKeyOf(name)
    const handles = [...this.#members.map((member) => member.name), ...(await this.usableHandles()).values()]
    const near = didYouMean(name.replace(/^@/, ''), handles)
    throw new RookeryError(
      'not_found',
      this.#members.length > 0
        ? `No member of the team matches ${JSON.stringify(typed)}.${near || " Give a member's name, or a DID."}`
        : `No agent that this node has met matches ${JSON.stringify(typed)}.${near || ' Give its DID.'}`,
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

  /**
   * The agent with this name or handle, in any letter case and with or without an `@`.
   * @throws {RookeryError} `ambiguous_id`.
   */
  async called(typed: string): Promise<Identity | undefined> {
    const handle = typed.trim().toLowerCase().replace(/^@/, '')
    if (this.#members.length > 0) {
      const member = this.#members.find(({ name }) => name === handle)
      return member && identityOf(member.publicKey)
    }
    if (!HANDLE.test(handle)) return undefined
    const [did, another] = (await this.#claimants(handle)).get(handle) ?? []
    if (another) {
      throw new RookeryError(
        'ambiguous_id',
        `Several agents call themselves ${handle}, such as ${did} and ${another}. Give a DID.`,
      )
    }
    return did === undefined ? undefined : demandKeyOf(did)
  }

  /** The card of each agent in the directory that has chosen a handle, by DID, and whether that handle leads to it. */
  async cards(): Promise<Record<string, { handle: string; description: string; isUsable: boolean }>> {
    const usable = await this.usableHandles()
    return Object.fromEntries(
      this.#parts.directory
        .all()
        .filter(({ record }) => !DEFAULT_HANDLE.test(record.card.handle))
        .map(({ record: { did, card } }) => [
          did,
          { handle: card.handle, description: card.description ?? '', isUsable: usable.has(did) },
        ]),
    )
  }

  /** By DID, each card's handle that leads to its agent and to no other. In a team there is none. */
  async usableHandles(): Promise<Map<string, string>> {
    if (this.#members.length > 0) return new Map()
    const claims = [...(await this.#claimants())]
    return new Map(
      claims.flatMap(([handle, [did, another]]) =>
        did && !another && isChosen(handle) ? [[did, handle]] : [],
      ),
    )
  }

  /** By handle, the DIDs that it could mean. Anyone can take any handle, so a stranger counts only where no contact has it. */
  async #claimants(only?: string): Promise<Map<string, string[]>> {
    const { key, directory } = this.#parts
    const contacts = new Map<string, string[]>()
    const strangers = new Map<string, string[]>()
    const add = (claims: Map<string, string[]>, handle: string, did: string): void => {
      if (only !== undefined && handle !== only) return
      if (!claims.get(handle)?.push(did)) claims.set(handle, [did])
    }
    for (const { record, isContact } of directory.all()) {
      const { did, card } = record
      if (isContact || did === key.identity.did) add(contacts, card.handle, did)
      else if (!DEFAULT_HANDLE.test(card.handle)) add(strangers, card.handle, did)
    }
    for (const { handle, did } of await this.#otherHandles(only))
      if (!directory.get(did)) add(contacts, handle, did)
    return new Map([...strangers, ...contacts])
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

/** False for a default handle, and for one that cannot be typed or would be taken for a key. */
function isChosen(handle: string): boolean {
  return HANDLE.test(handle) && !DEFAULT_HANDLE.test(handle) && !identityIn(handle)
}
