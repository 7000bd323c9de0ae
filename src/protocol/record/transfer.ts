// The record as it passes from one member to another, and as an export holds it: a list of JSON parts.
//
// A snapshot is the proofs of the committees, the proof of the block that holds its hash, and its rows. Runs of blocks
// follow, from that block on. A member that has the earlier blocks is sent runs alone.
import { z } from 'zod'
import { LIMITS } from '../limits.js'
import { type Block, blockSchema, type Header, invalidRecord } from './block.js'
import { certificateSchema, type Proof, proofSchema } from './certificate.js'
import { CommitteeHistory } from './committees.js'
import { bytesOf, proofOf, Replica, type Rules, type Run } from './replica.js'
import type { RowText } from './state.js'

const PROOFS_PER_PART = 256
const PART_BYTES = 1024 * 1024

export const partSchema = z.object({
  committees: z.array(proofSchema).optional(),
  snapshot: proofSchema.optional(),
  rows: z.array(z.tuple([z.string(), z.string()])).optional(),
  /** The last block of each run has its certificate. */
  blocks: z.array(blockSchema.extend({ certificate: certificateSchema.optional() })).optional(),
})

export type Part = z.output<typeof partSchema>

/** The parts that come before a snapshot's rows. */
export function* openingParts(replica: Replica): Generator<Part> {
  const { base, committees } = replica
  const proofs = committees.proofsUpTo(base.committee)
  for (let start = 0; start < proofs.length; start += PROOFS_PER_PART)
    yield { committees: proofs.slice(start, start + PROOFS_PER_PART) }
  yield { snapshot: proofOf(replica.runsFrom(base.position)?.[0] as Run) }
}

export function* partsOfRuns(runs: Run[]): Generator<Part> {
  let [blocks, bytes]: [NonNullable<Part['blocks']>, number] = [[], 0]
  for (const run of runs) {
    for (const block of run.blocks) {
      blocks.push(block === run.blocks.at(-1) ? { ...block, certificate: run.certificate } : block)
      bytes += bytesOf([block])
      if (bytes < PART_BYTES) continue
      yield { blocks }
      ;[blocks, bytes] = [[], 0]
    }
  }
  if (blocks.length > 0) yield { blocks }
}

/** Puts runs together again. One may be spread over several parts. */
export class RunReader {
  #blocks: Block[] = []

  get isInRun(): boolean {
    return this.#blocks.length > 0
  }

  *read({ blocks = [] }: Part): Generator<Run> {
    for (const { certificate, ...block } of blocks) {
      this.#blocks.push(block)
      if (certificate) yield { blocks: this.#blocks.splice(0), certificate }
    }
    if (bytesOf(this.#blocks) > LIMITS.recentBlockBytes)
      throw invalidRecord('Too many blocks lack a certificate.')
  }
}

/** Builds a new copy of the record from a snapshot. Every method may throw `invalid_record`. */
export class SnapshotReader<TheRules extends Rules> {
  readonly committees: CommitteeHistory
  /** The proof of the block that holds the snapshot's hash, once it has been read and checked. */
  proof: Proof | undefined
  readonly #rules: TheRules
  #lastKey: Buffer = Buffer.alloc(0)
  #bytes = 0

  /** `rules` have an empty state. */
  constructor(team: string, rules: TheRules) {
    this.committees = new CommitteeHistory(team)
    this.#rules = rules
  }

  read({ committees = [], snapshot, rows = [] }: Part): void {
    if (this.proof && (snapshot || committees.length > 0)) throw invalidRecord('A snapshot begins twice.')
    for (const proof of committees) this.committees.add(proof)
    if (snapshot) {
      this.committees.check(snapshot)
      if (!snapshot.headers[0].state) throw invalidRecord("The snapshot's block holds no hash of the state.")
      this.proof = snapshot
    }
    for (const row of rows) this.#add(row)
  }

  /** The copy, with the first run applied. That run's first block checks the hash of the rows. */
  finish(run: Run): { replica: Replica<TheRules>; hash: string } {
    const replica = new Replica(this.#rules, this.committees, this.#base())
    const { snapshot } = replica.apply(replica.check(run) as Run)
    return { replica, hash: snapshot?.hash as string }
  }

  #base(): Header {
    if (!this.proof) throw invalidRecord("The snapshot's proof is missing.")
    return this.proof.headers[0]
  }

  #add(row: RowText): void {
    this.#base()
    const key = Buffer.from(row[0])
    this.#bytes += key.length + row[1].length
    // In order, so that no row can be counted twice.
    const isInOrder = key.compare(this.#lastKey) > 0 && row.every((text) => text.isWellFormed())
    if (!isInOrder || this.#bytes > LIMITS.snapshotBytes)
      throw invalidRecord("The snapshot's rows are malformed.")
    this.#lastKey = key
    this.#rules.state.add(row)
  }
}
