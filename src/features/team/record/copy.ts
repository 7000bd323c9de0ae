// This member's copy of the record while its node runs. Every certified block comes in through here.
import { Waiter } from '../../../core/async/waiter.js'
import { env } from '../../../core/env.js'
import { codeOf, messageOf, RookeryError } from '../../../protocol/errors.js'
import { identityOf } from '../../../protocol/identity.js'
import { type Header, hashOf, invalidRecord } from '../../../protocol/record/block.js'
import type { Proof } from '../../../protocol/record/certificate.js'
import { CommitteeHistory } from '../../../protocol/record/committees.js'
import { Conflict, firstOf, proofOf, Replica, type Run } from '../../../protocol/record/replica.js'
import type { Account, TeamRules } from '../../../protocol/team/rules.js'
import type { RecordStorage } from './storage.js'

export interface CopyListener {
  /** A run has been applied. If it came with a snapshot, `replaced` is the copy that was in use before. */
  onRun?(run: Run, replaced?: Replica<TeamRules>): void
  onApplied?(member: string, account: Account): void
}

export class Copy {
  replica: Replica<TeamRules>
  readonly storage: RecordStorage
  /** Notified after each run, and when the record stops. */
  readonly changes = new Waiter()
  /** Why this copy takes no more blocks. Only a recovery, or for newer rules an upgrade, ends that. */
  halt: RookeryError | undefined
  /** The last bad thing that each member has sent, by its key. */
  readonly faults = new Map<string, string>()
  readonly #listeners: CopyListener[] = []
  readonly #warn: (message: string) => void
  /** How far the blocks' time is ahead of the steady clock. */
  #timeOffset = 0

  constructor(replica: Replica<TeamRules>, storage: RecordStorage, warn: (message: string) => void) {
    this.replica = replica
    this.storage = storage
    this.#warn = warn
    const conflict = storage.fact('conflict')
    if (conflict) this.halt = new Conflict(conflict.message, conflict.evidence)
    this.#adopt(replica)
  }

  get rules(): TeamRules {
    return this.replica.rules
  }

  get head(): Header {
    return this.replica.head
  }

  get team(): string {
    return this.replica.committees.team
  }

  /** The hash of the block with which this epoch began. */
  get origin(): string {
    return hashOf(this.replica.committees.origin)
  }

  /** The time for a new block. After a leader whose clock was ahead, it goes on from there at the usual pace. */
  get time(): number {
    return Math.max(env.now(), Math.floor(this.#timeOffset + env.monotonic()))
  }

  listen(listener: CopyListener): void {
    this.#listeners.push(listener)
  }

  /** A member's name, or else its DID. */
  nameOf(key: string): string {
    return this.rules.members.get(key)?.handle ?? identityOf(key).did
  }

  /** @throws {RookeryError} `invalid_record`, `record_conflict` or `upgrade_needed`. Pass it to `blame`. */
  accept(given: Run): void {
    if (this.halt) throw this.halt
    const run = this.replica.check(given)
    if (!run) return
    try {
      this.storage.addRun(run, this.replica.apply(run))
    } catch (cause) {
      // A row could not be read from the disk, and the state in memory is now half of a block ahead.
      throw this.#stop(new RookeryError('store_failed', `${messageOf(cause)} Restart the node.`, { cause }))
    }
    this.#announce(run)
  }

  /**
   * Whether a snapshot with these proofs would take this copy forward.
   * @throws {RookeryError} as `accept` does.
   */
  isBehind(committees: CommitteeHistory, { headers: [base] }: Proof): boolean {
    const { head, replica } = this
    if (base.epoch !== head.epoch) return base.epoch > head.epoch
    if (hashOf(committees.origin) !== this.origin) {
      const evidence = [replica.committees, committees].map(({ proofs }) => proofs[1] as Proof)
      throw new Conflict(`The recovery key has begun epoch ${head.epoch} twice.`, evidence)
    }
    if (this.halt || base.position <= head.position) return false
    if (committees.seatsOf(head.committee)?.join() === head.seats.join()) return true
    throw invalidRecord("The snapshot does not descend from this member's committee.")
  }

  /** Takes a snapshot in place of this copy. Its rows have been written, and `replica` has applied `run`. */
  replace(replica: Replica<TeamRules>, run: Run, hash: string): void {
    this.storage.finishSnapshot(replica, run, hash, replica.head.epoch === this.head.epoch)
    this.#switchTo(replica, run)
  }

  /** Takes the block of a recovery that follows this copy's head. */
  beginEpoch(run: Run): void {
    const committees = new CommitteeHistory(this.team)
    for (const proof of [this.replica.committees.proofs[0] as Proof, proofOf(run)]) committees.add(proof)
    const replica = new Replica(this.rules, committees, firstOf(run))
    this.storage.beginEpoch(replica, run, replica.apply(run))
    this.#switchTo(replica, run)
  }

  /** Takes note of an error that came of something which this member sent. One that says nothing of the record is passed over. */
  blame(sender: string, error: unknown): void {
    if (error === this.halt) return
    if (error instanceof Conflict)
      this.storage.setFact('conflict', { message: error.message, evidence: error.evidence })
    if (error instanceof Conflict || codeOf(error) === 'upgrade_needed') {
      this.#stop(error as RookeryError)
    } else if (error instanceof RookeryError && error.code === 'invalid_record') {
      const fault = `Refused what ${this.nameOf(sender)} sent. ${error.message}`
      if (!this.faults.has(sender)) this.#warn(fault)
      if (this.rules.members.get(sender)) this.faults.set(sender, fault)
    }
  }

  #stop(reason: RookeryError): RookeryError {
    this.halt = reason
    this.#warn(`The team's record has stopped here. ${reason.message}`)
    this.changes.notify()
    return reason
  }

  #switchTo(replica: Replica<TeamRules>, run: Run): void {
    const replaced = this.replica
    if (this.halt) this.storage.setFact('conflict', undefined)
    this.halt = undefined
    this.#adopt(replica)
    this.#announce(run, replaced)
  }

  #adopt(replica: Replica<TeamRules>): void {
    this.replica = replica
    this.#timeOffset = replica.head.time - env.monotonic()
    replica.rules.onApplied = (member, account): void => {
      for (const listener of this.#listeners) listener.onApplied?.(member, account)
    }
  }

  #announce(run: Run, replaced?: Replica<TeamRules>): void {
    this.#timeOffset = Math.max(this.#timeOffset, this.head.time - env.monotonic())
    for (const listener of this.#listeners) listener.onRun?.(run, replaced)
    this.changes.notify()
  }
}
