// Drives Raft: gives it messages and the time, and carries out its writes and sends. Every member has one, since the
// leader may seat it at any time. One with no seat is sent nothing, and does nothing.
import { env, type Timer } from '../../../core/env.js'
import type { NodeParts } from '../../../core/parts.js'
import { messageOf } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { type Block, hashOf, keyOfSeat, type Seat } from '../../../protocol/record/block.js'
import { isSignedBy } from '../../../protocol/record/certificate.js'
import { type Certified, type HardState, Raft } from '../../../protocol/record/raft.js'
import type { MessageOf } from '../../../protocol/record/raft-messages.js'
import { lastOf, type Run } from '../../../protocol/record/replica.js'
import type { Links } from '../links.js'
import type { RaftEnvelope } from '../messages.js'
import type { Copy } from './copy.js'
import type { RecordStorage } from './storage.js'

const NEW_EPOCH: HardState = { term: 0, vote: null }

/** Gives this store a new id, with which it holds no seat until the leader gives it one. */
export function renewStoreId(storage: RecordStorage, bornAt: number): string {
  const id = env.randomBytes(8).toString('hex')
  storage.setFact('store', { id, bornAt })
  return id
}

interface Parts extends Pick<NodeParts, 'key' | 'store' | 'warn' | 'logger'> {
  copy: Copy
  links: Links
  signal: AbortSignal
}

export class SeatDriver {
  raft: Raft
  storeId: string
  /** Called before each round of writes and sends, so that a leader can propose. */
  beforeReady: () => void = () => {}
  /** Called when its role, its term, its store's id or `isFed` has changed. */
  onChange: () => void = () => {}
  readonly #parts: Parts
  /** The leader has shown it a certificate that it could not use. */
  #isBehind = false
  #isScheduled = false
  #timer: { at: number; timer: Timer } | undefined
  #summary = ''

  constructor(parts: Parts, storeId: string, tail: Block[]) {
    this.#parts = parts
    this.storeId = storeId
    this.raft = this.#newRaft(parts.copy.storage.fact('hardState') ?? NEW_EPOCH, tail)
    parts.copy.listen({ onRun: (run, replaced) => this.#onRun(run, replaced?.head.epoch) })
    parts.signal.addEventListener('abort', () => env.clearTimer(this.#timer?.timer))
  }

  get isLeader(): boolean {
    return this.raft.role === 'leader' && !this.#parts.copy.halt
  }

  /** Whether Raft brings it the certified blocks. */
  get isFed(): boolean {
    return this.raft.last.seats.includes(this.raft.seat) && !this.#isBehind
  }

  receive(key: string, { store, epoch, message }: RaftEnvelope): void {
    const { copy } = this.#parts
    const from: Seat = `${key}.${store}`
    // A member that is eligible may hold a seat in a block that has not come here yet.
    const mayHoldSeat = copy.rules.members.get(key)?.committee || this.raft.seats.includes(from)
    if (!mayHoldSeat || epoch !== copy.head.epoch || copy.halt) return
    // A seat whose disk is full falls silent, before more is waiting than the store would ever take at once.
    if (copy.storage.queuedBytes > LIMITS.unflushedBytes / 4) return
    try {
      if (message.type === 'append' && message.term >= this.raft.term) this.#checkAppend(message)
      this.raft.step(from, message)
    } catch (error) {
      copy.blame(key, error)
    }
    this.schedule()
  }

  lose(key: string): void {
    for (const seat of this.raft.seats) if (keyOfSeat(seat) === key) this.raft.lose(seat)
    this.schedule()
  }

  /** Has Raft's output carried out, once whatever else has just arrived has been given to it. */
  schedule(): void {
    if (this.#isScheduled) return
    this.#isScheduled = true
    queueMicrotask(() => {
      try {
        if (!this.#parts.signal.aborted && !this.#parts.copy.halt) this.#work()
      } catch (error) {
        this.#parts.copy.blame(keyOfSeat(this.raft.seat), error)
        this.#parts.logger.warn({ cause: messageOf(error) }, 'a step of the seat failed')
      }
      this.#isScheduled = false
      const summary = [this.isLeader, this.raft.term, this.storeId, this.isFed].join()
      if (summary === this.#summary) return
      this.#summary = summary
      this.onChange()
    })
  }

  #work(): void {
    const { copy, links } = this.#parts
    const certified = this.raft.certifiable()
    if (certified) copy.accept(this.#runUpTo(certified))
    this.beforeReady()
    const { raft, storeId: store } = this
    const { write, messages } = raft.ready()
    for (const { to, message } of messages)
      links.send(keyOfSeat(to), { type: 'raft', store, epoch: copy.head.epoch, message })
    if (write) {
      copy.storage.setFact('hardState', { term: write.term, vote: write.vote })
      copy.storage.addBlocks(write.blocks.filter(({ header }) => header.position > copy.head.position))
      // If the store has failed, this seat signs and votes no more.
      copy.storage.flush().then(
        () => {
          raft.flushed()
          this.schedule()
        },
        () => {},
      )
    }
    this.#setTimer(raft.dueAt)
  }

  #setTimer(at: number): void {
    if (this.#timer && this.#timer.at <= at) return
    env.clearTimer(this.#timer?.timer)
    const fire = (): void => {
      this.#timer = undefined
      if (!this.#parts.copy.halt) this.raft.tick()
      this.schedule()
    }
    this.#timer = { at, timer: env.setTimeout(fire, at - env.monotonic()) }
  }

  /** Applies what the leader's certificate covers, and checks its new block before Raft may sign that. */
  #checkAppend({ head, block }: MessageOf<'append'>): void {
    const { copy } = this.#parts
    const header = head.position > copy.head.position ? this.raft.headerAt(head.position) : undefined
    if (header && hashOf(header) === head.hash) {
      try {
        copy.accept(this.#runUpTo({ header, certificate: head.certificate }))
      } catch (error) {
        // Only the first certificate after a change of seats has the old seats' signatures, and this may be a later one.
        if (header.committee === copy.head.committee) throw error
      }
    }
    this.#isBehind = head.position > copy.head.position
    const previous = block && this.raft.headerAt(block.header.position - 1)
    if (block && previous && hashOf(previous) === block.header.previous) copy.replica.vet(block, previous)
  }

  #runUpTo({ header, certificate }: Certified): Run {
    return { blocks: this.raft.tail.filter((block) => block.header.position <= header.position), certificate }
  }

  #onRun(run: Run, replacedEpoch: number | undefined): void {
    const { copy, store, warn } = this.#parts
    const { raft } = this
    const header = lastOf(run)
    const held = raft.headerAt(header.position)
    // Anyone who passes a certificate on can add to it, so the signature must be checked.
    const isForgotten =
      (!held || hashOf(held) !== hashOf(header)) && isSignedBy(header, raft.seat, run.certificate[raft.seat])
    if (replacedEpoch !== undefined && replacedEpoch !== header.epoch) {
      copy.storage.setFact('hardState', NEW_EPOCH)
      this.raft = this.#newRaft(NEW_EPOCH, [])
    } else if (isForgotten) {
      warn(
        'This member has signed a block that its store does not hold, so it gives up its seat until it is seated anew.',
      )
      this.storeId = renewStoreId(copy.storage, store.bornAt)
      this.raft = this.#newRaft({ term: raft.term, vote: null }, [])
    } else raft.advance(copy.replica.certified)
    this.schedule()
  }

  #newRaft(hardState: HardState, tail: Block[]): Raft {
    const { key, copy } = this.#parts
    return new Raft({
      key,
      seat: `${key.identity.publicKey}.${this.storeId}`,
      hardState,
      head: copy.replica.certified,
      tail,
      now: (): number => env.monotonic(),
      time: (): number => copy.time,
      random: (): number => env.random(),
    })
  }
}
