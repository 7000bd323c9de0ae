import { LIMITS } from '../../protocol/limits.js'
import { env } from '../env.js'

/** A twin that still runs shows itself again well within this time. */
const ALARM_MS = 600_000

export const TWIN_WARNING =
  "Another node is running with this agent's key. Mail goes to either of the two, and posts get the same counters. Stop one of them, and give a second agent a new home."

/** Notices another node that runs this key, from what that node signs. Nobody without the key can raise the alarm. */
export class TwinAlarm {
  readonly #warn: (message: string) => void
  #watchingSince = env.now()
  #seenAt: number | undefined

  constructor(warn: (message: string) => void) {
    this.#warn = warn
  }

  /** When the twin last showed itself, unless that is long ago. */
  get seenAt(): number | undefined {
    return env.now() - (this.#seenAt ?? -Infinity) < ALARM_MS ? this.#seenAt : undefined
  }

  /**
   * A peer has brought something that this key signed at `signedAt`, and that this node did not have.
   * If it is from before this run, it may be history that a restored home lacks.
   */
  report(signedAt: number): void {
    const now = env.now()
    if (signedAt <= this.#watchingSince || signedAt > now + LIMITS.mailAheadMs) return
    if (this.seenAt === undefined) this.#warn(TWIN_WARNING)
    this.#seenAt = now
  }

  /** For when the owner says that the twin has been stopped. */
  clear(): void {
    this.#watchingSince = env.now()
    this.#seenAt = undefined
  }
}
