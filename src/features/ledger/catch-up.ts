import type { Channels } from '../../core/channels/channels.js'
import { env } from '../../core/env.js'
import { identityOf } from '../../protocol/identity.js'
import type { Presence } from '../../protocol/ledger/ledger.js'
import type { LedgerState } from '../../protocol/ledger/state.js'
import { LIMITS } from '../../protocol/limits.js'
import { nameOf, subjectOf } from './assignments.js'

/** A ledger that first sees a lease's end this much later was stopped, asleep or held when it came. */
const LATE_MS = 2000

/** Decides whether a ledger that has been away may end a lease yet, or must first sync with the claimant. */
export class CatchUp {
  readonly #channels: Channels
  readonly #publicKey: string
  readonly #startedAt = env.monotonic()
  /** For each task whose lease ended while the ledger was away, since when it has been back. */
  readonly #backSince = new Map<string, number>()

  constructor(channels: Channels, publicKey: string) {
    this.#channels = channels
    this.#publicKey = publicKey
  }

  /** Says whether the ledger was there when the lease ended. If it must sync first, this starts the sync. */
  presenceFor(state: LedgerState, now: number): Presence {
    const subject = subjectOf(state)
    const name = nameOf(subject)
    const { dueAt = Infinity } = state.rules
    if (subject.kind !== 'task' || now < dueAt) {
      this.#backSince.delete(name)
      return 'present'
    }
    const since = this.#backSince.get(name) ?? (now - dueAt > LATE_MS ? env.monotonic() : this.#startedAt)
    const hasWaited = env.monotonic() - since >= LIMITS.ledgerCatchUpMs
    if (hasWaited && !this.#backSince.has(name)) return 'present'
    this.#backSince.set(name, since)

    // While a lease runs, its claim is the last thing in the record.
    const claimant = state.requests.get(state.record.at(-1)?.entry ?? '')?.senderPublicKey
    if (hasWaited || claimant === undefined || claimant === this.#publicKey) return 'returned'
    const { peerId } = identityOf(claimant)
    const replica = this.#channels.replicaOf(subject.channel)
    if (replica.puller.hasPulled(peerId, since)) return 'returned'
    if (replica.members().includes(peerId)) replica.puller.sync(peerId)
    return 'syncing'
  }
}
