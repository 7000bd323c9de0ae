// What members do to their team: removing, leaving, raising the rules' version, and exporting the record.
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { hashOf, keyOfSeat } from '../../protocol/record/block.js'
import { Conflict } from '../../protocol/record/replica.js'
import { RULES_VERSION } from '../../protocol/team/rules.js'
import { EXPORT_FORMAT, type ExportHeading } from '../../protocol/team/verify-export.js'
import { reportOf } from './health.js'
import type { Membership } from './membership.js'
import { snapshotOf } from './record/serving.js'
import type { Team, TeamExport } from './reports.js'
import type { TeamService } from './team.js'

/** The key of the member that a user means. */
export async function memberMeant(team: TeamService, typed: string): Promise<string> {
  const { copy } = team.demandMembership()
  const { publicKey } = await team.core.agents.identityOf(typed)
  if (copy.rules.members.get(publicKey)) return publicKey
  throw new RookeryError(
    'not_member',
    `${JSON.stringify(typed)} is not a member of ${copy.rules.facts.name}.`,
  )
}

/** Resolves once the member is gone here, and at the members to which this one is linked. */
export async function remove(membership: Membership, key: string): Promise<void> {
  const { copy, writer, signal } = membership
  const handle = copy.nameOf(key)
  if (copy.rules.members.active(key)) await writer.write({ op: 'remove', key })
  const isGone = await copy.changes.until(() => !copy.rules.members.get(key), Boolean, {
    ms: LIMITS.teamWriteMs,
    signal,
  })
  if (!isGone) throw stillSeated(handle)
  await membership.untilSpread()
}

/** With `force`, it forgets the team without asking it, and the others still count it as a member. */
export async function leave(team: TeamService, force: boolean): Promise<Team> {
  const { id = '', name = '' } = team.marker ?? {}
  const membership = team.marker ? team.membership : team.demandMembership()
  const before = membership && reportOf(membership)
  if (membership && !force) {
    // Its own removal is the first thing that it is not sent, so it may only be shown the proof.
    await remove(membership, membership.self).catch((error) => {
      if (codeOf(error) !== 'not_member') throw error
    })
    if (
      await team.changes.until(
        () => team.membership,
        (now) => !now,
        { ms: LIMITS.teamWriteMs },
      )
    )
      throw stillSeated(before?.handle ?? '')
  }
  await team.forget()
  const nothing = {
    handle: '',
    leader: null,
    committee: [],
    survives: 0,
    position: 0,
    lag: 0,
    epoch: 0,
    members: [],
    rules: 0,
    stateHash: '',
  }
  const { handle, leader, committee, members } = before ?? nothing
  return {
    ...(before ?? { id, name, ...nothing }),
    leader: leader === handle ? null : leader,
    committee: committee.filter((each) => each !== handle),
    members: members.filter((member) => member.handle !== handle),
  }
}

function stillSeated(handle: string): RookeryError {
  return new RookeryError(
    'timeout',
    `${handle} can no longer write to the record, but stays connected until its seat has gone. That needs enough other eligible members to be online.`,
  )
}

/** Raises the rules to the newest version that every seat knows. */
export async function upgrade({ copy, presence, writer, self, signal }: Membership): Promise<void> {
  const others = copy.head.seats.map(keyOfSeat).filter((key) => key !== self)
  const lagging = others.filter((key) => (presence.contactOf(key)?.rules ?? 0) < RULES_VERSION)
  if (copy.rules.facts.rules >= RULES_VERSION) return
  if (lagging.length > 0) {
    const names = lagging.map((key) => copy.nameOf(key)).join(', ')
    throw new RookeryError(
      'upgrade_needed',
      `Every seat must first run this version of Rookery. These do not, or are away: ${names}.`,
    )
  }
  await writer.write({ op: 'upgrade', version: RULES_VERSION })
  await copy.changes.until(() => copy.rules.facts.rules >= RULES_VERSION, Boolean, {
    ms: LIMITS.teamWriteMs,
    signal,
  })
}

export async function exportRecord(team: TeamService, file: string): Promise<TeamExport> {
  const { copy } = team.demandMembership()
  const { parts, base, head } = await snapshotOf(copy)
  const heading: ExportHeading = { format: EXPORT_FORMAT, team: copy.team, head: hashOf(head) }
  async function* lines(): AsyncGenerator<string> {
    yield `${JSON.stringify({ ...heading, conflict: copy.halt instanceof Conflict ? copy.halt.evidence : undefined })}\n`
    for await (const part of parts) yield `${JSON.stringify(part)}\n`
  }
  await team.setup.files.create(file, lines())
  return { file, from: base.position, position: head.position }
}
