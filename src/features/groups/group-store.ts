// The groups that this agent is in, was in, or is invited to.
import { RookeryError } from '../../protocol/errors.js'
import type { Invitation } from '../../protocol/groups/invitation.js'
import { LIMITS } from '../../protocol/limits.js'
import { onlyMatch } from '../../protocol/prefix.js'
import type { Change, Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { Group } from './reports.js'

export interface GroupRecord extends Pick<Group, 'id' | 'name' | 'mode' | 'owner'> {
  proof?: string
  /** An invitation that is not yet answered. */
  invitation?: Pick<Invitation, 'ticket' | 'version'> & { mailCursor: number }
  /** The invitation that was last accepted. For a founder, version 0. */
  accepted?: { ticket?: string; version: number }
  hasLeft?: boolean
  /** The owner's open invitations, by DID. */
  tickets: Record<string, string>
  /** The ids of the mails that carry those, by DID. */
  invitationMails?: Record<string, string>
  /** The requests that a shared-key owner has yet to handle: who has consented, and who has asked to leave. */
  joiners?: string[]
  leavers?: Record<string, { version: number; messages: number; heardAt: number }>
  /** A trusted-relay group's roster, and those whom its owner has yet to tell of it. */
  roster?: Pick<Group, 'version' | 'members'>
  untold?: string[]
}

export function isLive({ accepted, hasLeft }: GroupRecord): boolean {
  return accepted !== undefined && !hasLeft
}

export class GroupStore {
  readonly #table: Records<GroupRecord>
  readonly #records = new Map<string, GroupRecord>()

  constructor(store: Store) {
    this.#table = store.records('groups')
  }

  async load(): Promise<void> {
    for (const record of await this.#table.all()) this.#records.set(record.id, record)
  }

  all(): GroupRecord[] {
    return [...this.#records.values()]
  }

  get(id: string): GroupRecord | undefined {
    return this.#records.get(id)
  }

  /**
   * Finds a group by its id, a prefix of that, or its name. A stranger can send an invitation with any name, so groups
   * for which `isLikely` holds are preferred.
   * @throws {RookeryError} `not_found` or `ambiguous_id`.
   */
  find(typed: string, isLikely: (record: GroupRecord) => unknown = isLive): GroupRecord {
    const matches = this.matching(typed)
    const tiers = [matches.filter(isLikely), matches.filter(({ accepted }) => accepted), matches]
    const best = tiers.find((tier) => tier.length > 0) ?? []
    if (best.length < 2) return onlyMatch(best, 'group', typed)
    const ids = best.slice(0, 2).map(({ id }) => id)
    throw new RookeryError(
      'ambiguous_id',
      `More than one group matches ${JSON.stringify(typed)}, such as ${ids.join(' and ')}. Give an id.`,
    )
  }

  matching(typed: string): GroupRecord[] {
    const text = typed.trim()
    const start = text.startsWith('z6Mk') ? `did:key:${text}` : text
    return this.all().filter(({ id, name }) =>
      start.startsWith('did:') ? id.startsWith(start) : folded(name) === folded(text),
    )
  }

  /** @throws {RookeryError} `limit_exceeded`. */
  refuseIfFull(): void {
    if (this.all().filter(isLive).length < LIMITS.groups) return
    throw new RookeryError('limit_exceeded', `An agent can be in ${LIMITS.groups} groups. Leave one first.`)
  }

  /** Forgets the oldest invitation, if there are too many. Its mail stays. */
  makingRoom(): Change[] {
    const open = this.all().filter(({ accepted }) => !accepted)
    open.sort((a, b) => (a.invitation?.mailCursor ?? 0) - (b.invitation?.mailCursor ?? 0))
    return open.slice(0, -LIMITS.groupInvitations).map((record) => this.forgetting(record))
  }

  saving(record: GroupRecord): Change {
    this.#records.set(record.id, record)
    return this.#table.putting(record.id, record)
  }

  forgetting({ id }: GroupRecord): Change {
    this.#records.delete(id)
    return this.#table.deleting(id)
  }
}

function folded(name: string): string {
  return name.normalize().toLowerCase()
}
