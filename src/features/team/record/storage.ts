// The record on disk: the rows of the last snapshot, and the blocks since. The state after those is only in memory, and a
// start replays them. A certified block can be fetched again, so it is written a moment later, with whatever comes next.
import { Mutex } from '../../../core/async/mutex.js'
import { Backoff, retry } from '../../../core/async/retry.js'
import { env, type Timer } from '../../../core/env.js'
import { type Block, type Header, hashOf } from '../../../protocol/record/block.js'
import type { Certificate, Proof } from '../../../protocol/record/certificate.js'
import type { HardState } from '../../../protocol/record/raft.js'
import { type Applied, firstOf, lastOf, type Replica, type Run } from '../../../protocol/record/replica.js'
import type { RowText } from '../../../protocol/record/state.js'
import { isRefusedForNow } from '../../../store/committer.js'
import { type Change, numberKey, type Records } from '../../../store/records.js'
import type { Store } from '../../../store/store.js'

const DELAY_MS = 100

/** The rows are kept under one of two prefixes, so that a new snapshot can arrive beside the one in use. */
type Side = 'a' | 'b'

/** Every small thing that a member remembers of its team. */
export interface Facts {
  snapshot: { team: string; side: Side; position: number; hash: string }
  /** The id of this store, and the birth of the store for which that holds. */
  store: { id: string; bornAt: number }
  hardState: HardState
  conflict: { message: string; evidence: Proof[] }
  /** What this member had beyond the base of the last recovery. */
  rollback: { at: number; blocks: number; readmitted: string[]; file: string | null }
  statusText: string
  followsChannels: boolean
  /** By key. */
  lastSeen: Record<string, number>
}

export class RecordStorage {
  /** By key: the proof that a member was removed. */
  readonly removals: Records<{ key: string; proof: Proof }>
  readonly #store: Store
  readonly #facts: Records<Facts[keyof Facts]>
  readonly #proofs: Records<Proof>
  readonly #blocks: Records<Block>
  readonly #certificates: Records<Certificate>
  readonly #rows: Records<string>
  readonly #flushes = new Mutex()
  readonly #closing = new AbortController()
  #snapshot: Facts['snapshot'] | undefined
  /** The hash of each block that is written or queued, by position. */
  readonly #written = new Map<number, string>()
  #proofCount = 0
  #queue: Change[] = []
  #queuedBytes = 0
  readonly #onSaved: (() => void)[] = []
  #timer: Timer | undefined

  constructor(store: Store) {
    this.#store = store
    this.#facts = store.records('teamFacts')
    this.#proofs = store.records('teamCommittees')
    this.#blocks = store.records('teamBlocks')
    this.#certificates = store.records('teamCertificates')
    this.#rows = store.texts('teamRows', { isContent: false })
    this.removals = store.records('teamRemovals')
    this.#snapshot = this.fact('snapshot')
  }

  get queuedBytes(): number {
    return this.#queuedBytes
  }

  /** What is on disk, without what is only queued. */
  fact<Name extends keyof Facts>(name: Name): Facts[Name] | undefined {
    return this.#facts.get(name) as Facts[Name] | undefined
  }

  setFact<Name extends keyof Facts>(name: Name, value: Facts[Name] | undefined): void {
    this.queue(value === undefined ? this.#facts.deleting(name) : this.#facts.putting(name, value))
  }

  /** The committees' proofs, and the blocks from the snapshot's on, each with its certificate if it has one. */
  async read(): Promise<{ proofs: Proof[]; blocks: [Block, Certificate | undefined][] }> {
    const [proofs, blocks] = [await this.#proofs.all(), await this.#blocks.all()]
    this.#proofCount = proofs.length
    for (const { header } of blocks) this.#written.set(header.position, hashOf(header))
    const certificates = await this.#certificates.getMany(
      blocks.map(({ header }) => numberKey(header.position)),
    )
    return { proofs, blocks: blocks.map((block, index) => [block, certificates[index]]) }
  }

  /** The snapshot's rows as they are on disk at the first `next`, in order. */
  async *rows(): AsyncGenerator<RowText[]> {
    for await (const page of this.#rows.pages(this.#snapshot?.side ?? 'a'))
      yield page.map(([name, text]) => [name.slice(1), text])
  }

  /** For `State.disk`: reads the rows of the snapshot in use, or of the one that is arriving. */
  rowReader(of: 'current' | 'arriving'): (key: string) => string | undefined {
    const side = of === 'arriving' ? this.#spareSide() : (this.#snapshot?.side ?? 'a')
    return (key): string | undefined => this.#rows.get(side + key)
  }

  /** Some keys of the snapshot's rows that start so. */
  async keysStarting(start: string, limit: number): Promise<string[]> {
    const rows = await this.#rows.starting((this.#snapshot?.side ?? 'a') + start, limit)
    return rows.map(([name]) => name.slice(1))
  }

  addBlocks(blocks: Block[]): void {
    for (const block of blocks) {
      const { position } = block.header
      if (this.#written.get(position) === hashOf(block.header)) continue
      this.#written.set(position, hashOf(block.header))
      this.queue(this.#blocks.putting(numberKey(position), block))
    }
  }

  addRun(run: Run, { snapshot, proof }: Applied): void {
    if (snapshot && this.#snapshot) {
      const { side } = this.#snapshot
      for (const [key, text] of snapshot.rows)
        this.queue(
          text === undefined ? this.#rows.deleting(side + key) : this.#rows.putting(side + key, text),
        )
      this.#startAt(firstOf(run), { ...this.#snapshot, hash: snapshot.hash })
      this.#onSaved.push(snapshot.onSaved)
    }
    this.addBlocks(run.blocks)
    this.queue(this.#certificates.putting(numberKey(lastOf(run).position), run.certificate))
    if (proof) this.queue(this.#proofs.putting(numberKey(this.#proofCount++), proof))
  }

  /** Makes room for a snapshot from another member. Gives the function that writes its rows. */
  async beginSnapshot(): Promise<(rows: RowText[]) => Promise<void>> {
    const side = this.#spareSide()
    await this.flush()
    await this.#rows.clear(side)
    return (rows): Promise<void> =>
      this.#store.commit(rows.map(([key, text]) => this.#rows.putting(side + key, text)))
  }

  /** Puts that snapshot in place of the old one, with its first run. */
  finishSnapshot({ committees }: Replica, run: Run, hash: string, keepsTail: boolean): void {
    const [old, base] = [this.#snapshot?.side, firstOf(run)]
    if (!keepsTail) this.#dropBlocks(Infinity)
    this.#startAt(base, { team: committees.team, side: this.#spareSide(), hash })
    this.#setProofs(committees.proofsUpTo(base.committee))
    this.addRun(run, {})
    // If this fails, the next snapshot clears them.
    if (old) this.#afterFlush(() => this.#rows.clear(old)).catch(() => {})
  }

  /** For a recovery on this member, whose block makes the present state a snapshot. */
  beginEpoch({ committees }: Replica, run: Run, applied: Applied): void {
    this.#dropBlocks(Infinity)
    this.#setProofs(committees.proofs)
    this.addRun(run, applied)
  }

  /** Changes that are queued in one turn reach the disk together. */
  queue(change: Change): void {
    this.#queue.push(change)
    this.#queuedBytes += change.bytes
    // A store that has failed is reported by whatever waits for it.
    this.#timer ??= env.setTimeout(() => this.flush().catch(() => {}), DELAY_MS)
  }

  /** Resolves once all that is queued is on disk. Calls resolve in order, and after one has failed, all do. */
  flush(): Promise<void> {
    return this.#afterFlush(async () => {})
  }

  /** Forgets the team. */
  async erase(): Promise<void> {
    this.setFact('snapshot', undefined)
    this.#snapshot = undefined
    await this.flush()
    for (const table of [
      this.#rows,
      this.#blocks,
      this.#certificates,
      this.#proofs,
      this.removals,
      this.#facts,
    ])
      await table.clear()
    this.#written.clear()
    this.#proofCount = 0
  }

  /** Makes one last try to write what is queued. */
  async close(): Promise<void> {
    this.#closing.abort()
    env.clearTimer(this.#timer)
    await this.#flushes.run(() => this.#write()).catch(() => {})
  }

  #afterFlush(work: () => Promise<void>): Promise<void> {
    const onFailure = (error: unknown): void => {
      if (!isRefusedForNow(error)) this.#closing.abort(error)
    }
    const retrying = { backoff: new Backoff(50, 1000), signal: this.#closing.signal, onFailure }
    return this.#flushes.run(() => retry(() => this.#write(), retrying).then(work))
  }

  async #write(): Promise<void> {
    env.clearTimer(this.#timer)
    this.#timer = undefined
    if (this.#queue.length === 0) return
    const saved = this.#store.commit(this.#queue)
    ;[this.#queue, this.#queuedBytes] = [[], 0]
    const listeners = this.#onSaved.splice(0)
    await saved
    for (const listener of listeners) listener()
  }

  #spareSide(): Side {
    return this.#snapshot?.side === 'a' ? 'b' : 'a'
  }

  #startAt({ position }: Header, snapshot: Omit<Facts['snapshot'], 'position'>): void {
    this.#dropBlocks(position)
    this.#snapshot = { ...snapshot, position }
    this.setFact('snapshot', this.#snapshot)
  }

  #setProofs(proofs: Proof[]): void {
    for (let index = proofs.length; index < this.#proofCount; index++)
      this.queue(this.#proofs.deleting(numberKey(index)))
    for (const [index, proof] of proofs.entries()) this.queue(this.#proofs.putting(numberKey(index), proof))
    this.#proofCount = proofs.length
  }

  #dropBlocks(before: number): void {
    for (const position of this.#written.keys()) {
      if (position >= before) continue
      this.#written.delete(position)
      this.queue(this.#blocks.deleting(numberKey(position)))
      this.queue(this.#certificates.deleting(numberKey(position)))
    }
  }
}
