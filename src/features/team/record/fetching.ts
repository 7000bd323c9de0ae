// Takes the record from another member. Nothing that it sends is trusted: every block and snapshot is checked.
import type { Frames } from '../../../core/network.js'
import { jsonIn } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import { invalidRecord } from '../../../protocol/record/block.js'
import type { Proof } from '../../../protocol/record/certificate.js'
import type { CommitteeHistory } from '../../../protocol/record/committees.js'
import type { Replica, Run } from '../../../protocol/record/replica.js'
import { type Part, partSchema, RunReader, SnapshotReader } from '../../../protocol/record/transfer.js'
import { TeamRules } from '../../../protocol/team/rules.js'
import type { Ask } from './serving.js'
import type { RecordStorage } from './storage.js'

/** Where the record goes. A member's `Copy` is one, and a node that is joining has another. */
export interface Destination {
  readonly storage: RecordStorage
  isBehind(committees: CommitteeHistory, snapshot: Proof): boolean
  replace(replica: Replica<TeamRules>, run: Run, hash: string): void
  accept(run: Run): void
}

/** The storage has room for one snapshot beside the one in use. */
const receiving = new WeakSet<RecordStorage>()

export function isReceivingSnapshot(storage: RecordStorage): boolean {
  return receiving.has(storage)
}

export async function fetchRecord(frames: Frames, ask: Ask, destination: Destination): Promise<void> {
  await frames.write(JSON.stringify(ask))
  await takeRecord(partsIn(frames), ask.team, destination)
}

/** @throws {RookeryError} `invalid_record`, `record_conflict` or `upgrade_needed`, or whatever `parts` throws. */
export async function takeRecord(
  parts: AsyncIterator<Part>,
  team: string,
  destination: Destination,
): Promise<void> {
  const { storage } = destination
  const runs = new RunReader()
  for (let next = await parts.next(); !next.done; next = await parts.next()) {
    if (storage.queuedBytes > LIMITS.commitBytes) await storage.flush()
    const isSnapshot = next.value.committees !== undefined
    const received = isSnapshot
      ? await takeSnapshot(next.value, parts, runs, team, destination)
      : runs.read(next.value)
    if (!received) return
    for (const run of received) destination.accept(run)
  }
}

/** Gives the runs that came in the same part as the snapshot's first. Undefined if the snapshot is not taken. */
async function takeSnapshot(
  first: Part,
  parts: AsyncIterator<Part>,
  runs: RunReader,
  team: string,
  destination: Destination,
): Promise<Run[] | undefined> {
  const { storage } = destination
  const rules = new TeamRules()
  const reader = new SnapshotReader(team, rules)
  const readNext = async (): Promise<Part> => {
    const next = await parts.next()
    if (next.done) throw new Error('the snapshot was cut short')
    reader.read(next.value)
    return next.value
  }
  reader.read({ committees: first.committees })
  while (!reader.proof) if ((await readNext()).rows) throw invalidRecord('A snapshot is out of order.')
  const isWanted = (): boolean => destination.isBehind(reader.committees, reader.proof as Proof)
  if (!isWanted() || receiving.has(storage)) return undefined

  receiving.add(storage)
  try {
    const write = await storage.beginSnapshot()
    rules.state.disk = storage.rowReader('arriving')
    for (;;) {
      const part = await readNext()
      if (part.rows) await write(part.rows)
      const [run, ...later] = runs.read(part)
      if (!run) continue
      if (!isWanted()) return undefined
      const { replica, hash } = reader.finish(run)
      destination.replace(replica, run, hash)
      return later
    }
  } finally {
    receiving.delete(storage)
  }
}

async function* partsIn(frames: Frames): AsyncGenerator<Part> {
  for (let json = jsonIn(await frames.read()); json !== null; json = jsonIn(await frames.read())) {
    const part = partSchema.safeParse(json).data
    if (!part) throw invalidRecord('A frame is malformed.')
    yield part
  }
}
