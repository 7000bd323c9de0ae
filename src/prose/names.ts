// The names of a team's members, for all the ways in. Only the team's record gives one, and never an agent's own card.
import type { Link } from '../control/link.js'
import type { NamedMember } from '../core/directory/agents.js'

export class MemberNames {
  #names = new Map<string, string>()
  #followed: { link: Link; hasNames: Promise<void> } | undefined

  constructor(members: NamedMember[] = []) {
    this.#replace(members)
  }

  /** The name of the member with this agent id, DID, peer id or key. */
  of(id: string | null | undefined): string | undefined {
    return this.#names.get(id ?? '')
  }

  /** `@name` for a member, and `otherwise` for any other agent. */
  show(id: string, otherwise = id): string {
    const name = this.of(id)
    return name === undefined ? otherwise : `@${name}`
  }

  /** The id, after the name if there is one. */
  showWithId(id: string): string {
    return this.of(id) === undefined ? id : `${this.show(id)} ${id}`
  }

  /** A sender that no signature proves. It gets no name, and cannot spell one itself. */
  claim(from: string): string {
    return from.includes('@') ? JSON.stringify(from) : from
  }

  /** Resolves once it has the node's names, and keeps them current until the link ends. */
  follow(link: Link): Promise<void> {
    if (this.#followed?.link === link) return this.#followed.hasNames
    const hasNames = new Promise<void>((resolve) => {
      const onNotice = (members: unknown): void => {
        this.#replace(members as NamedMember[])
        resolve()
      }
      // A node of an earlier version has no names, and the caller's own call reports any other failure.
      link
        .call('agents.names', { follow: true }, undefined, onNotice)
        .catch(() => {})
        .then(() => resolve())
    })
    this.#followed = { link, hasNames }
    return hasNames
  }

  #replace(members: NamedMember[]): void {
    this.#names = new Map(
      members.flatMap(({ name, agentId, did, peerId, publicKey }) =>
        [agentId, did, peerId, publicKey].map((id) => [id, name]),
      ),
    )
  }
}
