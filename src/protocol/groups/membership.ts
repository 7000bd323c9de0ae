// Who may write in a shared-key group, as one member works it out from the owner's entries.
//
// They may arrive in any order. A roster comes into force once the version before it has, and once
// the lists that it names are here. A message is valid if its author is in the roster whose key it
// uses, and either is still a member or was removed by a roster that lists this very message.
import { demandKeyOf } from '../alf/did.js'
import type { SigningKey } from '../ed25519.js'
import { entryIdentity } from '../swarmrelay/entry.js'
import type { SignedEntry } from '../swarmrelay/envelope.js'
import type { GroupKey } from './message.js'
import { GROUP_ENTRY } from './names.js'
import { keptSchema, keyIn, type Roster, rosterSchema } from './roster.js'

/** The period during which one roster and its key are in force. */
export interface Epoch extends Pick<Roster, 'version' | 'kid' | 'removed'> {
  members: Set<string>
  /** Undefined if the reader was no member. */
  key: GroupKey | undefined
}

/** A message, by its author, the version of its key, and its entry's identity. */
export interface Authored {
  from: string
  version: number
  identity: string
}

export class Membership {
  /** The newest epoch that is in force. */
  current: Epoch | undefined
  readonly #group: string
  readonly #ownerKey: string
  readonly #reader: SigningKey
  readonly #inForce = new Map<string, Epoch>()
  readonly #waiting = new Map<string, Epoch>()
  readonly #lists = new Map<string, string[]>()
  /** Each agent's removals, in the order of their versions. */
  readonly #removals = new Map<string, { version: number; kept: Set<string> }[]>()

  constructor(group: string, owner: string, reader: SigningKey) {
    this.#group = group
    this.#ownerKey = demandKeyOf(owner).publicKey
    this.#reader = reader
  }

  /** Whether a newer roster has arrived, but still waits for an earlier one or for a list that it names. */
  get isBehind(): boolean {
    return [...this.#waiting.values()].some(({ version }) => version > (this.current?.version ?? 0))
  }

  /** Undefined if the entry is none of the owner's rosters or lists. Else, the epochs that it brought into force. */
  add({ envelope, senderPublicKey }: SignedEntry): Epoch[] | undefined {
    if (senderPublicKey !== this.#ownerKey) return undefined
    if (envelope.type === GROUP_ENTRY.kept) {
      const { data } = keptSchema.safeParse(envelope.payload)
      if (!data) return undefined
      this.#lists.set(entryIdentity(envelope), data.entries)
      return this.#advance()
    }
    const roster =
      envelope.type === GROUP_ENTRY.roster ? rosterSchema.safeParse(envelope.payload).data : undefined
    if (roster?.group !== this.#group) return undefined
    const { version, kid, removed } = roster
    const members = new Set(Object.keys(roster.members))
    if (!this.#inForce.has(kid))
      this.#waiting.set(kid, { version, kid, removed, members, key: keyIn(roster, this.#reader) })
    return this.#advance()
  }

  epochOf(kid: string): Epoch | undefined {
    return this.#inForce.get(kid)
  }

  isRemovedSince(agent: string, version: number): boolean {
    return this.#removalAfter(agent, version) !== undefined
  }

  /** Whether a message still counts. Its author must be a member of the epoch whose key it uses. */
  isValid({ from, version, identity }: Authored): boolean {
    return this.#removalAfter(from, version)?.kept.has(identity) ?? this.current?.members.has(from) === true
  }

  #removalAfter(agent: string, version: number): { kept: Set<string> } | undefined {
    return this.#removals.get(agent)?.find((removal) => removal.version > version)
  }

  #advance(): Epoch[] {
    const begun: Epoch[] = []
    for (const epoch of [...this.#waiting.values()].sort(byAge)) {
      if (epoch.version > (this.current?.version ?? 0) + 1) break
      if (!Object.values(epoch.removed).every((lists) => lists.every((list) => this.#lists.has(list))))
        continue
      this.#begin(epoch)
      begun.push(epoch)
    }
    return begun
  }

  #begin(epoch: Epoch): void {
    const { kid, version, removed } = epoch
    this.#waiting.delete(kid)
    this.#inForce.set(kid, epoch)
    if (!this.current || byAge(this.current, epoch) < 0) this.current = epoch
    for (const [agent, lists] of Object.entries(removed)) {
      const kept = new Set(lists.flatMap((list) => this.#lists.get(list) ?? []))
      const others = this.#removals.get(agent) ?? []
      const twin = others.find((removal) => removal.version === version)
      if (twin) twin.kept = new Set([...twin.kept, ...kept])
      else
        this.#removals.set(
          agent,
          [...others, { version, kept }].sort((a, b) => a.version - b.version),
        )
    }
  }
}

/** An owner whose home was restored can sign one version twice. All members then pick the same of the two. */
function byAge(a: Epoch, b: Epoch): number {
  return a.version - b.version || (a.kid < b.kid ? -1 : 1)
}
