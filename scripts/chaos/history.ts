// What a run leaves for the checks: what the nodes said while it went on, and what they hold afterwards.
import type { SentMail, Tally, Task } from '../../dist/index.js'

export const CHANNELS = ['general', 'business'] as const
/** All that the agents write starts so. */
export const NAME_START = 'text-'

/** Whatever an agent reads by cursor. */
export type Feed = (typeof CHANNELS)[number] | 'mail' | 'shared-key' | 'trusted-relay' | 'inbox'

export interface Item {
  cursor: number
  /** Unique to one post, ballot, mail or message. */
  name: string
}

export type Feeds = Partial<Record<Feed, Item[]>>

/** Something that a node has acknowledged. Nodes are named by their numbers. */
export interface Sent {
  name: string
  from: number
  feed: Feed
  /** Those who must end with it. */
  to: number[]
  /** The place that its author gave it. */
  cursor?: number
  /** For what travels as mail: its id in the author's outbox, and the node that takes it from there. */
  mail?: { id: string; to: number }
}

/** A claim that its claimant was told it holds. The times are the ledger's. */
export interface Grant {
  task: string
  node: number
  generation: number
  claimedAt: number
  leaseEndsAt: number
}

export class History {
  readonly sent: Sent[] = []
  /** For each node, what its reader was handed, going on from its last cursor after every fault. */
  readonly read: Feeds[]
  /** `isBackdated` means dated before its ledger's store was made. */
  readonly polls: { id: string; creator: number; ledger: number | null; isBackdated: boolean }[] = []
  /** Ballots that were reported as counted. */
  readonly counted: { poll: string; ballot: string }[] = []
  /** Tallies that were reported as final. */
  readonly finals: Pick<Tally, 'pollId' | 'tallyId'>[] = []
  readonly tasks: { id: string; creator: number }[] = []
  readonly grants: Grant[] = []
  /** Those that were asked for, whatever came of it. */
  readonly releases: Pick<Grant, 'task' | 'generation'>[] = []
  /** Results that were accepted. */
  readonly results: { task: string; result: string }[] = []
  /** How often the guest was removed from the shared-key group, which changes its key. */
  rekeys = 0
  /** Crashes, hangs, and errors that no fault excuses. */
  readonly errors: string[]

  constructor(nodes: number, errors: string[] = []) {
    this.errors = errors
    this.read = Array.from({ length: nodes }, () => ({}))
  }
}

/** All that one node holds. */
export interface NodeState {
  did: string
  feeds: Feeds
  digests: Record<string, string>
  /** How many sequence numbers an author has used twice, as the node's audit finds. */
  reusedSequences: number
  outbox: SentMail[]
  tallies: Tally[]
  tasks: Task[]
}
