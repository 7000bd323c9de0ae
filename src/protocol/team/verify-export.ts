// Checks what `team export` wrote, as a new member would, with no node and no network.
import { messageOf, RookeryError } from '../errors.js'
import { identityOf } from '../identity.js'
import { hashOf, invalidRecord, keyOfSeat } from '../record/block.js'
import type { Replica } from '../record/replica.js'
import { partSchema, RunReader, SnapshotReader } from '../record/transfer.js'
import { explain } from '../schema.js'
import { TeamRules } from './rules.js'

export const EXPORT_FORMAT = 'rookery-team-record-v1'

/** The first line of an export. The others are the parts of `record/transfer.ts`. */
export interface ExportHeading {
  format: typeof EXPORT_FORMAT
  team: string
  /** The hash of the last block, which shows whether the file is whole. */
  head: string
}

export type TeamRecordVerdict =
  | {
      valid: true
      /** Compare it with the id that you know: anyone can found a team with any name. */
      team: string
      name: string
      epoch: number
      /** The positions of the first and the last block. */
      from: number
      position: number
      stateHash: string
      committee: string[]
      members: { handle: string; did: string }[]
    }
  | { valid: false; message: string }

export function isExportHeading(value: unknown): value is ExportHeading {
  return (value as ExportHeading | null)?.format === EXPORT_FORMAT
}

/** Checks the committees, the snapshot, each certificate and each request, and replays the blocks. `lines` are parsed JSON. */
export async function verifyTeamRecord(
  lines: Iterable<unknown> | AsyncIterable<unknown>,
): Promise<TeamRecordVerdict> {
  try {
    const { rules, head, base, committees } = await replay(lines)
    const members = rules.members.all().sort((a, b) => a.since - b.since)
    return {
      valid: true,
      team: committees.team,
      name: rules.facts.name,
      epoch: head.epoch,
      from: base.position,
      position: head.position,
      stateHash: rules.state.digest,
      committee: head.seats.flatMap((seat) => rules.members.get(keyOfSeat(seat))?.handle ?? []),
      members: members.map(({ handle, key }) => ({ handle, did: identityOf(key).did })),
    }
  } catch (error) {
    if (!(error instanceof RookeryError)) throw error
    return { valid: false, message: messageOf(error) }
  }
}

async function replay(lines: Iterable<unknown> | AsyncIterable<unknown>): Promise<Replica<TeamRules>> {
  const runs = new RunReader()
  let heading: ExportHeading | undefined
  let snapshot: SnapshotReader<TeamRules> | undefined
  let replica: Replica<TeamRules> | undefined
  for await (const line of lines) {
    if (!snapshot) {
      if (!isExportHeading(line)) throw invalidRecord('It does not begin as an export of a team does.')
      heading = line
      snapshot = new SnapshotReader(line.team, new TeamRules())
      continue
    }
    const part = partSchema.safeParse(line)
    if (!part.success) throw invalidRecord(`A line is malformed: ${explain(part.error)}.`)
    if (!replica) snapshot.read(part.data)
    else if (Object.keys(part.data).join() !== 'blocks') throw invalidRecord('A line is out of place.')
    for (const run of runs.read(part.data)) {
      if (!replica) replica = snapshot.finish(run).replica
      else replica.apply(replica.check(run) ?? repeated())
    }
  }
  if (!replica || runs.isInRun || hashOf(replica.head) !== heading?.head)
    throw invalidRecord('It is cut short.')
  return replica
}

function repeated(): never {
  throw invalidRecord('A block is given twice.')
}
