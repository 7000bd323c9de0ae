// One member's copy of the record: it checks certified blocks, and applies them under rules that it knows nothing of.
import { RookeryError } from '../errors.js'
import { LIMITS } from '../limits.js'
import { type Block, follows, type Header, hashOf, invalidRecord, needsState } from './block.js'
import type { Certificate, Proof } from './certificate.js'
import type { CommitteeHistory } from './committees.js'
import type { Certified } from './raft.js'
import { type Request, releaseRequests, requestsIn } from './request.js'
import type { SnapshotChanges, State } from './state.js'

/** What a block costs beside its body. */
const HEADER_BYTES = 1000

/** They are deterministic: the same blocks give the same state on every node. */
export interface Rules {
  readonly state: State
  /**
   * Checks a statement, or a change of seats, against the present state.
   * @throws {RookeryError} `invalid_record`, or `upgrade_needed`.
   */
  check(header: Header, previous: Header | undefined): void
  /** It does not throw. A request that the rules refuse has that as its result. */
  apply(header: Header, requests: Request[]): void
}

/** Blocks in order, of which the certificate signs the last. */
export interface Run {
  blocks: Block[]
  certificate: Certificate
}

/** What applying a run leaves to be saved, besides the run. */
export interface Applied {
  snapshot?: SnapshotChanges
  /** Of a change of seats. */
  proof?: Proof
}

/** Two certified histories that cannot both be true. */
export class Conflict extends RookeryError {
  readonly evidence: Proof[]

  constructor(message: string, evidence: Proof[]) {
    super('record_conflict', message)
    this.evidence = evidence
  }
}

export function firstOf({ blocks }: Run): Header {
  return (blocks[0] as Block).header
}

export function lastOf({ blocks }: Run): Header {
  return (blocks.at(-1) as Block).header
}

export function proofOf({ blocks, certificate }: Run): Proof {
  return { headers: blocks.map(({ header }) => header) as Proof['headers'], certificate }
}

export function bytesOf(blocks: Block[]): number {
  return blocks.reduce((sum, { body }) => sum + HEADER_BYTES + body.length, 0)
}

export class Replica<TheRules extends Rules = Rules> {
  readonly rules: TheRules
  readonly committees: CommitteeHistory
  /** The block that holds the hash of the last snapshot. */
  base: Header
  bytesSinceBase = 0
  /** All since the base, and as many older ones as fit, so that a member that lags a little needs no snapshot. */
  readonly #runs: Run[] = []
  #keptBytes = 0

  /** `rules` hold the state before `base`. The first run that is given must begin with that block. */
  constructor(rules: TheRules, committees: CommitteeHistory, base: Header) {
    this.rules = rules
    this.committees = committees
    this.base = base
  }

  /** The newest certified block. There is one once a run has been applied. */
  get head(): Header {
    return lastOf(this.#runs.at(-1) as Run)
  }

  get certified(): Certified {
    return { header: this.head, certificate: (this.#runs.at(-1) as Run).certificate }
  }

  /** The runs that hold the blocks from this position on. Undefined if that block is no longer kept. */
  runsFrom(position: number): Run[] | undefined {
    const index = this.#runs.findLastIndex((run) => firstOf(run).position <= position)
    return index === -1
      ? undefined
      : this.#runs.slice(index).filter((run) => lastOf(run).position >= position)
  }

  headerAt(position: number): Header | undefined {
    const [run] = this.runsFrom(position) ?? []
    return run?.blocks[position - firstOf(run).position]?.header
  }

  /**
   * Checks a block that has no certificate yet, as far as the state allows.
   * @throws {RookeryError} `invalid_record`, or `upgrade_needed`.
   */
  vet(block: Block, previous: Header): void {
    if (!follows(block.header, previous))
      throw invalidRecord(`Block ${block.header.position} does not follow the one before it.`)
    requestsIn(block)
    if (previous === this.head) this.#checkAgainstState(block.header, previous)
  }

  /**
   * Checks a run from another node. Gives the part of it that is new, if any.
   * @throws {RookeryError} `invalid_record`, `upgrade_needed`, or a `Conflict`.
   */
  check(run: Run): Run | undefined {
    const head = this.#runs.length > 0 ? this.head : undefined
    const { committee, position } = lastOf(run)
    // The keys of a past committee may have been stolen since, so what they sign proves nothing.
    if (head && committee < head.committee && position <= head.position) return undefined
    this.committees.check(proofOf(run))
    if (head) this.#checkAgrees(run)
    const blocks = run.blocks.filter(({ header }) => header.position > (head?.position ?? -1))
    const [first, ...rest] = blocks.map(({ header }) => header)
    if (!first) return undefined
    const isNext = head ? follows(first, head) : hashOf(first) === hashOf(this.base)
    if (!isNext || rest.some((header) => needsState(header, first)))
      throw invalidRecord(`Block ${first.position} is out of place.`)
    blocks.forEach(requestsIn)
    this.#checkAgainstState(first, head)
    return { blocks, certificate: run.certificate }
  }

  /** For a run that `check` gave, or that this node certified itself. */
  apply(run: Run): Applied {
    const first = firstOf(run)
    const snapshot = first.state === undefined ? undefined : this.rules.state.takeSnapshot()
    if (snapshot) [this.base, this.bytesSinceBase] = [first, 0]
    for (const block of run.blocks) {
      this.rules.apply(block.header, requestsIn(block))
      releaseRequests(block)
    }
    this.#keep(run)
    return { snapshot, proof: this.committees.note(lastOf(run), run.certificate) }
  }

  #checkAgainstState(header: Header, previous: Header | undefined): void {
    if (header.state !== undefined && header.state !== this.rules.state.digest)
      throw invalidRecord(`Block ${header.position} holds a wrong hash of the state.`)
    this.rules.check(header, previous)
  }

  #checkAgrees(run: Run): void {
    const position = Math.min(lastOf(run).position, this.head.position)
    const start = firstOf(run)
    const header = run.blocks[position - start.position]?.header
    const theirs = header ? hashOf(header) : start.position === position + 1 && start.previous
    const ours = this.headerAt(position)
    if (!ours || !theirs || theirs === hashOf(ours)) return
    const evidence = [proofOf(this.runsFrom(position)?.[0] as Run), proofOf(run)]
    throw new Conflict(
      `The committee has certified two histories, which differ at block ${position}.`,
      evidence,
    )
  }

  #keep(run: Run): void {
    this.#runs.push(run)
    this.#keptBytes += bytesOf(run.blocks)
    this.bytesSinceBase += bytesOf(run.blocks)
    while (this.#keptBytes > Math.max(LIMITS.recentBlockBytes, this.bytesSinceBase))
      this.#keptBytes -= bytesOf((this.#runs.shift() as Run).blocks)
  }
}
