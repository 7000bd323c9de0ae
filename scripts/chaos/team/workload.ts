// A workload is one use of the record, with its own checks. To add one, write a file in `workloads/`, and list it in `run.ts`.
import type { Feature } from '../../../dist/core/feature.js'
import type { ErrorCode, Rookery } from '../../../dist/index.js'
import type { Block } from '../../../dist/protocol/record/block.js'
import type { TeamRules } from '../../../dist/protocol/team/rules.js'
import type { Activity, Caller } from '../agent.js'
import type { Fault } from '../plan.js'
import type { Counts } from '../report.js'
import type { Step } from './replay.js'

/** What any call can meet in an outage, or while its node is out of the team. */
export const OUTAGES: ErrorCode[] = ['no_quorum', 'outcome_unknown', 'not_member']

/** A team that has healed, and whose members agree. */
export interface Ending {
  nodes: Rookery[]
  /** Every certified block from the first on. */
  blocks: Block[]
  /** The state that those blocks give. */
  rules: TeamRules
  steps: Step[]
  /** Each with the moment at which it struck, by the steady clock. */
  faults: (Fault & { startedAt: number })[]
}

/** A new one is made for each seed, and remembers what its agents were told. */
export interface Workload {
  /** Only one simulated seed in this many has it, to save time. By default all do. */
  oneIn?: number
  /** The nodes are built with only the features that some workload names, and those that these need. */
  features: Feature[]
  /** Every node's agent does each of them. The first writes, and is also done just before a node dies. */
  activities: [Activity<Caller>, ...Activity<Caller>[]]
  /** After healing, brings what was begun to an end. It gives up at `until`, by the steady clock, and leaves the rest to `judge`. */
  finish?(nodes: Rookery[], until: number): Promise<void>
  counts(): Counts
  /** For each check, by its name, what it has found wrong. */
  judge(ending: Ending): Promise<Record<string, Iterable<string>>>
}
