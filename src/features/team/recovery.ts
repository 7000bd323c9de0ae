// Recovery: the recovery key begins a new epoch from this member's copy, with this member as its one seat.
import { join } from 'node:path'
import { env } from '../../core/env.js'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { keyOfSeat } from '../../protocol/record/block.js'
import type { Replica } from '../../protocol/record/replica.js'
import { partsOfRuns } from '../../protocol/record/transfer.js'
import { recoveryRun } from '../../protocol/team/origins.js'
import type { TeamRules } from '../../protocol/team/rules.js'
import type { Membership } from './membership.js'
import { parseRecoveryFile } from './recovery-file.js'
import type { TeamService } from './team.js'

/** How long it waits to get the blocks that other members have reported. */
const CATCH_UP_MS = 10_000

/** A recovery file's bytes, and what to call it in a message. */
interface RecoveryFile {
  source: string
  bytes: Uint8Array
}

export async function readRecoveryFile({ setup }: TeamService, path: string): Promise<RecoveryFile> {
  const bytes = await setup.files.read(path)
  if (bytes) return { source: path, bytes }
  throw new RookeryError('not_found', `There is no file ${path}.`)
}

export async function recover(
  team: TeamService,
  { source, bytes }: RecoveryFile,
  yes: boolean,
  signal: AbortSignal,
): Promise<void> {
  const membership = team.demandMembership()
  const { copy, presence, seat } = membership
  const file = parseRecoveryFile(bytes, source)
  if (file.team !== copy.team || file.key.identity.publicKey !== copy.replica.committees.recoveryKey)
    throw new RookeryError(
      'invalid_key',
      `${source} does not hold the recovery key of the team ${copy.rules.facts.name}.`,
    )

  const isNewest = (): boolean =>
    Boolean(copy.halt) ||
    presence
      .statuses()
      .every(([, { epoch, position }]) => (epoch - copy.head.epoch || position - copy.head.position) <= 0)
  await copy.changes.until(isNewest, Boolean, { ms: CATCH_UP_MS, signal })
  if (copy.halt && copy.halt.code !== 'record_conflict') throw copy.halt
  if (!copy.rules.members.active(membership.self))
    throw new RookeryError('not_member', 'This member is being removed. Recover on another.')
  if (!yes) throw new RookeryError('needs_consent', `${describeLoss(membership)} Add --yes to go on.`)

  const { head: base, rules } = copy
  const recovery = {
    base,
    state: rules.state.digest,
    epoch: base.epoch + 1,
    seat: seat.raft.seat,
    time: copy.time,
  }
  copy.beginEpoch(recoveryRun(file.key, recovery))
  await copy.storage.flush()
  await membership.untilLed(CATCH_UP_MS)
}

function describeLoss({ copy, presence, self }: Membership): string {
  const { position, time, seats } = copy.head
  const absent = seats.map(keyOfSeat).flatMap((key) => (presence.isOnline(key) ? [] : copy.nameOf(key)))
  const sentences = [
    presence.route && 'The team has a leader, so it may need no recovery.',
    `The team would go on from block ${position}, of ${new Date(time).toISOString()}, with ${copy.nameOf(self)} as its only seat and an admin.`,
    `Any later write or removal${absent.length > 0 ? ` that only ${absent.join(' and ')} had` : ''} is lost. Every ticket and lease ends.`,
    absent.length > 0 &&
      'If those seats are only out of reach, they go on by themselves until they hear of this, and then lose what they wrote.',
  ]
  return sentences.filter(Boolean).join(' ')
}

/** Has a member that was ahead of a recovery's base save what it loses, and say so. */
export function reportRollbacks({ core, setup }: TeamService, { copy }: Membership): void {
  async function report(replaced: Replica<TeamRules>): Promise<void> {
    const { origin } = copy.replica.committees
    const blocks = replaced.head.position - origin.position + 1
    if (blocks <= 0) return copy.storage.setFact('rollback', undefined)
    const readmitted = copy.rules.members
      .all()
      .filter(({ key, since }) => since < origin.position && !replaced.rules.members.active(key))
      .map(({ key }) => key)
    const runs = replaced.runsFrom(origin.position) ?? replaced.runsFrom(replaced.base.position) ?? []
    const lines = [...partsOfRuns(runs)].map((part) => `${JSON.stringify(part)}\n`)
    let file: string | null = join(core.home, `lost-blocks-${origin.epoch}.jsonl`)
    await setup.files.write(file, lines.join('')).catch((error) => {
      core.warn(`Cannot write ${file}: ${messageOf(error)}`)
      file = null
    })
    copy.storage.setFact('rollback', { at: env.now(), blocks, readmitted, file })
    const removals =
      readmitted.length > 0
        ? ` That undid the removal of ${readmitted.map((key) => copy.nameOf(key)).join(', ')}.`
        : ''
    core.warn(
      `The team was recovered from an earlier block, so this member has lost ${blocks} blocks.${removals}${file ? ` They are saved in ${file}.` : ''}`,
    )
  }
  copy.listen({
    onRun: (_, replaced) => void (replaced && replaced.head.epoch < copy.head.epoch && report(replaced)),
  })
}
