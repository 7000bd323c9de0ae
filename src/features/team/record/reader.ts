// Makes a read current: the leader confirms that it still leads and names a position, and this copy catches up to that.
// Nothing is written for it.
import { Waiter } from '../../../core/async/waiter.js'
import { env } from '../../../core/env.js'
import { RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { Links } from '../links.js'
import type { Presence } from '../presence.js'
import type { Copy } from './copy.js'
import type { SeatDriver } from './seat.js'
import type { Patience } from './writer.js'

const ASK_AGAIN_MS = 500

interface Parts {
  copy: Copy
  presence: Presence
  seat: SeatDriver
  links: Links
  signal: AbortSignal
  describeOutage(): string
}

export class Reader {
  readonly #parts: Parts
  /** For each question that is open, the leader's answer once it has come. */
  readonly #answers = new Map<string, number | undefined>()
  readonly #answered = new Waiter()
  /** How many questions each other member has open here. */
  readonly #open = new Map<string, number>()

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /**
   * Resolves once this copy holds every write that was acknowledged anywhere before the call.
   * @throws {RookeryError} `no_quorum`.
   */
  async catchUp({ timeoutMs = LIMITS.teamWriteMs, signal }: Patience = {}): Promise<void> {
    const { copy, describeOutage } = this.#parts
    const giveUpAt = env.monotonic() + timeoutMs
    const { origin } = copy
    const position = await this.#askLeader(giveUpAt, false, signal)
    const isThere = (): boolean => copy.origin === origin && copy.head.position >= (position ?? Infinity)
    const isOver = (): boolean => isThere() || copy.halt !== undefined
    await copy.changes.until(isOver, Boolean, { ms: giveUpAt - env.monotonic(), signal })
    if (copy.halt) throw copy.halt
    if (!isThere())
      throw new RookeryError('no_quorum', `No leader has confirmed the read. ${describeOutage()}`)
  }

  /** Answers another member's question, or puts it to the leader for that member. */
  async answer(member: string, id: string, isPassedOn: boolean): Promise<void> {
    const { seat, links, copy } = this.#parts
    if ((isPassedOn && !seat.isLeader) || (this.#open.get(member) ?? 0) >= LIMITS.openReads) return
    this.#count(member, 1)
    const { epoch } = copy.head
    const position = await this.#askLeader(env.monotonic() + 4 * ASK_AGAIN_MS, true).catch(() => undefined)
    this.#count(member, -1)
    if (position !== undefined) links.send(member, { type: 'position', id, epoch, position })
  }

  take(id: string, epoch: number, position: number): void {
    if (!this.#answers.has(id) || epoch !== this.#parts.copy.head.epoch) return
    this.#answers.set(id, position)
    this.#answered.notify(id)
  }

  #count(member: string, change: number): void {
    const count = (this.#open.get(member) ?? 0) + change
    if (count > 0) this.#open.set(member, count)
    else this.#open.delete(member)
  }

  async #askLeader(giveUpAt: number, isPassedOn: boolean, signal?: AbortSignal): Promise<number | undefined> {
    const { presence, seat, links, copy } = this.#parts
    const id = env.randomUUID()
    this.#answers.set(id, undefined)
    try {
      while (this.#answers.get(id) === undefined && env.monotonic() < giveUpAt && !copy.halt) {
        this.#parts.signal.throwIfAborted()
        const via = presence.route?.via
        if (seat.isLeader) {
          seat.raft.read((position) => this.take(id, copy.head.epoch, position))
          seat.schedule()
        } else if (via) links.send(via, { type: 'read', id, isPassedOn })
        const wait = {
          ms: Math.min(via ? ASK_AGAIN_MS : ASK_AGAIN_MS / 10, giveUpAt - env.monotonic()),
          key: id,
          signal,
        }
        await this.#answered.until(() => this.#answers.get(id) !== undefined, Boolean, wait)
      }
      return this.#answers.get(id)
    } finally {
      this.#answers.delete(id)
    }
  }
}
