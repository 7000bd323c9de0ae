// What a leader puts in its next block: a change of seats, a statement, the hash of a snapshot, or members' requests.
import { env, type Timer } from '../../../core/env.js'
import { LIMITS } from '../../../protocol/limits.js'
import { invalidRecord, keyOfSeat } from '../../../protocol/record/block.js'
import { noteRequests, openRequest, type Request, requestsIn } from '../../../protocol/record/request.js'
import { type Candidate, nextSeating, type SeatingStep } from '../../../protocol/record/seating.js'
import type { Presence } from '../presence.js'
import type { Copy } from './copy.js'
import type { SeatDriver } from './seat.js'

/** A standby takes a seat that has been silent for this long. */
const LOST_MS = 60_000
/** A member that lags by no more blocks than this can be seated. */
const CAUGHT_UP_BLOCKS = 32
const SEATING_MS = 400
/** A member that has this many operations in one request is likely to send another at once. */
const BUSY_OPERATIONS = 4
const LONGEST_GATHERING_MS = 20

export class Proposer {
  readonly #copy: Copy
  readonly #seat: SeatDriver
  readonly #presence: Presence
  /** At most one for each member, taken in turn, so that no member can keep the others waiting. */
  readonly #waiting = new Map<string, Request>()
  /** Of the last block of requests. */
  #last = { busy: [] as string[], proposedAt: 0 }
  #gathering: Timer | undefined
  #leadingSince: number | undefined
  /** When the seats were last found to need no change, and for which members. */
  #settled = { at: -Infinity, cause: '' }

  constructor(copy: Copy, seat: SeatDriver, presence: Presence) {
    this.#copy = copy
    this.#seat = seat
    this.#presence = presence
    seat.beforeReady = (): void => this.#propose()
  }

  /** Takes a request from the member `sender`, which may only be passing it on. */
  take(sender: string, line: string): void {
    const request = openRequest(line)
    if (request) this.add(request)
    else this.#copy.blame(sender, invalidRecord('A request is forged or malformed.'))
  }

  add(request: Request): void {
    const { rules, team, head } = this.#copy
    const isDue =
      rules.members.active(request.member) && request.sequence >= rules.nextSequenceOf(request.member)
    const isProposed = this.#seat.raft.tail.some((block) =>
      requestsIn(block).some(({ id }) => id === request.id),
    )
    if (!isDue || isProposed || request.team !== team || request.epoch !== head.epoch) return
    this.#waiting.set(request.member, request)
    this.#seat.schedule()
  }

  #propose(): void {
    const { raft } = this.#seat
    if (raft.role !== 'leader') {
      this.#leadingSince = undefined
      this.#waiting.clear()
      return
    }
    this.#leadingSince ??= env.monotonic()
    if (!raft.canPropose) return
    const { rules, replica } = this.#copy
    const statement = rules.dueStatement
    const isSnapshotDue = replica.bytesSinceBase >= LIMITS.snapshotIntervalBytes
    const seating = this.#seating()
    if (!statement && !isSnapshotDue && !seating) return void this.#proposeRequests()
    // The others rest on the state, so the leader first lets its tail run empty.
    if (raft.tail.length > 0) return
    if (!seating) raft.propose(statement ? { statement } : { state: rules.state.digest })
    else if ('seats' in seating) raft.propose(seating)
    else if (!raft.handOver(seating.handOverTo)) this.#proposeRequests()
  }

  #seating(): SeatingStep | undefined {
    const { head, rules } = this.#copy
    const [now, cause] = [
      env.monotonic(),
      `${rules.members.changes} ${head.committee} ${this.#presence.changes.count}`,
    ]
    if (cause === this.#settled.cause && now - this.#settled.at < SEATING_MS) return undefined
    const seated = head.seats.map(keyOfSeat)
    const candidates = rules.members
      .all()
      .filter(({ key, committee }) => committee || seated.includes(key))
      .sort((a, b) => a.since - b.since)
      .map(({ key, committee }) => ({ key, isEligible: committee, ...this.#conditionOf(key) }))
    const step = nextSeating(head.seats, this.#seat.raft.seat, candidates)
    if (!step) this.#settled = { at: now, cause }
    return step
  }

  #conditionOf(key: string): Omit<Candidate, 'key' | 'isEligible'> {
    const { seat } = this.#seat.raft
    if (key === keyOfSeat(seat)) return { seat, isOnline: true, isLost: false, isCaughtUp: true }
    const { store, heardAt = -Infinity, lag = Infinity } = this.#presence.contactOf(key) ?? {}
    const isOnline = this.#presence.statusOf(key)?.origin === this.#copy.origin
    return {
      // One that is away may have been seated with a newer store than the one that was last heard of here.
      seat: isOnline && store ? `${key}.${store}` : undefined,
      isOnline,
      isLost: env.monotonic() - Math.max(heardAt, this.#leadingSince ?? 0) > LOST_MS,
      isCaughtUp: lag <= CAUGHT_UP_BLOCKS,
    }
  }

  /**
   * Waits a moment for the busy members of the last block, since one block for them all costs far less than one for each.
   * The wait is at most twice what that block took, so a member that is not busy is never slowed by much.
   */
  #isGathering(): boolean {
    const { busy, proposedAt } = this.#last
    if (busy.every((member) => this.#waiting.has(member))) {
      env.clearTimer(this.#gathering)
      this.#gathering = undefined
      return false
    }
    const giveUp = (): void => {
      busy.length = 0
      this.#gathering = undefined
      this.#seat.schedule()
    }
    this.#gathering ??= env.setTimeout(
      giveUp,
      Math.min(2 * (env.monotonic() - proposedAt), LONGEST_GATHERING_MS),
    )
    return true
  }

  /** One block of requests is under way at a time. Those that come meanwhile make the next one larger, and so cheaper. */
  #proposeRequests(): void {
    const { raft } = this.#seat
    if (this.#waiting.size === 0 || raft.tail.length > 0 || this.#isGathering()) return
    const requests: Request[] = []
    let length = 0
    for (const request of this.#waiting.values()) {
      length += Buffer.byteLength(request.line)
      if (requests.length > 0 && length > LIMITS.blockBytes) break
      requests.push(request)
      this.#waiting.delete(request.member)
    }
    const busy = requests.flatMap(({ member, operations }) =>
      operations.length >= BUSY_OPERATIONS ? member : [],
    )
    this.#last = { busy, proposedAt: env.monotonic() }
    noteRequests(raft.propose({ body: requests.map(({ line }) => line).join('\n') }), requests)
  }
}
